"""What datasets share whose clips, labels and parts are given by lists."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bustle.data.manifest import Manifest, Sample, Skipped
from bustle.data.sheets.headers import SPLITS
from bustle.support.errors import BustleError, require_choice
from bustle.support.files import subfolders

MISSING = "it is listed, but not on disk"
PARTS = ("train", "val", "test")
_PART_NAMES = {**SPLITS, "validate": "val"}
PART_WORD = re.compile(rf"(?<![a-z])(?:{'|'.join(_PART_NAMES)})(?![a-z])", re.IGNORECASE)
_LIST_FOLDER = re.compile(r"annotations?|.*(lists?|splits?)|labels", re.IGNORECASE)


def part_named(name: str) -> str:
    """The one part that a file's or a folder's name holds as a word, as `val` in `k400_val_list.txt`. Else empty."""
    parts = {_PART_NAMES[word.casefold()] for word in PART_WORD.findall(name)}
    return parts.pop() if len(parts) == 1 else ""


def list_folders(root: Path) -> list[Path]:
    """Where a dataset's lists may lie: in its folder, or in one there such as `annotations`."""
    return [root, *(folder for folder in subfolders(root) if _LIST_FOLDER.fullmatch(folder.name))]


def dataset_root(folder: Path) -> Path:
    """The dataset's folder, from the one that holds its lists."""
    return folder.parent if _LIST_FOLDER.fullmatch(folder.name) else folder


def chosen_folders(videos: str | Sequence[str], root: Path) -> list[Path]:
    """The folders that `data.videos` names: in the dataset's folder, or else from the working one."""
    named = [Path(str(name)).expanduser() for name in ([videos] if isinstance(videos, str | int) else videos)]
    folders = [root / name if (root / name).is_dir() else name.absolute() for name in named]
    for folder in folders:
        if not folder.is_dir():
            raise BustleError(f"data.videos: there is no folder {folder}.")
    return folders


def parts_to_read(test_on: str, lists: dict[str, Path]) -> dict[str, Path]:
    """The lists that `data.test_on` leaves. A list that stands alone is a dataset with no split."""
    require_choice("data.test_on", test_on, ("test", "val"))
    if test_on == "val" and "val" not in lists:
        raise BustleError("data.test_on=val needs a val list, and there is none.")
    kept = {part: file for part, file in lists.items() if (part, test_on) != ("test", "val")}
    return kept if len(kept) > 1 else {"": next(iter(kept.values()))}


@dataclass(frozen=True)
class Listed:
    """What one list gave."""

    file: Path
    part: str
    samples: Sequence[Sample]  # Those on disk.
    missing: Sequence[str]
    unlabelled: int = 0

    @property
    def notes(self) -> list[str]:
        total, notes = len(self.samples) + len(self.missing), []
        if self.missing:
            notes.append(f"{self.file.name}: {len(self.missing):,} of its {total:,} clips are not on disk.")
        if self.unlabelled:
            notes.append(f"{self.file.name}: {self.unlabelled:,} rows have no label, and are left out.")
        return notes


def _once_each(samples: Iterable[Sample]) -> tuple[list[Sample], list[Skipped], list[str]]:
    """Each clip in the most held-out part that lists it, so that no test clip trains or chooses anything."""
    kept: dict[str, Sample] = {}
    disputed: dict[str, Skipped] = {}
    repeats = Counter[tuple[str, str]]()
    for sample in sorted(samples, key=lambda sample: ("test", "val", "train", "").index(sample.split)):
        if (first := kept.setdefault(sample.id, sample)) is sample:
            continue
        if first.label == sample.label:
            repeats[sample.split, first.split] += 1
        else:
            disputed[sample.id] = Skipped(str(sample.path), f"it is listed as '{first.label}' and as '{sample.label}'")
    notes = [
        f"Rows that repeat a clip of their list, which counts once: {count:,}."
        if lost == won
        else f"Clips in both the {lost} and the {won} list, which count only as {won}: {count:,}."
        for (lost, won), count in repeats.items()
    ]
    return [kept[name] for name in sorted(kept.keys() - disputed.keys())], list(disputed.values()), notes


def joined(name: str, lists: Sequence[Listed], classes: Iterable[str], **more: Any) -> Manifest:
    """The lists as one dataset, with those of `classes` that have a clip."""
    samples, skipped, notes = _once_each(sample for own in lists for sample in own.samples)
    if not samples and (lost := next((own for own in lists if own.missing), None)):
        raise BustleError(
            f"{lost.file}: none of its clips is on disk, such as {lost.missing[0]}. Name their folder with data.videos."
        )
    if not samples and not skipped:
        raise BustleError(f"{lists[0].file}: no row has a label. To label such clips, use `bustle predict`.")
    # A part that was never downloaded has its note, and needs no line for each clip.
    missing = [Skipped(path, MISSING) for own in lists if own.samples for path in own.missing]
    present, classes = {sample.label for sample in samples}, list(classes)
    notes = [*(note for own in lists for note in own.notes), *notes]
    if len(present) < len(classes):
        notes.append(f"Only {len(present)} of the {len(classes)} classes have a clip on disk.")
    manifest = Manifest(name, samples, [label for label in classes if label in present], **more)
    return replace(manifest, notes=[*manifest.notes, *notes], skipped=[*skipped, *missing])
