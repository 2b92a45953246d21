"""Boxes from a file in the MOTChallenge format: frame (from 1), id, left, top, width, height, confidence."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bustle.support.errors import BustleError
from bustle.support.sheets import number, read_fields, row_name, whole_number

if TYPE_CHECKING:
    from bustle.video import Frame

_LARGEST = 2**24  # float32 holds every whole number up to here.


def _boxes(path: Path) -> Iterator[tuple[float, ...]]:
    for line, cells in read_fields(path, 6):
        try:
            if len(cells) < 6:
                raise ValueError("expected frame, id, left, top, width and height")
            frame, (_, left, top, width, height) = whole_number(cells[0]), map(number, cells[1:6])
            confidence = number(cells[6]) if any(cells[6:7]) else 1
            if frame < 1:
                raise ValueError("frames count from 1")
            if max(map(abs, (frame, left, top, width, height, confidence))) > _LARGEST:
                raise ValueError(f"numbers are limited to {_LARGEST:,}")
        except ValueError as error:
            raise BustleError(f"{row_name(path, line)}: {error}.") from error
        yield frame - 1, left, top, left + width, top + height, 1 if confidence == -1 else confidence


def _read(path: Path) -> np.ndarray:
    """Rows of frame index, x1, y1, x2, y2 and confidence, in frame order."""
    rows = np.fromiter(_boxes(path), (np.float32, 6))
    return rows[np.lexsort(rows.T[::-1])]


class MotFile:
    """With no `path`, each video's boxes lie beside it: `yard.txt` for `yard.mp4`."""

    def __init__(self, path: str | None = None) -> None:
        self._path, self._read = path, lru_cache(64)(_read)

    def files(self, video: Path) -> list[Path]:
        path = Path(self._path).expanduser() if self._path else video.with_suffix(".txt")
        if not path.is_file():
            raise BustleError(
                f"{video} has no boxes: {path} is missing. To find them in the video, pass detector=yolo."
            )
        return [path]

    def __call__(self, frame: "Frame", video: Path) -> np.ndarray:
        rows = self._read(*self.files(video))
        # np.searchsorted would copy the whole column for each frame.
        first, end = (bisect_left(rows[:, 0], index) for index in (frame.index, frame.index + 1))
        return rows[first:end, 1:]
