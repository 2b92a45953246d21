"""Boxes from a file in the MOTChallenge format: frame (from 1), id, left, top, width, height, confidence."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bustle.errors import BustleError
from bustle.sheets import number, read_fields, row_name

if TYPE_CHECKING:
    from bustle.video import Frame


def _read(path: Path) -> np.ndarray:
    """Rows of frame index, x1, y1, x2, y2 and confidence, in frame order."""
    rows: list[tuple[float, ...]] = []
    for line, cells in read_fields(path, 6):
        try:
            if len(cells) < 6:
                raise ValueError("expected frame, id, left, top, width and height")
            frame, _, left, top, width, height = map(number, cells[:6])
            confidence = number(cells[6]) if any(cells[6:7]) else 1
            if frame < 1:
                raise ValueError("frames count from 1")
        except ValueError as error:
            raise BustleError(f"{row_name(path, line)}: {error}.") from error
        rows.append((frame - 1, left, top, left + width, top + height, 1 if confidence == -1 else confidence))
    return np.array(sorted(rows), np.float32).reshape(-1, 6)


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
        return rows[slice(*np.searchsorted(rows[:, 0], [frame.index, frame.index + 1])), 1:]
