"""Resizing, warping and the median filter in CUDA, on flat images, with the CPU kernels' formulas."""

from typing import Any

import numba.cuda
import numpy as np

from bustle.flow._median import Five, median_of_sorted, sort5
from bustle.flow._sampling import BORDER, CUBIC, between, locate

vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 asks for this alias, which NumPy 2.5 dropped.
cuda: Any = numba.cuda  # Its type hints describe the host's stand-ins, and not what a kernel sees.
on_device = cuda.jit(device=True, fastmath=True)


@on_device
def at(index: int) -> Any:
    """An unsigned index spares the test for a negative one, and divides faster."""
    return np.uint32(index)


@on_device
def _row_and_column(pixel: int, width: int) -> tuple[Any, Any]:
    row = np.int32(at(pixel) // at(width))
    return row, np.int32(pixel - row * width)


@on_device
def _clamp(index: int, size: int) -> Any:
    return min(max(np.int32(index), np.int32(0)), np.int32(size - 1))


@on_device
def copy(image: Any, count: int, out: Any) -> None:
    for i in range(cuda.threadIdx.x, count, cuda.blockDim.x):
        out[at(i)] = image[at(i)]
    cuda.syncthreads()


@on_device
def resized_at(image: Any, size: Any, width: int, pixel: int, step_y: float, step_x: float) -> float:
    """A pixel of the image after a bilinear resize to `width` columns."""
    y, x = _row_and_column(pixel, width)
    top, bottom, down = between(y, step_y, size[0])
    left, right, across = between(x, step_x, size[1])
    upper, lower = image[top * size[1] :], image[bottom * size[1] :]
    before = upper[left] + down * (lower[left] - upper[left])
    after = upper[right] + down * (lower[right] - upper[right])
    return before + across * (after - before)


@on_device
def pack_with_gradient(image: Any, height: int, width: int, packed: Any) -> None:
    """Three planes, of values, d/dx and d/dy, each inside a border of zeros."""
    pitch = width + 2 * BORDER
    for i in range(cuda.threadIdx.x, (height + 2 * BORDER) * pitch, cuda.blockDim.x):
        y, x = _row_and_column(i, pitch)
        y, x = y - BORDER, x - BORDER
        value = dx = dy = np.float32(0)
        if 0 <= y < height and 0 <= x < width:
            value = image[y * width + x]
            dx = image[y * width + _clamp(x + 1, width)] - image[y * width + _clamp(x - 1, width)]
            dy = image[_clamp(y + 1, height) * width + x] - image[_clamp(y - 1, height) * width + x]
        packed[0, i], packed[1, i], packed[2, i] = value, np.float32(0.5) * dx, np.float32(0.5) * dy
    cuda.syncthreads()


@on_device
def warped_at(packed: Any, cubic: Any, height: int, width: int, pixel: int, u: float, v: float) -> Any:
    """The packed image's value, d/dx and d/dy at (x + u, y + v). `cubic` holds `CUBIC_TAPS`."""
    y, x = _row_and_column(pixel, width)
    left, across = locate(np.float32(x) + u, width)
    top, down = locate(np.float32(y) + v, height)
    value = dx = dy = np.float32(0)
    for row in range(4):
        start = at((top + row) * (width + 2 * BORDER) + left)
        for column in range(4):
            weight = cubic[at(down // 4 + row)] * cubic[at(across // 4 + column)]
            value += weight * packed[0, start + column]
            dx += weight * packed[1, start + column]
            dy += weight * packed[2, start + column]
    return value, dx, dy


CUBIC_TAPS = np.ascontiguousarray(CUBIC[::4])  # Without the repeats that the CPU's vectors need.


@on_device
def _sorted_row(image: Any, y: int, x: int, height: int, width: int) -> Five:
    row = _clamp(y, height) * width
    return sort5(
        image[at(row + _clamp(x - 2, width))],
        image[at(row + _clamp(x - 1, width))],
        image[at(row + x)],
        image[at(row + _clamp(x + 1, width))],
        image[at(row + _clamp(x + 2, width))],
    )


@on_device
def median_at(image: Any, height: int, width: int, pixel: int) -> float:
    """Of the 5×5 window around a pixel, repeating the image's border."""
    y, x = _row_and_column(pixel, width)
    a, b = _sorted_row(image, y - 2, x, height, width), _sorted_row(image, y - 1, x, height, width)
    c, d = _sorted_row(image, y, x, height, width), _sorted_row(image, y + 1, x, height, width)
    e = _sorted_row(image, y + 2, x, height, width)
    return median_of_sorted(
        sort5(a[0], b[0], c[0], d[0], e[0]),
        sort5(a[1], b[1], c[1], d[1], e[1]),
        sort5(a[2], b[2], c[2], d[2], e[2]),
        sort5(a[3], b[3], c[3], d[3], e[3]),
        sort5(a[4], b[4], c[4], d[4], e[4]),
    )
