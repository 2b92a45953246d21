"""Which clips train and which test, under each protocol."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bustle.data.cache.ingest import Clip
from bustle.data.manifest import Skipped
from bustle.data.splits import partition, repair
from bustle.data.splits.scenes import Scenes, splittable
from bustle.support.errors import BustleError, require_at_least

PROTOCOLS = ("by_scene", "paper")
UNUSED = "unused"
OWN_SPLIT = "The split is the dataset's own."
NO_VALIDATION = "Training and testing leave no clips for split.val, so the last epoch is kept."
VAL_IS_TEST = "It has no test set, so its validation set is the test set, and chooses nothing."


@dataclass(frozen=True)
class Shares:
    test: float = 0.2
    val: float = 0.0

    def __post_init__(self) -> None:
        if not (self.test > 0 and self.val >= 0 and self.test + self.val < 1):
            raise BustleError("split.test must be above 0, and with split.val it must leave clips to train on.")


@dataclass(frozen=True)
class SplitSettings(Shares):
    """The `split` settings. Their seed makes every random choice of data, and the run's `seed` makes none."""

    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least("split.seed", self.seed, 0)


@dataclass(frozen=True)
class Split:
    clips: Sequence[Clip]
    scenes: Sequence[str]
    folds: Sequence[Sequence[str]]  # In each fold, each clip's part: train, val, test or unused.
    notes: Sequence[str] = ()
    skipped: Sequence[Skipped] = ()

    def members(self, fold: int, part: str) -> list[int]:
        return [index for index, name in enumerate(self.folds[fold]) if name == part]


def split_clips(
    clips: Sequence[Clip],
    scenes: Scenes,
    *,
    protocol: str,
    folds: int,
    shares: Shares,
    seed: int,
    keep_videos_whole: bool = False,
    cut_from_recordings: bool = False,
) -> Split:
    """Divide the clips. Those `cut_from_recordings` have their recordings' parts, which need not be the dataset's."""
    labels = [clip.sample.label for clip in clips]
    if protocol == "by_scene" and folds == 1 and any(clip.sample.split for clip in clips):
        split = _as_given(clips, scenes, [] if cut_from_recordings else [OWN_SPLIT])
        split = _with_validation(split, shares.val, seed) if shares.val and not cut_from_recordings else split
    else:
        scenes = (
            splittable(clips, scenes, folds, keep_videos_whole=keep_videos_whole) if protocol == "by_scene" else scenes
        )
        groups = scenes.names if protocol == "by_scene" else None
        parts = deal(labels, groups, folds, shares, seed)
        ignored = ["The dataset's own split is not used."] if clips[0].sample.split else []
        if shares.val and not all("val" in fold for fold in parts):
            ignored.append(NO_VALIDATION)
        split = Split(clips, scenes.names, parts, [*scenes.notes, *ignored])
    require_usable(split, labels)
    return split


def deal(labels: list[str], groups: Sequence[str] | None, folds: int, shares: Shares, seed: int) -> list[list[str]]:
    """Each sample's part in each fold. Every class is trained on, and tested wherever some split allows it."""

    def divide(among: np.ndarray, sizes: list[float], names: Sequence[str] = ()) -> np.ndarray:
        """Deal some samples into the named parts, or else into folds."""
        chosen, own = [labels[i] for i in among], [str(i) if groups is None else groups[i] for i in among]
        dealt = (
            partition.by_clip(chosen, sizes, seed) if groups is None else partition.by_group(chosen, own, sizes, seed)
        )
        members, counts = partition.class_counts(chosen, own)
        part = np.empty(len(counts), int)
        part[members] = dealt
        weights = counts.sum(1) * np.random.default_rng(seed).uniform(1, 1.1, len(part))  # The seed breaks ties.
        if names:
            return repair.held_out(part, counts > 0, weights, names)[members]
        return repair.in_folds(part, counts > 0, weights, folds)[members]

    everyone = np.arange(len(labels))
    if folds == 1:
        sizes = [1 - shares.test - shares.val, shares.test, *([shares.val] if shares.val else [])]
        names = ["train", "test", "val"][: len(sizes)]
        return [np.array(names)[divide(everyone, sizes, names)].tolist()]
    dealt, test_fold = [], divide(everyone, [1 / folds] * folds)
    for fold in range(folds):
        parts = np.where(test_fold == fold, "test", "train")
        if shares.val and len(rest := everyone[test_fold != fold]):
            share = min(shares.val * len(labels) / len(rest), 0.5)
            parts[rest[divide(rest, [1 - share, share], ["train", "val"]) == 1]] = "val"
        dealt.append(parts.tolist())
    return dealt


def _as_given(clips: Sequence[Clip], scenes: Scenes, origin: list[str]) -> Split:
    """The split that the clips come with. Its test set is kept whole; clips known to leak into it are not used."""
    parts = [clip.sample.split for clip in clips]
    notes = [*scenes.notes, *origin]
    if "test" not in parts and "val" in parts:
        parts = ["test" if part == "val" else part for part in parts]
        notes.append(VAL_IS_TEST)
    # A guess at the scenes does not overrule the dataset's makers. Copies and named scenes do.
    named = [clip.sample.scene for clip in clips]
    skipped = []
    for links, relation in ((scenes.copies, "is a copy of"), (named, "shares its scene with")):
        tested = {links[i]: clips[i].sample.id for i, part in enumerate(parts) if part == "test" and links[i]}
        for index, link in enumerate(links):
            if link in tested and parts[index] in {"train", "val"}:
                parts[index] = UNUSED
                skipped.append(Skipped(str(clips[index].sample.path), f"it {relation} the test clip {tested[link]}"))
    return Split(clips, scenes.names if scenes.inferred else named, [parts], notes, skipped)


def _with_validation(split: Split, share: float, seed: int) -> Split:
    """A dataset's own split, in which whole training scenes make up the validation set if it has none."""
    if split.members(0, "val"):
        return split
    trained, parts = split.members(0, "train"), list(split.folds[0])
    labels, scenes = [split.clips[i].sample.label for i in trained], [split.scenes[i] for i in trained]
    held_out = Shares(test=min(share * len(parts) / max(len(trained), 1), 0.5))
    for index, part in zip(trained, deal(labels, scenes, 1, held_out, seed)[0] if trained else [], strict=True):
        parts[index] = "val" if part == "test" else part
    note = "Its training scenes give the validation set." if "val" in parts else NO_VALIDATION
    return replace(split, folds=[parts], notes=[*split.notes, note])


def require_usable(split: Split, labels: list[str]) -> None:
    for fold in range(len(split.folds)):
        if not split.members(fold, "test"):
            raise BustleError(
                f"No clip is left to test on: there are {len(labels)} clips in {len(set(split.scenes))} scenes, "
                "and every class needs one to train on."
            )
        trained = Counter(labels[index] for index in split.members(fold, "train"))
        if absent := [label for label in dict.fromkeys(labels) if not trained[label]]:
            raise BustleError(
                f"The class '{absent[0]}' has no clip to train on in this split ({labels.count(absent[0])} in all). "
                "Add clips of it from other scenes; or, if the dataset's own split leaks, pass folds=5."
            )
