"""Trying a finished run on long recordings: its own held-out ones, or others."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bustle.data.cache.entries import content_key
from bustle.data.cache.ingest import Clip
from bustle.data.cache.thumbnails import Length
from bustle.data.manifest import ABNORMAL, NORMAL, Manifest, Sample, Skipped, of_recordings
from bustle.data.recordings import abnormal_frames, part_of, readable, timeline_of
from bustle.data.splits.clips import Split
from bustle.data.splits.recordings import in_blocks
from bustle.evaluation.alarm_curve import normal_hours, require_support
from bustle.evaluation.frames import scores_for
from bustle.evaluation.passes import Pass, RecordingScorer
from bustle.runs import alarms
from bustle.runs.folder import Run, read_json
from bustle.runs.recorded import LEAST_SCENES, tested_frames
from bustle.runs.run_results import RunResults
from bustle.support.errors import BustleError
from bustle.support.files import copy_file
from bustle.training.hardware import choose_device


def own_recordings(run: Run) -> Manifest:
    if not (held_out := [recording for recording in alarms.recordings_of(run) if recording.split != "train"]):
        raise BustleError(f"{run.folder} was tested in folds or by frame, and keeps no recording apart. Pass --data.")
    return of_recordings(run.record["dataset"], held_out, synthetic=run.metrics["synthetic"], notes=run.record["notes"])


def _with_parts(run: Run, manifest: Manifest, choosing: bool) -> Manifest:
    """No recording is tested that the run learned from, or set its threshold on."""
    rows = run.rows("recordings") or [
        row | cut for row, cut in zip(run.rows("split"), run.rows("sources"), strict=True)
    ]
    in_folds = len(run.record.get("kept_epochs", [])) > 1  # Then every sample trained some network.
    used = [(r["video"], int(r["start"]), int(r["end"]), "train" if in_folds else r["split"]) for r in rows]
    samples, skipped = [], list(manifest.skipped)
    for sample in manifest.samples:
        content = content_key(sample.path)
        parts = {part for video, a, b, part in used if video == content and a < (sample.end or 0) and sample.start < b}
        if "train" in parts:
            skipped.append(Skipped(str(sample.path), "the run trained on it"))
        else:
            samples.append(replace(sample, split="val" if "val" in parts or sample.split == "val" else "test"))
    if not samples:
        raise BustleError(f"No recording is left to evaluate. {skipped[0].path}: {skipped[0].cause}.")
    notes = list(manifest.notes)
    if choosing and not any(sample.split == "val" for sample in samples):
        samples = [replace(sample, split="val") for sample in samples]
    if all(sample.split == "val" for sample in samples):
        notes.append("The threshold is chosen on these recordings, so they are no test of it.")
    return replace(manifest, samples=samples, watched=samples, classes=[NORMAL, ABNORMAL], skipped=skipped, notes=notes)


def _windows(passes: Sequence[Pass]) -> list[Clip]:
    """One for each moment, labelled by its middle."""
    clips = []
    blocks, _ = in_blocks([one.watched.recording for one in passes], LEAST_SCENES)
    for watched in (one.watched for one in passes):
        recording, line = watched.recording, timeline_of(watched.recording.path)
        abnormal, content = abnormal_frames(recording), content_key(recording.path)
        own = [block for block in blocks if block.path == recording.path]
        for start, end in zip(map(line.index_at, watched.starts), map(line.index_at, watched.ends), strict=True):
            label = ABNORMAL if abnormal[min((start + end) // 2 - recording.start, len(abnormal) - 1)] else NORMAL
            scene = next(block.scene for block in reversed(own) if block.start <= start)
            window = Sample(part_of(recording, start, end).id, recording.path, label, scene, "test", start, end)
            clips.append(Clip(window, f"{content}:{start}-{end}", Length(end - start, 0, *line.shape)))
    return clips


def evaluate(
    run: Run, manifest: Manifest, trusted_targets: Collection[str], rate: float | None
) -> tuple[RunResults, list[Pass], float]:
    """Also gives the passes over all the recordings, and the model's delay. Labels count as incident or none."""
    manifest = _with_parts(run, readable(manifest), choosing=bool(rate))
    if rate:
        require_support(rate, normal_hours([sample for sample in manifest.samples if sample.split == "val"]))
    recording_scorer = RecordingScorer(run.folder, trusted_targets, choose_device())
    if not recording_scorer.scorer.normal:
        raise BustleError(f"None of the run's classes ({', '.join(run.classes)}) is normal, so it raises no alarms.")
    passes = recording_scorer.over("Counting alarms", manifest.samples)
    tested = [one for one in passes if one.watched.recording.split == "test"] or passes
    if run.record["task"] == "anomaly":
        clips = tested_frames([replace(one.watched.recording, split="test") for one in tested])
        scores = scores_for(clips, tested)
    else:
        clips, suspicion = _windows(tested), np.concatenate([one.watched.scores for one in tested])
        scores = np.stack([1 - suspicion, suspicion], 1)
    split = Split(clips, [clip.sample.scene for clip in clips], [["test"] * len(clips)])
    return RunResults(run.folder, manifest, split, scores), passes, recording_scorer.scorer.delay


def adopt(run: Run, evaluation: RunResults) -> dict[str, Any]:
    """Make an evaluation's rule the run's. If the run has a table of alarms, that is replaced too, with its figures."""
    rule = alarms.rule_of(Run(evaluation.folder))
    rate = read_json(evaluation.folder / alarms.RULE)["false_alarms_per_hour"]
    if not run.rows("recordings"):
        copy_file(evaluation.folder / alarms.RULE, run.folder / alarms.RULE)
        return {}
    return dict.fromkeys(alarms.FIGURES) | alarms.settle(run.folder, alarms.stored_curve(evaluation.folder), rule, rate)
