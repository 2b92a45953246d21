"""Sliding windows over a channels-last volume: the index arithmetic that pooling and depthwise kernels share.

Each `Window` is compiled apart.
"""

import math
from typing import Any

import triton
import triton.language as tl
from torch import Tensor
from triton.language import constexpr, tensor

from bustle.acceleration.volumes import OCTET, Window

TILE_VALUES = 2048
windowed = triton.jit(do_not_specialize=["rows", "octets", "t_in", "h_in", "w_in", "t_out", "h_out", "w_out"])


def tile(channels: int, values: int) -> tuple[int, int]:
    """Rows and columns. There are only two widths, since each is compiled apart."""
    columns = 32 if triton.cdiv(channels, 32) % 2 and channels < 128 else 64
    return values // columns, columns


def launch(kernel: Any, written: Tensor, x_size: Any, y_size: Any, window: Window, *tensors: Tensor) -> None:
    """With a program for each tile of `written`, which is the kernel's first argument."""
    channels = written.shape[1]
    rows, (tall, wide) = written.numel() // channels, tile(channels, TILE_VALUES)
    programs = math.ceil(rows / tall) * math.ceil(channels / wide)
    kernel[(programs,)](written, *tensors, rows, channels // OCTET, *x_size, *y_size, window, tall, wide)


@triton.jit
def own_tile(rows: tensor, octets: tensor, ROWS: constexpr, COLUMNS: constexpr) -> Any:
    across = tl.cdiv(octets * 8, COLUMNS)
    row = tl.program_id(0) // across * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.program_id(0) % across * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    return row, column, (row < rows) & (column < octets * 8)


@triton.jit
def position(row: tensor, length: tensor, height: tensor, width: tensor) -> Any:
    """Clip, frame, y and x."""
    line = row // width
    frame = line // height
    clip = frame // length
    return clip, frame - clip * length, line - frame * height, row - line * width


@triton.jit
def _row_at(clip: tensor, t: tensor, y: tensor, x: tensor, size: tensor) -> Any:
    inside = (t >= 0) & (t < size[0]) & (y >= 0) & (y < size[1]) & (x >= 0) & (x < size[2])
    return ((clip * size[0] + t) * size[1] + y) * size[2] + x, inside


@triton.jit
def source(at: tensor, tap: tensor, size: tensor, W: constexpr) -> Any:
    """The input row that the output `at` sees through a tap, and whether it exists."""
    t = at[1] * W[3] - W[6] + tap // (W[1] * W[2])
    return _row_at(at[0], t, at[2] * W[4] - W[7] + tap // W[2] % W[1], at[3] * W[5] - W[8] + tap % W[2], size)


@triton.jit
def _reader_on_axis(at: tensor, back: tensor, size: constexpr, stride: constexpr, padding: constexpr) -> Any:
    if stride == 1:
        out, tap = at + padding - back, back
    else:
        tap = (at + padding) % stride + back * stride
        out = tl.where(tap < size, (at + padding) // stride - back, -1)
    return out, tap


@triton.jit
def reader(at: tensor, index: constexpr, size: tensor, W: constexpr) -> Any:
    """One of the `readers(W)` output rows that may see the input `at`, whether it does, and through which tap."""
    down: constexpr = (W[1] + W[4] - 1) // W[4]
    across: constexpr = (W[2] + W[5] - 1) // W[5]
    t, tap_t = _reader_on_axis(at[1], index // (down * across), W[0], W[3], W[6])
    y, tap_y = _reader_on_axis(at[2], index // across % down, W[1], W[4], W[7])
    x, tap_x = _reader_on_axis(at[3], index % across, W[2], W[5], W[8])
    row, inside = _row_at(at[0], t, y, x, size)
    return row, inside, (tap_t * W[1] + tap_y) * W[2] + tap_x


@triton.constexpr_function
def readers(window: tuple) -> int:
    return math.prod([math.ceil(window[axis] / window[3 + axis]) for axis in range(3)])
