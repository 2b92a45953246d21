"""What a dataset holds. Adapters make manifests; splitting, caching and training know nothing else."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from bustle.errors import BustleError
from bustle.files import natural_order


@dataclass(frozen=True)
class Sample:
    id: str  # Unique, and the same wherever the dataset is moved.
    path: Path  # A video file, or a folder of numbered images.
    label: str
    scene: str = ""  # What must not lie on both sides of a split. Empty if the dataset does not say.
    split: str = ""  # "train", "val" or "test", if the dataset comes with a split.
    start: int = 0  # Frames in decode order; `end` is not included.
    end: int | None = None
    box_xywh: tuple[float, float, float, float] | None = None  # In fractions of the frame.


@dataclass(frozen=True)
class Skipped:
    path: str
    cause: str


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
    paper_min_frames: int = 0  # Shorter clips are left out under `protocol=paper`, and only there.


class Adapter(Protocol):
    """Turns one layout on disk into a manifest."""

    def recognises(self, path: Path) -> bool: ...

    def read(self, path: Path) -> Manifest: ...


def with_one_spelling(samples: Sequence[Sample]) -> list[Sample]:
    """Give labels, and scenes, that differ only in letter case their commonest spelling."""

    def spellings(names: list[str]) -> dict[str, str]:
        return {name.casefold(): name for name, _ in reversed(Counter(names).most_common())}

    labels, scenes = spellings([s.label for s in samples]), spellings([s.scene for s in samples])
    return [replace(s, label=labels[s.label.casefold()], scene=scenes[s.scene.casefold()]) for s in samples]


def labels_of(samples: Sequence[Sample]) -> list[str]:
    return sorted({sample.label for sample in samples}, key=natural_order)


def require_samples(manifest: Manifest, path: Path | None) -> None:
    if not manifest.samples:
        raise BustleError(f"{path}: found no clips laid out as {manifest.name}.")
    if repeated := [name for name, count in Counter(s.id for s in manifest.samples).items() if count > 1]:
        raise BustleError(f"{path}: two clips have the id '{repeated[0]}'.")
