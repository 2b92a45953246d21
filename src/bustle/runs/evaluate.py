"""Scoring a finished run on its own test clips, or on another dataset."""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bustle.data.cache.detections import for_each_clip
from bustle.data.cache.entries import content_key
from bustle.data.cache.ingest import Clip, Ingest
from bustle.data.datasets import in_order
from bustle.data.manifest import Manifest, Sample, Skipped
from bustle.data.splits.clips import Split
from bustle.data.splits.scenes import find_scenes
from bustle.runs.folder import Run
from bustle.support.errors import BustleError
from bustle.support.parallel import one_torch_thread
from bustle.tasks.group.model_spec import GroupModelSpec
from bustle.tasks.group.scorer import GroupScorer, clip_label
from bustle.training.classifier import Classifier
from bustle.training.hardware import choose_device

if TYPE_CHECKING:
    from bustle.video import Frame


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


def _mean_scores(classifiers: Sequence[Classifier], clips: Sequence[Clip]) -> np.ndarray:
    device, scores = choose_device(), []
    for classifier in classifiers:
        classifier.model_spec.fill_cache(clips, device)
        dataset = classifier.model_spec.dataset(clips, [0] * len(clips))
        scores.append(classifier.score(in_order(dataset, 4), device).scores)
    return np.mean(scores, axis=0)


def _scores_by_vote(classifiers: Sequence[Classifier], clips: Sequence[Clip]) -> np.ndarray:
    """For a model of crops: the clip's label, which comes from its groups' labels, scores 1."""
    scorer, labels = GroupScorer(classifiers, choose_device()), {}
    people, form = scorer.model_spec.people, scorer.model_spec.clip

    def label(clip: Clip, frames: Iterator["Frame"]) -> None:
        spans = people.finder.spans(clip, frames, people.rules, form.fps)
        labels[clip.source] = clip_label(
            (group for span in spans for group in scorer.label(span).values()), scorer.bystander
        )

    with one_torch_thread():
        for_each_clip("Labelling groups", clips, label)
    return np.eye(len(scorer.model_spec.classes))[[labels[clip.source] for clip in clips]]


def evaluate(
    run: Run, manifest: Manifest, folds: dict[int, list[Classifier]]
) -> tuple[Manifest, Split, np.ndarray, np.ndarray]:
    """The usable part of the manifest, its split, the scores, and which clips' scenes the run trained on.

    No network scores a clip that it trained on. A clip that one fold tested is scored by that fold's networks,
    and a new clip by those of all folds together.
    """
    model_spec = next(iter(folds.values()))[0].model_spec
    in_whole_frames = isinstance(model_spec, GroupModelSpec) and not manifest.crops
    if manifest.crops and not run.record["crops"]:
        raise BustleError(f"{manifest.name} holds crops, and this run was trained on whole clips.")
    manifest, clips = Ingest(manifest, [] if in_whole_frames else [model_spec.clip]).run()
    rows = [row | cut for row, cut in zip(run.rows("split"), run.rows("sources"), strict=True)]
    by_source = {row["source"]: row for row in sorted(rows, key=lambda row: row["split"] == "test")}
    crops_meet_clips = in_whole_frames and run.record["crops"]
    if crops_meet_clips:
        by_video = {row["video"]: row for row in sorted(rows, key=lambda row: row["split"] != "test")}
        by_source = {c.source: by_video[video] for c in clips if (video := content_key(c.sample.path)) in by_video}
    learned = [clip for clip in clips if by_source.get(clip.source, {}).get("split") in {"train", "val"}]
    skipped = [*manifest.skipped, *(Skipped(str(clip.sample.path), "the run trained on it") for clip in learned)]
    left_out = set(learned)
    if not (clips := [clip for clip in clips if clip not in left_out]):
        raise BustleError(f"No clip is left to evaluate. {skipped[0].path}: {skipped[0].cause}.")

    own_fold = np.array([int(by_source[c.source]["fold"]) if c.source in by_source else -1 for c in clips])
    scores, seen = np.empty((len(clips), len(run.classes))), np.empty(len(clips), bool)
    for fold in np.unique(own_fold).tolist():
        members = np.flatnonzero(own_fold == fold)
        classifiers = folds[fold] if fold >= 0 else [one for each in folds.values() for one in each]
        chosen = [clips[index] for index in members]
        scores[members] = (_scores_by_vote if crops_meet_clips else _mean_scores)(classifiers, chosen)
        trained = {r["scene"] for r in rows if r["split"] == "train" or (len(folds) > 1 and int(r["fold"]) != fold)}
        named = (by_source[c.source]["scene"] if c.source in by_source else c.sample.scene for c in chosen)
        seen[members] = [scene in trained for scene in named]

    scenes = find_scenes(clips)
    split = Split(clips, scenes.names, [["test"] * len(clips)], scenes.notes)
    return replace(manifest, skipped=skipped), split, scores, seen
