"""mmaction2's and pytorchvideo's list files: a path and a class's number on each line, and a list for each part."""

import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bustle.data.adapters import hmdb51, kinetics, ucf
from bustle.data.adapters.clip_sheets import with_scenes
from bustle.data.adapters.label_maps import class_names, label_map_in
from bustle.data.adapters.list_paths import Disk, base_of
from bustle.data.adapters.list_rows import ONE_LABEL, SUFFIXES, Row, is_list, rows_of
from bustle.data.adapters.listed import (
    PART_WORD,
    Listed,
    chosen_folders,
    dataset_root,
    joined,
    list_folders,
    part_named,
    parts_to_read,
)
from bustle.data.manifest import Manifest, Sample
from bustle.data.splits.likeness import MOST_CLIPS_TO_CLUSTER
from bustle.support.errors import BustleError
from bustle.support.files import child, listing
from bustle.support.sheets import row_name

_SUFFIX = re.compile(r"\.\w{2,5}$")
_SPLIT_NUMBER = re.compile(r"(?<=split)[_-]?(\d+)", re.IGNORECASE)


def _lists_in(folder: Path) -> list[Path]:
    """The files whose names say their part."""
    return listing(folder, lambda entry: entry.name.lower().endswith(SUFFIXES) and bool(part_named(entry.name)))


def _training_lists(root: Path) -> list[Path]:
    found = ([f for f in _lists_in(own) if part_named(f.name) == "train" and is_list(f)] for own in list_folders(root))
    return next(filter(None, found), [])


def _number(file: Path) -> int:
    return int(match[1]) if (match := _SPLIT_NUMBER.search(file.stem)) else 1


def _with_siblings(file: Path) -> dict[str, Path]:
    """By part. A training list brings those whose names differ from its own only in the part."""
    lists = {part_named(file.name): file}
    for other in _lists_in(file.parent) if "train" in lists else []:
        alike = PART_WORD.sub("", other.name).casefold() == PART_WORD.sub("", file.name).casefold()
        if alike and (first := lists.setdefault(part := part_named(other.name), other)) != other:
            raise BustleError(f"{first} and {other.name} could each be the {part} list. Keep one.")
    return lists


def _frame_range(folder: str, frames: int) -> tuple[int, int]:
    """Where a folder's listed frames lie among its images. mmaction2's flow images sort before them."""
    first = sum(name.startswith("flow_") for name in os.listdir(folder))  # noqa: PTH208
    return first, first + frames


def _with_scenes(manifest: Manifest, folders: Sequence[Path]) -> Manifest:
    """Scenes from `scenes.csv`, or from names that a public dataset gave. Else they are left to be inferred."""
    samples = manifest.samples
    if sheet := next(filter(None, (child(folder, "scenes.csv") for folder in folders)), None):
        return replace(manifest, samples=with_scenes(samples, sheet)[0])
    names = [_SUFFIX.sub("", sample.id.rpartition("/")[2]) for sample in samples]
    for scene_of in (kinetics.video_of, hmdb51.source_of, ucf.group_of):
        scenes = list(itertools.takewhile(bool, map(scene_of, names)))
        if len(scenes) == len(samples):
            return replace(manifest, samples=[replace(s, scene=n) for s, n in zip(samples, scenes, strict=True)])
    if len(samples) <= MOST_CLIPS_TO_CLUSTER:
        return manifest
    note = "There are too many clips to infer scenes, so each counts as its own. A scenes.csv names them."
    return replace(manifest, samples=[replace(s, scene=s.id) for s in samples], notes=[*manifest.notes, note])


@dataclass(frozen=True)
class Lists:
    split: int | None = None
    test_on: str = "test"
    videos: str | Sequence[str] | None = None
    labels: str | None = None

    def recognises(self, path: Path) -> bool:
        return bool(_training_lists(path)) if path.is_dir() else is_list(path)

    def read(self, path: Path) -> Manifest:
        first = self._chosen(path)
        root, files = dataset_root(first.parent), parts_to_read(self.test_on, _with_siblings(first))
        rows = {part: rows_of(file) for part, file in files.items()}
        # A row with fewer numbers than the others has no label.
        width = max((len(row.numbers) for own in rows.values() for row in own), default=0) or 1
        labelled = {
            part: [row for row in own if len(row.numbers) == width and row.numbers[-1] != -1]
            for part, own in rows.items()
        }
        for part, own in rows.items():
            for row in (row for row in own if labelled[part] and len(row.numbers) < width):
                raise BustleError(f"{row_name(files[part], row.line)}: a number is missing, which other rows have.")
        names = class_names([(r.path, r.numbers[-1]) for own in labelled.values() for r in own], self._map(first, root))
        disk, lists = Disk(), []
        for part, file in files.items():
            listed = self._listed(file, part, labelled[part], names, disk)
            lists.append(replace(listed, unlabelled=len(rows[part]) - len(labelled[part])))
        alone = " No val or test list is named like it." * (len(files) == 1 and part_named(first.name) == "train")
        manifest = joined(
            path.name, lists, names.values(), notes=[f"From {', '.join(f.name for f in files.values())}.{alone}"]
        )
        return _with_scenes(manifest, [first.parent, root])

    def _chosen(self, path: Path) -> Path:
        """The list that the user named, or a folder's training list: of videos, if there is one of frames too."""
        found = _training_lists(path) if path.is_dir() else [path]
        if not found:
            raise BustleError(f"{path} has no list with `train` in its name. Pass --data with the list itself.")
        number = self.split if self.split is not None else _number(path) if path.is_file() else min(map(_number, found))
        if not (found := [file for file in found if _number(file) == number]):
            raise BustleError(f"data.split={number} needs a folder of lists with `split_{number}` in their names.")
        found = [file for file in found if len(_with_siblings(file)) > 1] or found
        found = [file for file in found if "video" in file.stem] or found
        if len(found) > 1:
            raise BustleError(f"{found[0]} and {found[1].name} are both training lists. Pass --data with one of them.")
        return found[0]

    def _map(self, file: Path, root: Path) -> Path | None:
        if self.labels is None:
            return label_map_in(dict.fromkeys([file.parent, root]))
        named = Path(str(self.labels)).expanduser()
        if not (found := next((own for own in (root / named, named) if own.is_file()), None)):
            raise BustleError(f"data.labels={self.labels}: there is no such file.")
        return found

    def _listed(self, file: Path, part: str, rows: Sequence[Row], names: dict[int, str], disk: Disk) -> Listed:
        root = dataset_root(file.parent)
        chosen = chosen_folders(self.videos, root) if self.videos else []
        base = str(base_of(file, [row.path for row in rows], chosen, disk) or root)
        samples, missing, inside = [], [], f"{root}/"
        for row in rows:
            if found := disk.find(base, row.path):
                cut = _frame_range(found, row.numbers[0]) if len(row.numbers) == 2 else (0, None)
                samples.append(Sample(found.removeprefix(inside), Path(found), names[row.numbers[-1]], "", part, *cut))
            elif not row.is_video and (more := re.fullmatch(r"(.+?)(\s+\d+)+", row.path)) and disk.find(base, more[1]):
                raise BustleError(f"{row_name(file, row.line)}: {ONE_LABEL}.")
            else:
                missing.append(row.path if row.path.startswith("/") else f"{base}/{row.path}")
        return Listed(file, part, samples, missing)
