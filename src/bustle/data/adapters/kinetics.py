"""Kinetics-400, 600 and 700: the makers' CSV files, and clips named by their YouTube ids, in any folders.

The scene is the YouTube video.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from bustle.data.adapters.listed import (
    PARTS,
    Listed,
    chosen_folders,
    dataset_root,
    joined,
    list_folders,
    part_named,
    parts_to_read,
)
from bustle.data.manifest import Manifest, Sample, spellings
from bustle.support.errors import BustleError
from bustle.support.files import VIDEO_SUFFIXES, listing
from bustle.support.sheets import Column, find_table, number, read_head, row_name

_CLIP = re.compile(r"([\w-]{11})(?:_(\d+)_(\d+))?", re.ASCII)
_COLUMNS = ("youtube_id", "time_start", "time_end")
_MAKERS = {400: "Kay et al. (2017)", 600: "Carreira et al. (2018)", 700: "Carreira et al. (2019)"}
_Span = tuple[int, int]  # Seconds into the YouTube video.


def video_of(stem: str) -> str:
    """The YouTube id in a name such as `<id>_000010_000020`. Else empty."""
    return match[1] if (match := _CLIP.fullmatch(stem)) and len(match[2] or "") == 6 else ""


def _role(cell: str) -> str:
    name = "_".join(re.split(r"[\s_-]+", cell.casefold()))
    return name if name in {*_COLUMNS, "label"} else ""


def _is_annotations(file: Path) -> bool:
    if file.suffix.lower() not in {".csv", ".txt"} or not file.is_file():
        return False
    return any({*map(_role, re.split(r'\s*[,;\t|"]\s*', line))} >= {*_COLUMNS} for line in read_head(file))


def _annotations_in(folder: Path) -> list[Path]:
    files = listing(folder, lambda entry: entry.name.lower().endswith((".csv", ".txt")))
    return [file for file in files if part_named(file.stem) and _is_annotations(file)]


def _annotations(path: Path) -> list[Path]:
    """A folder's files, or a file. A training file brings those beside it."""
    if path.is_dir():
        return next(filter(None, map(_annotations_in, list_folders(path))), [])
    if not _is_annotations(path):
        return []
    beside = _annotations_in(path.parent) if part_named(path.stem) == "train" else []
    return [path, *(file for file in beside if part_named(file.stem) != "train" and _are_siblings(file, path))]


def _are_siblings(one: Path, other: Path) -> bool:
    return re.findall(r"\d+", one.stem) == re.findall(r"\d+", other.stem)


def _by_part(files: Sequence[Path]) -> dict[str, Path]:
    """Of several files for a part, the one with the shortest name: `test.csv`, not `kinetics600_holdout_test.csv`."""
    chosen: dict[str, Path] = {}
    for file in sorted(files, key=lambda file: (len(file.stem), file.suffix != ".txt")):  # CVDF's CSV lacks rows.
        first = chosen.setdefault(part_named(file.stem), file)
        if len(first.stem) == len(file.stem) and first.stem != file.stem:
            raise BustleError(f"{first} and {file.name} are two datasets. Pass --data with one's training file.")
    return {part: chosen[part] for part in (*PARTS, "") if part in chosen}


def _video_files(folder: str, seen: set[str]) -> Iterator[os.DirEntry[str]]:
    """At any depth. Paths stay strings, since there are hundreds of thousands."""
    if (real := os.path.realpath(folder)) in seen:
        return
    seen.add(real)
    entries = []
    with suppress(PermissionError), os.scandir(folder) as found:  # As a disk's lost+found.
        entries = [entry for entry in found if not entry.name.startswith(".")]
    for entry in entries:
        if entry.name[entry.name.rfind(".") :].lower() in VIDEO_SUFFIXES:
            yield entry
        elif entry.is_dir():
            yield from _video_files(entry.path, seen)


class _Clips:
    """The clips under some folders, by YouTube id."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._files = defaultdict[str, list[tuple[_Span | None, str]]](list)
        for entry in (entry for folder in folders for entry in _video_files(str(folder), set())):
            if match := _CLIP.fullmatch(entry.name.partition(".")[0]):
                self._files[match[1]].append(((int(match[2]), int(match[3])) if match[2] else None, entry.path))
        self.copies = self.untimed = 0

    def find(self, video: str, span: _Span) -> str | None:
        files = self._files.get(video, ())
        timed = [path for own, path in files if own == span]
        if not (paths := timed or [path for own, path in files if own is None]):
            return None
        self.untimed += not timed
        self.copies += len(paths) > 1
        # CVDF ships replacements for its corrupt clips in a folder of their own.
        return min(paths, key=lambda path: ("replacement_for_corrupted" not in path, len(path), path))

    @property
    def notes(self) -> list[str]:
        untimed = f"{self.untimed:,} files have no times in their names, and are taken to be cut already."
        copies = f"{self.copies:,} clips are on disk more than once. data.videos chooses the folders."
        return [untimed] * bool(self.untimed) + [copies] * bool(self.copies)


def _rows(file: Path) -> Iterator[tuple[str, _Span, str]]:
    """Each row's YouTube id, its times and its label, which is empty where the makers withhold it."""
    table = find_table(file, _role, {*_COLUMNS}.issubset, "youtube_id, time_start and time_end")
    columns = {"label": Column("label", {})} | {_role(column.name): column for column in table.columns}
    for name in (*_COLUMNS, "label"):
        table.require_once(name)
        table.require_cells(name, columns[name], filled=name != "label")
    videos, starts, ends, labels = (columns[name].cells for name in (*_COLUMNS, "label"))
    spelt = spellings(labels.values())
    for line in table.lines:
        try:
            span = int(number(starts[line])), int(number(ends[line]))
            yield videos[line], span, spelt[labels[line]] if line in labels else ""
        except ValueError as error:
            raise BustleError(f"{row_name(file, line)}: {error}.") from None


def _listed(file: Path, part: str, clips: _Clips, labels: Counter[str]) -> Listed:
    """The file's clips. It adds each row to its label's count."""
    samples, missing, unlabelled = [], [], 0
    for video, span, label in _rows(file):
        if not label:
            unlabelled += 1
            continue
        labels[label] += 1
        name = f"{video}_{span[0]:06}_{span[1]:06}"
        if path := clips.find(video, span):
            samples.append(Sample(name, Path(path), label, video, part))
        else:
            missing.append(f"{label}/{name}.mp4")
    return Listed(file, part, samples, missing, unlabelled)


@dataclass(frozen=True)
class Kinetics:
    test_on: str = "test"
    videos: str | Sequence[str] | None = None

    def recognises(self, path: Path) -> bool:
        return bool(_annotations(path))

    def read(self, path: Path) -> Manifest:
        if not (files := _annotations(path)):
            raise BustleError(f"{path}: found no train, val or test CSV with the columns {', '.join(_COLUMNS)}.")
        root, labels = dataset_root(files[0].parent), Counter[str]()
        clips = _Clips(chosen_folders(self.videos, root) if self.videos else [root])
        parts = parts_to_read(self.test_on, _by_part(files))
        lists = [_listed(file, part, clips, labels) for part, file in parts.items()]
        manifest = joined("kinetics", lists, sorted(labels))
        makers = _MAKERS.get(len(labels))
        name = f"Kinetics-{len(labels)}, by {makers}" if makers else "In the format of Kinetics, by Kay et al. (2017)"
        credit = f"{name}: {len(manifest.samples):,} of the {labels.total():,} labelled clips that are listed."
        return replace(manifest, notes=[credit, *manifest.notes, *clips.notes])
