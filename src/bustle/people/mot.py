"""Boxes from a file in the MOTChallenge format: frame (from 1), id, left, top, width, height, confidence."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bustle.errors import BustleError
from bustle.sheets import read_text

if TYPE_CHECKING:
    from bustle.video import Frame


def _read(path: Path) -> np.ndarray:
    """Rows of frame index, x1, y1, x2, y2 and confidence, in frame order."""
    rows: list[tuple[float, ...]] = []
    for line, text in enumerate(read_text(path).splitlines(), 1):
        # Commas are decimal marks where something else separates the fields.
        fields = (text.replace(",", ".") if ";" in text or "\t" in text else text).replace('"', "")
        cells = fields.replace(";", " ").replace(",", " ").split()
        if not cells or (not rows and not cells[0][0].isdigit()):
            continue
        try:
            frame, _, left, top, width, height, confidence = [*map(float, cells[:7]), 1.0][:7]
            if frame < 1 or not np.isfinite([frame, left, top, width, height]).all():
                raise ValueError
        except ValueError as error:
            raise BustleError(f"{path}, line {line}: expected frame (from 1), id, left, top, width, height.") from error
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
