"""Trying a finished run on long recordings: its own held-out ones, or others."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bustle.data.cache.entries import content_key
from bustle.data.manifest import ABNORMAL, NORMAL, Manifest, Skipped, of_recordings
from bustle.data.normal import without_normal_incidents
from bustle.data.recordings import readable, timeline_of
from bustle.data.splits.clips import Split
from bustle.evaluation.alarm_curve import normal_hours, require_support
from bustle.evaluation.passes import Pass
from bustle.evaluation.results import RunResults
from bustle.runs import alarms
from bustle.runs.folder import Run
from bustle.runs.models import StoredModel
from bustle.support.errors import BustleError
from bustle.support.files import copy_file
from bustle.support.formats import read_json
from bustle.training.hardware import choose_device


def own_recordings(run: Run, normal: Sequence[str] | None) -> Manifest:
    if not (held_out := [recording for recording in alarms.recordings_of(run) if recording.split != "train"]):
        raise BustleError(f"{run.folder} was tested in folds or by frame, and keeps no recording apart. Pass --data.")
    listed = of_recordings(
        run.record["dataset"], held_out, synthetic=run.metrics["synthetic"], notes=run.record["notes"]
    )
    return without_normal_incidents(listed, normal)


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


def evaluate(
    model: StoredModel, manifest: Manifest, normal: Sequence[str] | None, rate: float | None
) -> tuple[RunResults, list[Pass], float]:
    """The scores as incident or none, the passes over all the recordings, and the model's delay."""
    recordings = model.task.recording_scorer(model.weights, choose_device(), normal)
    manifest, own = (
        readable(manifest),
        {row["video"] for row in model.run.rows("recordings") + model.run.rows("sources")},
    )
    recordings.new = {sample.path for sample in manifest.samples if content_key(sample.path) not in own}
    slow = {p: cause for p in sorted(recordings.new) if (cause := recordings.scorer.too_slow(1 / timeline_of(p).step))}
    skipped = [*manifest.skipped, *(Skipped(str(path), cause) for path, cause in slow.items())]
    manifest = replace(manifest, samples=[one for one in manifest.samples if one.path not in slow], skipped=skipped)
    manifest = _with_parts(model.run, manifest, choosing=bool(rate))
    if rate:
        require_support(rate, normal_hours([sample for sample in manifest.samples if sample.split == "val"]))
    if not recordings.scorer.normal:
        raise BustleError(f"Which of the run's classes ({', '.join(model.run.classes)}) is normal? Pass normal=NAME.")
    passes = recordings.over("Counting alarms", manifest.samples)
    clips, scores = model.task.scored_samples(
        [one for one in passes if one.watched.recording.split == "test"] or passes
    )
    split = Split(clips, [clip.sample.scene for clip in clips], [["test"] * len(clips)])
    return RunResults(manifest, split, scores), passes, recordings.scorer.delay


def adopt(run: Run, evaluation: Path) -> dict[str, Any]:
    """Make an evaluation's rule the run's. If the run has a table of alarms, that is replaced too, with its figures."""
    rule = alarms.rule_of(Run(evaluation))
    rate = read_json(evaluation / alarms.RULE)["false_alarms_per_hour"]
    if not run.rows("recordings"):
        copy_file(evaluation / alarms.RULE, run.folder / alarms.RULE)
        return {}
    return dict.fromkeys(alarms.FIGURES) | alarms.settle(run.folder, alarms.stored_curve(evaluation), rule, rate)
