"""A dataset once its videos are known to decode: its clips, its crops and its splits."""

from collections.abc import Sequence
from dataclasses import replace

from bustle.data.cache.entries import key_of
from bustle.data.cache.ingest import Clip, Ingest
from bustle.data.manifest import Manifest, Skipped
from bustle.data.splits.clips import Split, split_clips
from bustle.data.splits.scenes import Scenes, find_scenes
from bustle.support.errors import BustleError
from bustle.support.progress import say
from bustle.tasks.recipe import Recipe

_MOST_SKIPPED_SHOWN = 10


def report_skipped(skipped: Sequence[Skipped]) -> None:
    for entry in skipped[:_MOST_SKIPPED_SHOWN]:
        say(f"Left out {entry.path}: {entry.cause}.")
    if len(skipped) > _MOST_SKIPPED_SHOWN:
        say(f"Left out {len(skipped) - _MOST_SKIPPED_SHOWN} more. Each run's skipped.csv lists them all.")


def require_classes(manifest: Manifest, where: object) -> None:
    present = {sample.label for sample in manifest.samples}
    if empty := [name for name in manifest.classes if name not in present]:
        raise BustleError(f"{where}: the class '{empty[0]}' has no usable clip.")
    if len(manifest.classes) < 2:
        raise BustleError(f"{where}: training needs two classes or more, and there is only '{manifest.classes[0]}'.")


class Dataset:
    """A dataset whose frames are cached, with each split that is asked of it made once."""

    def __init__(self, where: object, manifest: Manifest, clips: list[Clip]) -> None:
        self._where, self._manifest, self._clips = where, manifest, clips
        self._crops: dict[str, Dataset] = {}
        self._scenes: dict[int, Scenes] = {}
        self._splits: dict[object, tuple[Manifest, Split, str]] = {}

    def for_recipe(self, recipe: Recipe) -> "Dataset":
        """Itself, or the crops of groups that a recipe cuts from it."""
        if recipe.anomaly:
            raise BustleError(
                f"{self._where} holds clips of classes. task=anomaly takes recordings: pass data=footage."
            )
        if recipe.false_alarms_per_hour and not self._manifest.watched:
            raise BustleError("false_alarms_per_hour needs long recordings. Pass --data with an incident sheet.")
        if self._manifest.stills and recipe.clip.frames > 1:
            raise BustleError(f"{self._where} holds still pictures, and this model needs motion. Pass model=glbrf.")
        if not recipe.group or recipe.group.unit == "clip" or self._manifest.crops:
            return self
        if (key := key_of(recipe.detector, *map(vars, (recipe.people, recipe.group, recipe.clip)))) not in self._crops:
            from bustle.tasks.group.crops import all_crops, crop_manifest
            from bustle.tasks.group.people import People

            require_classes(self._manifest, self._where)
            people, scenes = People.of(recipe, self._manifest.classes), find_scenes(self._clips)
            found = all_crops(self._clips, scenes.names, people, fps=recipe.clip.fps, still=recipe.clip.frames == 1)
            noted = replace(self._manifest, notes=[*self._manifest.notes, *scenes.notes])
            manifest = crop_manifest(noted, found, recipe.group.crops)
            self._crops[key] = Dataset(self._where, *Ingest(manifest, [recipe.clip]).run())
        return self._crops[key]

    def split_for(self, recipe: Recipe) -> tuple[Manifest, Split, str]:
        """Also gives a hash of the clips and their parts, which moving the dataset does not change."""
        if (asked := (recipe.protocol, recipe.folds, recipe.split, recipe.seed)) not in self._splits:
            least = self._manifest.paper_min_frames if recipe.protocol == "paper" else 0
            clips = [clip for clip in self._clips if clip.length.frames >= least]
            short = [
                Skipped(clip.sample.id, f"the paper leaves out clips under {least} frames")
                for clip in self._clips
                if clip.length.frames < least
            ]
            manifest = replace(
                self._manifest, samples=[clip.sample for clip in clips], skipped=[*self._manifest.skipped, *short]
            )
            require_classes(manifest, self._where)
            if least not in self._scenes:
                self._scenes[least] = find_scenes(clips)
            split = split_clips(
                clips,
                self._scenes[least],
                protocol="by_scene" if manifest.watched else recipe.protocol,
                folds=recipe.folds,
                shares=recipe.split,
                seed=recipe.seed,
                keep_videos_whole=manifest.crops,
                cut_from_recordings=bool(manifest.watched),
            )
            report_skipped(split.skipped)
            samples = [(clip.sample.id, clip.source, clip.sample.label) for clip in clips]
            self._splits[asked] = manifest, split, key_of(samples, manifest.classes, split.scenes, split.folds)
        return self._splits[asked]
