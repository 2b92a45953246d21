"""Middlebury's frame pairs with true flow."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from bustle import video


def grey_of(frames: np.ndarray) -> np.ndarray:
    return np.rint(frames @ np.array([0.299, 0.587, 0.114])).astype(np.uint8)


def middlebury_pairs(folders: Sequence[Path]) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Name, grey frames (2, H, W), and true flow (H, W, 2) that is NaN where it is unknown."""
    for file in sorted(file for folder in folders for file in folder.rglob("flow10.flo")):
        width, height = np.fromfile(file, "<i4", 2, offset=4)
        truth = np.fromfile(file, "<f4", offset=12).reshape(height, width, 2)
        yield file.parent.name, grey_of(video.read(file.parent)[:2]), np.where(np.abs(truth) < 1e9, truth, np.nan)
