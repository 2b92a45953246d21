"""A dataset of recordings, as each task needs it: windows for a classifier, or stretches and frames for anomalies."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from bustle.data.cache.entries import content_key, key_of
from bustle.data.cache.ingest import Clip, Ingest
from bustle.data.manifest import ABNORMAL, NORMAL, Manifest, Sample
from bustle.data.recordings import abnormal_frames, normal_stretches, timeline_of
from bustle.data.splits.clips import Split, deal, require_usable
from bustle.data.splits.recordings import as_clip, frame_clips, in_blocks, with_parts
from bustle.data.windows import cut_windows
from bustle.evaluation.alarm_curve import normal_hours, require_support
from bustle.runs.dataset import Dataset, report_skipped
from bustle.support.errors import BustleError
from bustle.tasks.recipe import Recipe

_FOLDS = 5
LEAST_SCENES = 5  # For an interval.
_SHORTEST_STRETCH = 3  # Frames.


def window_length(recipe: Recipe, recording: Sample) -> int:
    """In the recording's own frames. A network that takes a fixed number gets one more, for flow."""
    step, form = timeline_of(recording.path).step, recipe.clip
    if recipe.people:
        return round(recipe.people.span / (form.fps or 1 / step) / step)
    if recipe.encoder:
        return max(round(recipe.windows.seconds / step), 1)
    return math.ceil((form.frames + 1) / (form.fps or 1 / step) / step - 1e-6)


def key_of_recordings(recordings: Sequence[Sample]) -> str:
    return key_of(
        [
            [
                r.id,
                content_key(r.path),
                r.start,
                r.end,
                r.split,
                repr(r.incidents),
                r.masks and content_key(r.masks.path),
            ]
            for r in recordings
        ]
    )


def _given(clips: list[Clip], notes: Sequence[str]) -> Split:
    return Split(clips, [clip.sample.scene for clip in clips], [[clip.sample.split for clip in clips]], notes)


def tested_frames(recordings: Sequence[Sample]) -> list[Clip]:
    """Intervals resample scenes, so a few long recordings count as blocks of time."""
    blocks, _ = in_blocks([r for r in recordings if r.split == "test"], LEAST_SCENES)
    return [clip for block in blocks for clip in frame_clips(block)]


