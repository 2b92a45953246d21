"""The four passes over memory behind any layer of the form activation(x × scale + shift).

Rows are divided into groups, each with a scale and shift for every channel, which may depend on the group's sums.
Batch norm has one group. Squeeze-and-excitation has one for each clip.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import constexpr, tensor

from bustle.acceleration.cuda.windows import tile
from bustle.acceleration.volumes import OCTET, as_rows, empty_volume

_PROGRAMS, _TILE_VALUES, _WARPS = 768, 4096, 8
_kernel = triton.jit(do_not_specialize=["rows", "octets", "dy_octets"])


@triton.jit
def _columns(octets: tensor, COLUMNS: constexpr) -> Any:
    """This program's channels, which of them exist, and where their group's coefficients are."""
    column = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    return column, column < octets * 8, tl.program_id(2) * octets * 8 + column


@triton.jit
def _rows(start: tensor, rows: tensor, ROWS: constexpr) -> Any:
    row = start + tl.arange(0, ROWS)[:, None]
    return (tl.program_id(2) * rows + row).to(tl.int64), row < rows


@triton.jit
def _store_sums(SUMS: tensor, first: tensor, second: tensor, octets: tensor, column: tensor, exists: tensor) -> None:
    place = SUMS + (tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)) * 2 * octets * 8 + column
    tl.store(place, tl.sum(first, 0, keep_dims=True), exists)
    tl.store(place + octets * 8, tl.sum(second, 0, keep_dims=True), exists)


@triton.jit
def _before_activation(dy: tensor, z: tensor, ACTIVATION: constexpr) -> Any:
    if ACTIVATION == "relu":
        dy = tl.where(z > 0, dy, 0.0)
    elif ACTIVATION == "silu":
        gate = tl.sigmoid(z)
        dy = dy * gate * (1 + z * (1 - gate))
    return dy


@_kernel
def _sums(X: tensor, SUMS: tensor, rows: tensor, octets: tensor, ROWS: constexpr, COLUMNS: constexpr) -> None:
    column, exists, _ = _columns(octets, COLUMNS)
    total, squares = tl.zeros((ROWS, COLUMNS), tl.float32), tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(tl.program_id(1) * ROWS, rows, tl.num_programs(1) * ROWS):
        row, inside = _rows(start, rows, ROWS)
        x = tl.load(X + row * (octets * 8) + column, inside & exists, 0).to(tl.float32)
        total += x
        squares += x * x
    _store_sums(SUMS, total, squares, octets, column, exists)


@_kernel
def _apply(
    X: tensor, SCALE: tensor, SHIFT: tensor, Y: tensor, rows: tensor, octets: tensor,
    ROWS: constexpr, COLUMNS: constexpr, ACTIVATION: constexpr,
) -> None:  # fmt: skip
    column, exists, own = _columns(octets, COLUMNS)
    scale, shift = tl.load(SCALE + own, exists), tl.load(SHIFT + own, exists)
    for start in range(tl.program_id(1) * ROWS, rows, tl.num_programs(1) * ROWS):
        row, inside = _rows(start, rows, ROWS)
        z = tl.load(X + row * (octets * 8) + column, inside & exists).to(tl.float32) * scale + shift
        if ACTIVATION == "relu":
            z = tl.where(z < 0, 0.0, z)  # Keeps a NaN, so that a run that diverges is noticed.
        elif ACTIVATION == "silu":
            z = z * tl.sigmoid(z)
        tl.store(Y + row * (octets * 8) + column, z, inside & exists)


@_kernel
def _gradient_sums(
    X: tensor, DY: tensor, SCALE: tensor, SHIFT: tensor, SUMS: tensor, dy_octets: tensor, rows: tensor, octets: tensor,
    ROWS: constexpr, COLUMNS: constexpr, ACTIVATION: constexpr,
) -> None:  # fmt: skip
    column, exists, own = _columns(octets, COLUMNS)
    scale, shift = tl.load(SCALE + own, exists), tl.load(SHIFT + own, exists)
    d_shift, d_scale = tl.zeros((ROWS, COLUMNS), tl.float32), tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(tl.program_id(1) * ROWS, rows, tl.num_programs(1) * ROWS):
        row, inside = _rows(start, rows, ROWS)
        x = tl.load(X + row * (octets * 8) + column, inside & exists, 0).to(tl.float32)
        dy = tl.load(DY + row * (dy_octets * 8) + column, inside & exists, 0).to(tl.float32)
        dz = _before_activation(dy, x * scale + shift, ACTIVATION)
        d_shift += dz
        d_scale += dz * x
    _store_sums(SUMS, d_shift, d_scale, octets, column, exists)


@_kernel
def _input_gradient(
    X: tensor, DY: tensor, SCALE: tensor, SHIFT: tensor, SLOPE: tensor, OFFSET: tensor, DX: tensor,
    dy_octets: tensor, rows: tensor, octets: tensor, ROWS: constexpr, COLUMNS: constexpr, ACTIVATION: constexpr,
) -> None:  # fmt: skip
    column, exists, own = _columns(octets, COLUMNS)
    scale, shift = tl.load(SCALE + own, exists), tl.load(SHIFT + own, exists)
    slope, offset = tl.load(SLOPE + own, exists), tl.load(OFFSET + own, exists)
    for start in range(tl.program_id(1) * ROWS, rows, tl.num_programs(1) * ROWS):
        row, inside = _rows(start, rows, ROWS)
        x = tl.load(X + row * (octets * 8) + column, inside & exists).to(tl.float32)
        dy = tl.load(DY + row * (dy_octets * 8) + column, inside & exists).to(tl.float32)
        dx = _before_activation(dy, x * scale + shift, ACTIVATION) * scale + x * slope + offset
        tl.store(DX + row * (octets * 8) + column, dx, inside & exists)


class Passes:
    """Over a dense channels-last `x`. Coefficients are float32 (groups, C).

    Sums come in parts, as (groups, parts, 2, C), to be added in a fixed order: atomic additions would not repeat.
    """

    def __init__(self, x: Tensor, groups: int, activation: str) -> None:
        self._x, self._activation, channels = x, activation, x.shape[1]
        self.rows = x.numel() // channels // groups
        tall, wide = tile(channels, _TILE_VALUES)
        across = triton.cdiv(channels, wide)
        self._grid = across, max(min(triton.cdiv(self.rows, 2 * tall), _PROGRAMS // (across * groups)), 1), groups
        self._shape = self.rows, channels // OCTET, tall, wide

    def _parts(self) -> Tensor:
        return self._x.new_empty((self._grid[2], self._grid[1], 2, self._x.shape[1]), dtype=torch.float32)

    def _launch(self, kernel: Any, *arguments: Any) -> None:
        kernel[self._grid](self._x, *arguments, *self._shape, self._activation, num_warps=_WARPS)

    def sums(self) -> Tensor:
        """Of x, and of its square."""
        _sums[self._grid](self._x, parts := self._parts(), *self._shape, num_warps=_WARPS)
        return parts

    def means(self) -> Tensor:
        return self.sums()[:, :, 0].sum(1) / self.rows

    def apply(self, scale: Tensor, shift: Tensor) -> Tensor:
        self._launch(_apply, scale, shift, y := empty_volume(self._x, self._x.shape[2:]))
        return y

    def gradient_sums(self, dy: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        """The gradients of the shift and of the scale."""
        dy = as_rows(dy)
        self._launch(_gradient_sums, dy, scale, shift, parts := self._parts(), dy.stride(0) // OCTET)
        return parts

    def input_gradient(self, dy: Tensor, scale: Tensor, shift: Tensor, slope: Tensor, offset: Tensor) -> Tensor:
        """What reaches x through the sums is x × `slope` + `offset`."""
        dy, dx = as_rows(dy), empty_volume(self._x, self._x.shape[2:])
        self._launch(_input_gradient, dy, scale, shift, slope, offset, dx, dy.stride(0) // OCTET)
        return dx
