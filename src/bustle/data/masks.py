"""The forms in which datasets say where the abnormal things are."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from bustle.support.errors import BustleError
from bustle.support.files import images_in
from bustle.support.formats import reading

_FORMATS = ("BMP", "JPEG", "PNG", "PPM", "TIFF", "WEBP")  # Pillow hands some others to outside programs.


def number_in(path: Path) -> int:
    """The last number in a file's name."""
    if not (digits := re.findall(r"[0-9]+", path.stem)):
        raise BustleError(f"{path}: expected a frame number in this name.")
    return int(digits[-1])


@dataclass(frozen=True)
class ImageMasks:
    """A folder with a numbered picture for each frame. A frame without one has nothing abnormal."""

    path: Path
    numbers: tuple[int, ...] = field(repr=False)  # What each frame is called.

    @cached_property
    def _files(self) -> dict[int, Path]:
        return {number_in(file): file for file in images_in(self.path)}

    def at(self, index: int, shape: tuple[int, int]) -> np.ndarray:
        if (file := self._files.get(self.numbers[index])) is None:
            return np.zeros(shape, bool)
        with reading(file, OSError, Image.DecompressionBombError), Image.open(file, formats=_FORMATS) as picture:
            return np.asarray(picture.convert("L").resize(shape[::-1], Image.Resampling.NEAREST)) > 0


@dataclass(frozen=True)
class BoxMasks:
    path: Path
    boxes_xywh: dict[int, list[tuple[int, ...]]] = field(repr=False, compare=False)  # In pixels, by frame.

    def at(self, index: int, shape: tuple[int, int]) -> np.ndarray:
        mask = np.zeros(shape, bool)
        for x, y, w, h in self.boxes_xywh.get(index, []):
            mask[max(y, 0) : max(y + h, 0), max(x, 0) : max(x + w, 0)] = True
        return mask
