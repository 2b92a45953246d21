"""What a dataset holds. Adapters make manifests; splitting, caching and training know nothing else."""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from bustle.support.errors import BustleError
from bustle.support.files import natural_order

NORMAL, ABNORMAL = "normal", "abnormal"


@dataclass(frozen=True)
class Incident:
    start: float  # Seconds into the recording; `end` is not included.
    end: float
    label: str = ABNORMAL


class Masks(Protocol):
    """Where the abnormal things are in a recording."""

    @property
    def path(self) -> Path: ...

    def at(self, index: int, shape: tuple[int, int]) -> np.ndarray:
        """bool (H, W) for one frame, whose shape is given."""


@dataclass(frozen=True, slots=True)
class Sample:
    id: str  # Unique, and the same wherever the dataset is moved.
    path: Path  # A video file, or a folder of numbered images.
    label: str
    scene: str = ""  # What must not lie on both sides of a split. Empty if the dataset does not say.
    split: str = ""  # "train", "val" or "test", if the dataset comes with a split.
    start: int = 0  # Frames in decode order; `end` is not included.
    end: int | None = None
    box_xywh: tuple[float, float, float, float] | None = None  # In fractions of the frame.
    incidents: tuple[Incident, ...] = ()  # In a recording. All its other time is normal.
    masks: Masks | None = None


@dataclass(frozen=True)
class Skipped:
    path: str
    cause: str


@dataclass(frozen=True, slots=True)
class SheetRow:
    line: int
    path: str  # As written.
    label: str
    span: tuple[float, float] | None = None  # In seconds.


@dataclass(frozen=True)
class SheetReading:
    """How a user's sheet was understood, for `bustle check` to show."""

    path: Path
    columns: Sequence[tuple[str, str]]  # Each header, and what it was read as. Empty if it was not used.
    rows: Sequence[SheetRow]


@dataclass(frozen=True)
class Manifest:
    name: str
    samples: Sequence[Sample]
    classes: Sequence[str]
    synthetic: bool = False
    whole: bool = False  # All of a public dataset, so that results compare with published ones.
    notes: Sequence[str] = ()  # Shown with every result: credits, and what is special about the data.
    skipped: Sequence[Skipped] = ()
    crops: bool = False  # Each sample shows one group, not a whole scene.
    stills: bool = False
    recordings: bool = False  # Each sample is a stretch of footage with its incidents, not a clip of one class.
    watched: Sequence[Sample] = ()  # The recordings that the samples were cut from, each with its part.
    cameras: Sequence[str] = ()
    paper_min_frames: int = 0  # Shorter clips are left out under `protocol=paper`, and only there.
    normal_labels: Sequence[str] = ()  # Those of an incident sheet's labels that mark no incident.
    sheet: SheetReading | None = None


class Adapter(Protocol):
    """Turns one layout on disk into a manifest."""

    def recognises(self, path: Path) -> bool: ...

    def read(self, path: Path) -> Manifest: ...


def recording(name: str, path: Path, incidents: Sequence[Incident] = (), **more: Any) -> Sample:
    """A sample of a manifest of recordings. It is its own scene, unless it is given another."""
    ordered = tuple(sorted(incidents, key=lambda incident: incident.start))
    return replace(Sample(name, path, ABNORMAL if incidents else NORMAL, name, incidents=ordered), **more)


def of_recordings(name: str, samples: Sequence[Sample], **more: Any) -> Manifest:
    labels = sorted({incident.label for sample in samples for incident in sample.incidents}, key=natural_order)
    return Manifest(name, samples, [NORMAL, *(labels or [ABNORMAL])], recordings=True, **more)


def gist(name: str) -> str:
    """Equal for names that differ only in how they were typed: case, width, accents, spaces or a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".") or name


def spellings(names: Iterable[str]) -> dict[str, str]:
    """For each name, the commonest spelling of its gist; in composed letters, which macOS takes apart."""
    counts = Counter(names)
    # Of spellings that are equally common, the first one in plain letters and with no full stop.
    ranked = sorted(counts, key=lambda name: (-counts[name], gist(name) != name.casefold()))
    commonest = {gist(name): name for name in reversed(ranked)}
    return {name: unicodedata.normalize("NFC", commonest[gist(name)]) for name in counts}


def with_one_spelling(samples: Sequence[Sample]) -> list[Sample]:
    labels, scenes = spellings(s.label for s in samples), spellings(s.scene for s in samples)
    return [replace(s, label=labels[s.label], scene=scenes[s.scene]) for s in samples]


def labels_of(samples: Sequence[Sample]) -> list[str]:
    return sorted({sample.label for sample in samples}, key=natural_order)


def require_utf8_names(name: str) -> None:
    """Refuse a file's name that is not ASCII, where the locale is."""
    if not name.isascii() and sys.getfilesystemencoding() == "ascii":
        raise BustleError(f"{name!r}: the locale is ASCII, and this name is not. Set PYTHONUTF8=1.")


def require_samples(manifest: Manifest, path: Path | None) -> None:
    if not manifest.samples:
        raise BustleError(f"{path}: found no clips laid out as {manifest.name}.")
    for name in (str(entry.path) for entries in (manifest.samples, manifest.skipped) for entry in entries):
        if re.search("[\udc80-\udcff]", name):
            require_utf8_names(name)
            raise BustleError(f"{name!r}: this name is not UTF-8. Rename it, or unpack its archive with its code page.")
    if repeated := [name for name, count in Counter(s.id for s in manifest.samples).items() if count > 1]:
        raise BustleError(f"{path}: two clips have the id '{repeated[0]}'.")
