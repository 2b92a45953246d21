"""A clip's length, and a few thumbnails from which scenes and duplicates are found.

It depends on the source alone, not on any model's clip format, so every model gets the same split.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bustle.data.cache.entries import create_entry, entry_path, open_entry
from bustle.support.timeline import LONGEST_STILL

if TYPE_CHECKING:
    from bustle.video import Frame

SIDE = 64
_MOST = 8


@dataclass(frozen=True)
class Length:
    frames: int
    seconds: float
    height: int
    width: int


def thumbnails_entry(source: str) -> Path:
    return entry_path("thumbnails", source, SIDE)


class Thumbnailer:
    """Keeps thumbnails at an even pace, which halves whenever there are too many."""

    def __init__(self, first: "Frame", box_xywh: tuple[float, float, float, float] | None) -> None:
        self._start, self._shape, self._box = first.time, first.shape, box_xywh
        self._thumbnails: list[np.ndarray] = []
        self._gap, self._seconds = 0.25, 0.0
        self._last, self.frames = first.time, 0

    def add(self, frame: "Frame") -> None:
        self.frames += 1
        if (wait := frame.time - self._last) > max(LONGEST_STILL, 2.5 * frame.duration):
            self._start += wait - frame.duration  # A pause is no footage.
        self._last = frame.time
        self._seconds = frame.time - self._start + frame.duration
        if self._seconds - 0.55 * frame.duration >= len(self._thumbnails) * self._gap:
            self._thumbnails.append(frame.rgb((SIDE, SIDE), self._box))
        if len(self._thumbnails) > _MOST:
            self._thumbnails, self._gap = self._thumbnails[::2], 2 * self._gap

    def save(self, source: str) -> None:
        with create_entry(thumbnails_entry(source)) as entry:
            entry.facts = vars(Length(self.frames, self._seconds, *self._shape))
            entry.append(np.stack(self._thumbnails).tobytes())


def length_of(source: str) -> Length:
    with open_entry(thumbnails_entry(source)) as entry:
        return Length(**entry.facts)


def thumbnails_of(source: str) -> np.ndarray:
    """uint8 RGB (n, SIDE, SIDE, 3), with n from 1 to 8."""
    with open_entry(thumbnails_entry(source)) as entry:
        return np.frombuffer(entry[0], np.uint8).reshape(-1, SIDE, SIDE, 3)
