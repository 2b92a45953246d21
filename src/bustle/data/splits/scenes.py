"""Scenes: the sets of clips that must not lie on both sides of a split."""

import json
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from bustle.data.cache.entries import create_entry, entry_path, is_cached, open_entry
from bustle.data.cache.ingest import Clip
from bustle.support.errors import BustleError
from bustle.support.files import natural_order

Pair = tuple[int, int]
_TOO_MUCH_OF_A_CLASS = 0.8
_TIME_BLOCKS = 10


@dataclass(frozen=True)
class Scenes:
    names: Sequence[str]
    copies: Sequence[str]  # Clips that are copies of each other share a value.
    inferred: bool
    notes: Sequence[str] = ()


def _pairs_sharing(values: Iterable[Hashable]) -> list[Pair]:
    first: dict[Hashable, int] = {}
    return [(first.setdefault(value, index), index) for index, value in enumerate(values)]


def _joined(names: Sequence[str], pairs: Iterable[Pair]) -> list[str]:
    """Merge the names of linked clips into that of the first."""
    parent = list(range(len(names)))

    def root(index: int) -> int:
        while parent[index] != index:
            parent[index] = parent[parent[index]]
            index = parent[index]
        return index

    for pair in [*_pairs_sharing(names), *pairs]:
        low, high = sorted(map(root, pair))
        parent[high] = low
    return [names[root(index)] for index in range(len(names))]


def _links(kind: str, sources: Sequence[str]) -> list[Pair]:
    path = entry_path("likeness", kind, sources)
    if not is_cached(path):
        from bustle.data.splits import likeness

        find: Callable[[Sequence[str]], list[Pair]] = getattr(likeness, kind)
        with create_entry(path) as entry:
            entry.append(json.dumps(find(sources)).encode())
    with open_entry(path) as entry:
        return [(one, other) for one, other in json.loads(entry[0])]


def find_scenes(clips: Sequence[Clip]) -> Scenes:
    """The dataset's scenes, or else a guess from the footage. Copies always share a scene."""
    # In an order that renaming the files does not change.
    order = sorted(range(len(clips)), key=lambda index: clips[index].source)
    sources = [clips[index].source for index in order]

    def links(kind: str) -> list[Pair]:
        return [(order[one], order[other]) for one, other in _links(kind, sources)]

    copy_links = links("copy_pairs")
    copies = _joined([clip.sample.id for clip in clips], copy_links)
    if all(clip.sample.scene for clip in clips):
        return Scenes(_joined([clip.sample.scene for clip in clips], copy_links), copies, inferred=False)
    groups = _joined(copies, [*links("same_place_pairs"), *_pairs_sharing(clip.sample.path for clip in clips)])
    number = {group: rank for rank, group in enumerate(dict.fromkeys(groups[index] for index in order), 1)}
    note = f"The data names no scenes, so {len(number)} were inferred from the footage. A scenes.csv is surer."
    return Scenes([f"inferred{number[group]}" for group in groups], copies, inferred=True, notes=[note])


def splittable(clips: Sequence[Clip], scenes: Scenes, folds: int, *, keep_videos_whole: bool = False) -> Scenes:
    """Cut up each scene that holds nearly all of some class, as a fixed camera's does."""
    totals = Counter(clip.sample.label for clip in clips)
    held = Counter(zip(scenes.names, (clip.sample.label for clip in clips), strict=True))
    crowded = {scene for (scene, label), count in held.items() if count > max(_TOO_MUCH_OF_A_CLASS * totals[label], 1)}
    if not crowded and len(set(scenes.names)) < folds:
        if not scenes.inferred:
            raise BustleError(f"folds={folds} needs as many scenes, and the data has {len(set(scenes.names))}.")
        crowded = set(scenes.names)
    if not crowded:
        return scenes

    names, ways = list(scenes.names), set()
    for scene in crowded:
        members = [index for index, name in enumerate(scenes.names) if name == scene]
        way, pieces = _pieces([clips[index] for index in members], folds)
        if keep_videos_whole and way != "recording":
            raise BustleError(
                f"Nearly all crops of a class come from the scene {scene}. Add footage of it from other videos."
            )
        ways.add(way)
        for index, piece in zip(members, pieces, strict=True):
            names[index] = f"{scene}/{piece}"
    note = (
        f"Too few scenes to hold any out whole, so {len(crowded)} of them are split by {' or '.join(sorted(ways))}. "
        "The result says how the model does on later footage from the same cameras, not on new ones."
    )
    return replace(scenes, names=_joined(names, _pairs_sharing(scenes.copies)), notes=[*scenes.notes, note])


def _pieces(clips: Sequence[Clip], folds: int) -> tuple[str, list[str]]:
    """Recordings, where clips are cut from shared files or kept in a folder each; else runs of file names."""
    labels = {clip.sample.label for clip in clips}
    cut_from_shared_files = len({clip.sample.path for clip in clips}) < len(clips)
    recordings = [(clip.sample.path if cut_from_shared_files else clip.sample.path.parent).name for clip in clips]
    spread = Counter(label for _, label in set(zip(recordings, (clip.sample.label for clip in clips), strict=True)))
    if min(spread.values()) >= max(folds, 4):
        return "recording", recordings

    def moment(index: int) -> tuple[object, ...]:
        return natural_order(clips[index].sample.path.name), clips[index].sample.start

    blocks, pieces = max(folds, _TIME_BLOCKS), [""] * len(clips)
    for label in labels:
        in_time = sorted((index for index, clip in enumerate(clips) if clip.sample.label == label), key=moment)
        for rank, index in enumerate(in_time):
            pieces[index] = f"block{rank * blocks // len(in_time) + 1}"
    return "blocks of time (in file-name order)", pieces
