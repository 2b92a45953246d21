"""Pictures between two frames, made by moving each pixel part of the way along its flow (Baker et al., 2011)."""

import math
from typing import Any

import numpy as np

from bustle.flow import LucasKanadeSettings, lucas_kanade
from bustle.support.compiled import kernel

_FLOW = LucasKanadeSettings(reach=5)
_HIDDEN = 30.0  # Grey levels. A pixel that differs more from where its flow leads is hidden in the other frame.
_IN_FRONT = 3.0  # Where two pixels meet, the faster is taken to be in front: grey levels forgiven for each pixel moved.


@kernel
def _taps(at: float, size: int) -> tuple[tuple[int, ...], tuple[float, ...]]:
    """The four pixels around a position, and their bicubic weights. Bilinear blur would read as a change of look."""
    at = min(max(at, 0.0), size - 1.0)
    pixel = int(at)
    near, far = at - pixel, pixel + 1 - at
    outer = -0.75 * near * far
    second = (1.25 * near - 2.25) * near * near + 1
    pixels = max(pixel - 1, 0), pixel, min(pixel + 1, size - 1), min(pixel + 2, size - 1)
    return pixels, (outer * far, second, 1 - outer - second, outer * near)


@kernel
def _at(image: np.ndarray, rows: Any, columns: Any, channel: int) -> float:
    (a, b, c, d), (first, second, third, fourth), total = columns[0], columns[1], 0.0
    for tap in range(4):
        y = rows[0][tap]
        left = first * image[y, a, channel] + second * image[y, b, channel]
        total += rows[1][tap] * (left + third * image[y, c, channel] + fourth * image[y, d, channel])
    return total


@kernel
def _paths(greys: np.ndarray, flows: np.ndarray, share: float) -> np.ndarray:
    """For each pixel of the picture between: the flow of what passes through it, and the later frame's weight."""
    height, width = greys.shape[1:]
    paths, best = np.zeros((height, width, 3), np.float32), np.full((height, width), np.inf)
    paths[:, :, :2], paths[:, :, 2] = (1 - share) * flows[0] - share * flows[1], share
    for side in range(2):
        part, sign = (1 - share, -1) if side else (share, 1)
        for y in range(height):
            for x in range(width):
                u, v = flows[side, y, x, 0], flows[side, y, x, 1]
                other = greys[1 - side, min(max(round(y + v), 0), height - 1), min(max(round(x + u), 0), width - 1)]
                error = abs(np.float32(greys[side, y, x]) - np.float32(other))
                cost = error - _IN_FRONT * min(math.sqrt(u * u + v * v), 8.0)
                row, column = round(y + part * v), round(x + part * u)
                if 0 <= row < height and 0 <= column < width and cost < best[row, column]:
                    best[row, column] = cost
                    paths[row, column, 0], paths[row, column, 1] = sign * u, sign * v
                    paths[row, column, 2] = side if error > _HIDDEN else share
    return paths


@kernel
def _blend(earlier: np.ndarray, later: np.ndarray, paths: np.ndarray, share: float) -> np.ndarray:
    (height, width, channels), out = earlier.shape, np.empty_like(earlier)
    down, across = height / paths.shape[0], width / paths.shape[1]
    for y in range(height):
        for x in range(width):
            path = paths[int((y + 0.5) / down), int((x + 0.5) / across)]
            u, v, weight = path[0] * across, path[1] * down, path[2]
            from_y, from_x = _taps(y - share * v, height), _taps(x - share * u, width)
            to_y, to_x = _taps(y + (1 - share) * v, height), _taps(x + (1 - share) * u, width)
            for channel in range(channels):
                before, after = _at(earlier, from_y, from_x, channel), _at(later, to_y, to_x, channel)
                out[y, x, channel] = min(max(before + weight * (after - before) + 0.5, 0.0), 255.0)
    return out


class Interpolator:
    """The motion between two uint8 grey frames (H, W), measured once for any number of pictures between them."""

    def __init__(self, earlier: np.ndarray, later: np.ndarray) -> None:
        there_and_back = np.stack([earlier, later, earlier])
        self._greys, self._flows = there_and_back[:2], lucas_kanade(there_and_back, _FLOW, threads=1)

    def between(self, earlier: np.ndarray, later: np.ndarray, share: float) -> np.ndarray:
        """The picture at `share` of the way, from the same two frames in grey or colour, at any size."""
        paths = _paths(self._greys, self._flows, share)
        return _blend(np.atleast_3d(earlier), np.atleast_3d(later), paths, share).reshape(earlier.shape)
