"""Scoring a finished run on its own test clips, or on another dataset."""

import json
import unicodedata
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from bustle.data.cache.entries import content_key
from bustle.data.cache.ingest import Ingest
from bustle.data.manifest import Manifest, Sample, Skipped
from bustle.data.normal import described
from bustle.data.splits.clips import Split
from bustle.data.splits.scenes import find_scenes
from bustle.data.views import Views
from bustle.evaluation.results import RunResults
from bustle.evaluation.scoring import LabelScore
from bustle.runs.alarms import Alarm
from bustle.runs.folder import Run
from bustle.runs.models import StoredModel
from bustle.runs.retimed import RetimedWeights, needs_retiming, refusal
from bustle.support.errors import BustleError
from bustle.training.hardware import choose_device
from bustle.training.weights import Weights

_NEW, _RETIMED = -1, -2  # In place of a fold: a clip that no fold tested, and one that also has another frame rate.


def _plain(name: str) -> str:
    return "".join(character for character in unicodedata.normalize("NFC", name).casefold() if character.isalnum())


def with_classes_of(run: Run, manifest: Manifest) -> Manifest:
    """Match classes by name, whatever the letter case and the separators. Others are left out."""
    counts = Counter(map(_plain, run.classes))
    known = {plain: name for name in run.classes if (plain := _plain(name)) and counts[plain] == 1}
    match = {name: name if name in run.classes else known.get(_plain(name)) for name in manifest.classes}
    samples = [replace(sample, label=label) for sample in manifest.samples if (label := match[sample.label])]
    if not samples:
        raise BustleError(
            f"None of the classes {', '.join(manifest.classes)} is among the run's: {', '.join(run.classes)}."
        )
    foreign = [
        Skipped(str(s.path), f"the run has no class '{s.label}'") for s in manifest.samples if not match[s.label]
    ]
    return replace(manifest, samples=samples, classes=run.classes, skipped=[*manifest.skipped, *foreign])


def own_test_clips(run: Run) -> Manifest:
    cuts = {row["id"]: row for row in run.rows("sources")}
    samples = []
    for row in run.rows("split"):
        if row["split"] == "test":
            start, end, box = json.loads(cuts[row["id"]]["cut"])
            samples.append(
                Sample(row["id"], Path(row["path"]), row["label"], row["scene"], "", start, end, box and tuple(box))
            )
    return Manifest(
        run.record["dataset"],
        samples,
        run.classes,
        run.metrics["synthetic"],
        notes=run.record["notes"],
        crops=run.record["crops"],
    )


def evaluate(model: StoredModel, manifest: Manifest, views: Views) -> tuple[RunResults, np.ndarray]:
    """The scores of the manifest's usable clips, and which of them are from a scene that the run trained on.

    No network scores a clip that it trained on. A clip that one fold tested is scored by that fold's networks,
    and a new clip by those of all folds together.
    """
    run, task, weights, device = model.run, model.task, model.weights, choose_device()
    if manifest.crops and not run.record["crops"]:
        raise BustleError(f"{manifest.name} holds crops, and this run was trained on whole clips.")
    manifest, clips = Ingest(manifest, task.stored_formats(weights, manifest)).run()
    rows = [row | cut for row, cut in zip(run.rows("split"), run.rows("sources"), strict=True)]
    by_source = {row["source"]: row for row in sorted(rows, key=lambda row: row["split"] == "test")}
    if run.record["crops"] and not manifest.crops:
        by_video = {row["video"]: row for row in sorted(rows, key=lambda row: row["split"] != "test")}
        by_source = {c.source: by_video[video] for c in clips if (video := content_key(c.sample.path)) in by_video}
    learned = [clip for clip in clips if by_source.get(clip.source, {}).get("split") in {"train", "val"}]
    skipped = [*manifest.skipped, *(Skipped(str(clip.sample.path), "the run trained on it") for clip in learned)]
    slow = {clip: cause for clip in clips if clip.source not in by_source and (cause := refusal(weights, clip))}
    skipped += [Skipped(str(clip.sample.path), cause) for clip, cause in slow.items()]
    left_out = {*learned, *slow}
    if not (clips := [clip for clip in clips if clip not in left_out]):
        raise BustleError(f"No clip is left to evaluate. {skipped[0].path}: {skipped[0].cause}.")

    own_fold = np.array([int(by_source[c.source]["fold"]) if c.source in by_source else _NEW for c in clips])
    own_fold[(own_fold == _NEW) & [needs_retiming(weights, clip) for clip in clips]] = _RETIMED
    scores, seen = np.empty((len(clips), len(run.classes))), np.empty(len(clips), bool)
    for fold in np.unique(own_fold).tolist():
        members = np.flatnonzero(own_fold == fold)
        chosen = [clips[index] for index in members]
        judges = (RetimedWeights if fold == _RETIMED else Weights)(
            weights.run, weights.trusted_targets, fold if fold >= 0 else None
        )
        if fold == _RETIMED:
            Ingest(replace(manifest, samples=[c.sample for c in chosen]), task.stored_formats(judges, manifest)).run()
        if views.several:
            scores[members] = task.score_views(judges, chosen, views, device)
        else:
            scores[members] = task.score_clips(judges, chosen, manifest, device)
        trained = {
            r["scene"] for r in rows if r["split"] == "train" or (len(weights.folds) > 1 and int(r["fold"]) != fold)
        }
        named = (by_source[c.source]["scene"] if c.source in by_source else c.sample.scene for c in chosen)
        seen[members] = [scene in trained for scene in named]

    scenes = find_scenes(clips)
    split = Split(clips, scenes.names, [["test"] * len(clips)], scenes.notes)
    return RunResults(replace(manifest, skipped=skipped), split, scores, record=views.record()), seen


def alarms_on_clips(found: RunResults, alarm: Alarm) -> list[str]:
    """A note on how many of the clips would raise an alarm, if some class is normal."""
    if not (normal := [index for index, name in enumerate(found.manifest.classes) if name in (alarm.normal or [])]):
        return []
    raised = np.array([LabelScore.of(scores, normal).score > alarm.threshold for scores in found.scores])
    calm = np.array([clip.sample.label in (alarm.normal or []) for clip in found.split.clips])
    return [
        f"{described(found.manifest.classes, alarm.normal)} An alarm is raised by {raised[calm].sum()} of the "
        f"{calm.sum()} normal clips, and by {raised[~calm].sum()} of the {(~calm).sum()} others."
    ]
