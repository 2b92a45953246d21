"""A 5×5 median filter made only of minima and maxima, so that it runs on whole vectors of pixels."""

from typing import Any

import numpy as np

from bustle.support.compiled import kernel

Five = tuple[float, float, float, float, float]


@kernel
def sort5(a: float, b: float, c: float, d: float, e: float) -> Five:
    a, b = min(a, b), max(a, b)
    d, e = min(d, e), max(d, e)
    c, e = min(c, e), max(c, e)
    c, d = min(c, d), max(c, d)
    a, d = min(a, d), max(a, d)
    a, c = min(a, c), max(a, c)
    b, e = min(b, e), max(b, e)
    b, d = min(b, d), max(b, d)
    b, c = min(b, c), max(b, c)
    return a, b, c, d, e


@kernel
def _median3(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@kernel
def _median5(a: float, b: float, c: float, d: float, e: float) -> float:
    return _median3(max(min(a, b), min(c, d)), min(max(a, b), max(c, d)), e)


@kernel
def median_of_sorted(a: Five, b: Five, c: Five, d: Five, e: Five) -> float:
    """Once a window's columns and then its rows are sorted, the median lies on the three middle antidiagonals."""
    return _median3(max(a[3], b[2], c[1], d[0]), _median5(a[4], b[3], c[2], d[1], e[0]), min(b[4], c[3], d[2], e[1]))


@kernel
def _ranked(bits: Any) -> Any:
    """A float's bits as an integer of the same order, and back. Many CPUs compare integers twice as fast."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@kernel
def _sort_across(row: np.ndarray, x: int) -> Five:
    return sort5(row[x], row[x + 1], row[x + 2], row[x + 3], row[x + 4])


@kernel
def median5x5(image: np.ndarray, scratch: np.ndarray, width: int) -> None:
    """Filter `image[:, :width]` in place, repeating its border. `scratch` holds (H + 4) × (width + 4) values.

    Five neighbouring windows share each sorted column.
    """
    height, pitch = len(image), width + 4
    image, scratch = image.view(np.int32), scratch.view(np.int32)
    for y in range(height + 4):
        source, padded = image[min(max(y - 2, 0), height - 1)], scratch[y * pitch + 2 :]
        for x in range(width):
            padded[x] = _ranked(source[x])
        scratch[y * pitch] = scratch[y * pitch + 1] = padded[0]
        padded[width] = padded[width + 1] = padded[width - 1]

    ranks = np.empty((5, pitch), np.int32)
    r0, r1, r2, r3, r4 = ranks[0], ranks[1], ranks[2], ranks[3], ranks[4]
    for y in range(height):
        s0, s1, s2 = scratch[y * pitch :], scratch[(y + 1) * pitch :], scratch[(y + 2) * pitch :]
        s3, s4 = scratch[(y + 3) * pitch :], scratch[(y + 4) * pitch :]
        for x in range(pitch):
            r0[x], r1[x], r2[x], r3[x], r4[x] = sort5(s0[x], s1[x], s2[x], s3[x], s4[x])
        out = image[y]
        for x in range(width):
            a, b, c = _sort_across(r0, x), _sort_across(r1, x), _sort_across(r2, x)
            d, e = _sort_across(r3, x), _sort_across(r4, x)
            out[x] = _ranked(median_of_sorted(a, b, c, d, e))
