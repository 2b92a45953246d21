"""A dataset once its videos are known to decode, and its splits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from bustle.data.cache.entries import key_of
from bustle.data.cache.ingest import Clip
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


@dataclass(frozen=True)
class Samples:
    """What one run trains and tests on."""

    manifest: Manifest
    split: Split
    key: str  # A hash of the samples and their parts, which moving the dataset does not change.


class Dataset:
    """Clips that decode, or recordings. Cells share it, so all that is made from it is made once.

    `before_decoding` is told of samples that are cut from it, before most of them are decoded.
    """

    def __init__(
        self,
        where: object,
        manifest: Manifest,
        clips: Sequence[Clip] = (),
        before_decoding: Callable[[Manifest], None] = lambda manifest: None,
    ) -> None:
        self.where, self.manifest, self.clips, self.before_decoding = where, manifest, clips, before_decoding
        self._derived: dict[str, Dataset] = {}
        self._scenes: dict[int, Scenes] = {}
        self._splits: dict[object, Samples] = {}

    def derived(self, key: str, make: Callable[[], "Dataset"]) -> "Dataset":
        """A dataset of samples that are cut from this one, such as windows or crops."""
        if key not in self._derived:
            self._derived[key] = make()
        return self._derived[key]

    def split(self, recipe: Recipe) -> Samples:
        if recipe.false_alarms_per_hour and not self.manifest.watched:
            raise BustleError("false_alarms_per_hour needs long recordings. Pass --data with an incident sheet.")
        if (asked := (recipe.protocol, recipe.folds, recipe.split)) not in self._splits:
            least = self.manifest.paper_min_frames if recipe.protocol == "paper" else 0
            clips = [clip for clip in self.clips if clip.length.frames >= least]
            short = [
                Skipped(clip.sample.id, f"the paper leaves out clips under {least} frames")
                for clip in self.clips
                if clip.length.frames < least
            ]
            manifest = replace(
                self.manifest, samples=[clip.sample for clip in clips], skipped=[*self.manifest.skipped, *short]
            )
            require_classes(manifest, self.where)
            if least not in self._scenes:
                self._scenes[least] = find_scenes(clips)
            split = split_clips(
                clips,
                self._scenes[least],
                protocol="by_scene" if manifest.watched else recipe.protocol,
                folds=recipe.folds,
                shares=recipe.split,
                seed=recipe.split.seed,
                keep_videos_whole=manifest.crops,
                cut_from_recordings=bool(manifest.watched),
            )
            report_skipped(split.skipped)
            samples = [(clip.sample.id, clip.source, clip.sample.label) for clip in clips]
            self._splits[asked] = Samples(manifest, split, key_of(samples, manifest.classes, split.scenes, split.folds))
        return self._splits[asked]
