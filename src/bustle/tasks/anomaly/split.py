"""Dividing recordings for an anomaly model: into normal stretches to learn from, or into labelled frames."""

import math
from collections.abc import Sequence
from dataclasses import replace

from bustle.data.cache.entries import key_of
from bustle.data.cache.ingest import Clip
from bustle.data.manifest import ABNORMAL, NORMAL, Sample
from bustle.data.recordings import abnormal_frames, normal_stretches, timeline_of
from bustle.data.splits.clips import Split, deal, require_usable
from bustle.data.splits.recordings import as_clip, frame_clips, in_blocks
from bustle.support.errors import BustleError
from bustle.tasks.anomaly.settings import AnomalyRecipe
from bustle.tasks.dataset import Dataset, Samples
from bustle.tasks.recordings import dealt, key_of_recordings

_FOLDS = _LEAST_BLOCKS = 5
_SHORTEST_STRETCH = 3  # Frames.


def _given(clips: list[Clip], notes: Sequence[str]) -> Split:
    return Split(clips, [clip.sample.scene for clip in clips], [[clip.sample.split for clip in clips]], notes)


def tested_frames(recordings: Sequence[Sample]) -> list[Clip]:
    """Each frame of the test recordings."""
    return [clip for recording in recordings if recording.split == "test" for clip in frame_clips(recording)]


def _normal_only(recipe: AnomalyRecipe, dataset: Dataset) -> tuple[Split, list[Sample]]:
    if len(cameras := dataset.manifest.cameras) > 1:
        raise BustleError(
            f"This model learns one camera's view, and {dataset.where} has {len(cameras)}. "
            f"Train one for each, as in data.camera={cameras[0]}."
        )
    recordings, notes = dealt(dataset, recipe, learns_incidents=False)
    stretches = [stretch for r in recordings if r.split != "test" for stretch in normal_stretches(r)]
    stretches = [stretch for stretch in stretches if (stretch.end or 0) - stretch.start >= _SHORTEST_STRETCH]
    if {stretch.split for stretch in stretches} != {"train", "val"}:
        raise BustleError(f"{dataset.where} has too little normal footage to learn from and to set a threshold on.")
    if len({timeline_of(recording.path).shape for recording in recordings}) > 1:
        notes.append("The recordings differ in size. This model learns one view, so give it one camera's footage.")
    return _given([*map(as_clip, stretches), *tested_frames(recordings)], notes), recordings


def _supervised(recipe: AnomalyRecipe, dataset: Dataset) -> tuple[Split, list[Sample]]:
    samples, folds = list(dataset.manifest.samples), recipe.folds
    notes = ["This model has seen abnormal labels, unlike those that learn from normal footage alone."]
    if not any(sample.incidents for sample in samples):
        raise BustleError(f"This model learns from abnormal footage too, and {dataset.where} has none.")
    if (train := [s for s in samples if s.split == "train"]) and not any(abnormal_frames(s).any() for s in train):
        samples, folds = [s for s in samples if s.split != "train"], folds if folds > 1 else _FOLDS
        notes.append(
            f"The training footage is all normal, so the labelled footage is cross-validated in {folds} folds."
        )
    stride = math.ceil(sum((s.end or 0) - s.start for s in samples) / recipe.anomaly.frames)
    notes += [f"One normal frame in {stride} is used: see anomaly.frames."] * (stride > 1)
    by_scene = recipe.protocol == "by_scene"
    if by_scene and folds == 1 and not recipe.anomaly.search and len({sample.scene for sample in samples}) > 1:
        recordings, about_parts = dealt(dataset, recipe, learns_incidents=True)
        notes += about_parts
        split = _given([clip for r in recordings for clip in frame_clips(r, stride)], notes)
    else:
        samples, cut = in_blocks(samples, max(folds, _LEAST_BLOCKS) + recipe.anomaly.search)
        recordings, notes = [], notes + cut * by_scene
        split = _dealt_frames(
            [clip for sample in samples for clip in frame_clips(sample, stride)], recipe, folds, notes
        )
    require_usable(split, [clip.sample.label for clip in split.clips])
    return split, recordings


def _dealt_frames(clips: list[Clip], recipe: AnomalyRecipe, folds: int, notes: list[str]) -> Split:
    def parts(count: int) -> list[list[str]]:
        scenes = [clip.sample.scene for clip in clips] if recipe.protocol == "by_scene" else None
        return deal([clip.sample.label for clip in clips], scenes, count, recipe.split, recipe.split.seed)

    if recipe.anomaly.search:
        clips = [clip for clip, part in zip(clips, parts(1)[0], strict=True) if part != "test"]
        notes = [
            *notes,
            f"For a search, the test share ({recipe.split.test:.0%}) is set aside before the folds are made.",
        ]
    return Split(clips, [clip.sample.scene for clip in clips], parts(folds), notes)


def split_recordings(recipe: AnomalyRecipe, dataset: Dataset) -> Samples:
    if not dataset.manifest.recordings:
        raise BustleError(f"{dataset.where} holds clips of classes. task=anomaly takes recordings: pass data=footage.")
    split, watched = (_supervised if recipe.anomaly.supervised else _normal_only)(recipe, dataset)
    manifest = replace(dataset.manifest, classes=[NORMAL, ABNORMAL], watched=watched)
    samples = [clip.source for clip in split.clips]
    return Samples(manifest, split, key_of(samples, split.scenes, split.folds, key_of_recordings(manifest.samples)))