class Recorded:
    def __init__(self, where: object, manifest: Manifest, before_decoding: Callable[[Manifest], None]) -> None:
        if not manifest.samples:
            raise BustleError(f"{where}: no recording is readable.")
        self._where, self._manifest, self._before_decoding = where, manifest, before_decoding
        self._windows: dict[str, Dataset] = {}

    def _with_parts(self, recipe: Recipe, *, learns_incidents: bool) -> tuple[list[Sample], list[str]]:
        if recipe.folds > 1:
            raise BustleError("This model is tested on whole recordings that are held out once. Leave out folds.")
        parted, notes = with_parts(
            self._manifest.samples,
            recipe.split,
            recipe.seed,
            learns_incidents=learns_incidents,
            length_in=lambda recording: 1 if recipe.anomaly else window_length(recipe, recording),
        )
        if recipe.false_alarms_per_hour:
            require_support(recipe.false_alarms_per_hour, normal_hours([r for r in parted if r.split == "val"]))
        return parted, notes

    def for_recipe(self, recipe: Recipe) -> "Dataset | Recorded":
        if recipe.anomaly:
            return self
        if not any(recording.incidents for recording in self._manifest.samples):
            raise BustleError(f"{self._where} lists no incident. To learn from normal footage, pass task=anomaly.")
        recordings, notes = self._with_parts(recipe, learns_incidents=True)
        windows = cut_windows(recordings, lambda r: window_length(recipe, r), recipe.windows.most, recipe.seed)
        formats = [] if recipe.group else [recipe.clip]
        if (key := repr((windows, recordings, formats))) not in self._windows:
            cut = replace(self._manifest, samples=windows, recordings=False, watched=recordings)
            ingest = Ingest(replace(cut, notes=[*cut.notes, *notes]), formats)
            if len(ingest.missing) > len(windows) / 2:
                self._before_decoding(cut)
            manifest, clips = ingest.run()
            report_skipped(manifest.skipped[len(cut.skipped) :])
            self._windows[key] = Dataset(self._where, manifest, clips)
        return self._windows[key].for_recipe(recipe)

    def split_for(self, recipe: Recipe) -> tuple[Manifest, Split, str]:
        assert recipe.anomaly
        split, watched = self._supervised(recipe) if recipe.anomaly.supervised else self._normal_only(recipe)
        manifest = replace(self._manifest, classes=[NORMAL, ABNORMAL], watched=watched)
        samples = [clip.source for clip in split.clips]
        return manifest, split, key_of(samples, split.scenes, split.folds, key_of_recordings(manifest.samples))

    def _normal_only(self, recipe: Recipe) -> tuple[Split, list[Sample]]:
        if len(cameras := self._manifest.cameras) > 1:
            raise BustleError(
                f"This model learns one camera's view, and {self._where} has {len(cameras)}. "
                f"Train one for each, as in data.camera={cameras[0]}."
            )
        recordings, notes = self._with_parts(recipe, learns_incidents=False)
        stretches = [stretch for r in recordings if r.split != "test" for stretch in normal_stretches(r)]
        stretches = [stretch for stretch in stretches if (stretch.end or 0) - stretch.start >= _SHORTEST_STRETCH]
        if {stretch.split for stretch in stretches} != {"train", "val"}:
            raise BustleError(f"{self._where} has too little normal footage to learn from and to set a threshold on.")
        if len({timeline_of(recording.path).shape for recording in recordings}) > 1:
            notes.append("The recordings differ in size. This model learns one view, so give it one camera's footage.")
        return _given([*map(as_clip, stretches), *tested_frames(recordings)], notes), recordings

    def _supervised(self, recipe: Recipe) -> tuple[Split, list[Sample]]:
        assert recipe.anomaly
        samples, folds = list(self._manifest.samples), recipe.folds
        notes = ["This model has seen abnormal labels, unlike those that learn from normal footage alone."]
        if not any(sample.incidents for sample in samples):
            raise BustleError(f"This model learns from abnormal footage too, and {self._where} has none.")
        if (train := [s for s in samples if s.split == "train"]) and not any(abnormal_frames(s).any() for s in train):
            samples, folds = [s for s in samples if s.split != "train"], folds if folds > 1 else _FOLDS
            notes.append(
                f"The training footage is all normal, so the labelled footage is cross-validated in {folds} folds."
            )
        stride = math.ceil(sum((s.end or 0) - s.start for s in samples) / recipe.anomaly.frames)
        notes += [f"One normal frame in {stride} is used: see anomaly.frames."] * (stride > 1)
        by_scene = recipe.protocol == "by_scene"
        if by_scene and folds == 1 and not recipe.anomaly.search and len({sample.scene for sample in samples}) > 1:
            recordings, _ = self._with_parts(recipe, learns_incidents=True)
            split = _given([clip for r in recordings for clip in frame_clips(r, stride)], notes)
        else:
            samples, cut = in_blocks(samples, max(folds, LEAST_SCENES) + recipe.anomaly.search)
            recordings, notes = [], notes + cut * by_scene
            split = _dealt([clip for sample in samples for clip in frame_clips(sample, stride)], recipe, folds, notes)
        require_usable(split, [clip.sample.label for clip in split.clips])
        return split, recordings


def _dealt(clips: list[Clip], recipe: Recipe, folds: int, notes: list[str]) -> Split:
    def parts(count: int) -> list[list[str]]:
        scenes = [clip.sample.scene for clip in clips] if recipe.protocol == "by_scene" else None
        return deal([clip.sample.label for clip in clips], scenes, count, recipe.split, recipe.seed)

    if recipe.anomaly and recipe.anomaly.search:
        clips = [clip for clip, part in zip(clips, parts(1)[0], strict=True) if part != "test"]
        notes = [
            *notes,
            f"For a search, the test share ({recipe.split.test:.0%}) is set aside before the folds are made.",
        ]
    return Split(clips, [clip.sample.scene for clip in clips], parts(folds), notes)
