"""Depthwise 3D convolution on channels-last volumes."""

import math
from typing import Any

import torch
import triton.language as tl
from torch import Tensor
from triton.language import constexpr, tensor

from bustle.acceleration.cuda import windows
from bustle.acceleration.cuda.windows import own_tile, position, reader, readers, source, tile, windowed
from bustle.acceleration.volumes import OCTET, Window, dense, empty_volume, output_size

_PROGRAMS, _TAPS_A_PROGRAM = 1056, 9


@windowed
def _forward(
    Y: tensor, X: tensor, TAPS: tensor, rows: tensor, octets: tensor, t_in: tensor, h_in: tensor, w_in: tensor,
    t_out: tensor, h_out: tensor, w_out: tensor, W: constexpr, ROWS: constexpr, COLUMNS: constexpr,
) -> None:  # fmt: skip
    row, column, exists = own_tile(rows, octets, ROWS, COLUMNS)
    at = position(row, t_out, h_out, w_out)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for tap in tl.static_range(W[0] * W[1] * W[2]):
        seen, inside = source(at, tap, (t_in, h_in, w_in), W)
        x = tl.load(X + seen * (octets * 8) + column, exists & inside, 0)
        total += x.to(tl.float32) * tl.load(TAPS + tap * (octets * 8) + column, column < octets * 8).to(tl.float32)
    tl.store(Y + row * (octets * 8) + column, total, exists)


@windowed
def _input_gradient(
    DX: tensor, DY: tensor, TAPS: tensor, rows: tensor, octets: tensor, t_in: tensor, h_in: tensor, w_in: tensor,
    t_out: tensor, h_out: tensor, w_out: tensor, W: constexpr, ROWS: constexpr, COLUMNS: constexpr,
) -> None:  # fmt: skip
    row, column, exists = own_tile(rows, octets, ROWS, COLUMNS)
    at = position(row, t_in, h_in, w_in)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for index in tl.static_range(readers(W)):
        out, inside, tap = reader(at, index, (t_out, h_out, w_out), W)
        dy = tl.load(DY + out * (octets * 8) + column, exists & inside, 0)
        weight = tl.load(TAPS + tap * (octets * 8) + column, (column < octets * 8) & (tap < W[0] * W[1] * W[2]), 0)
        total += dy.to(tl.float32) * weight.to(tl.float32)
    tl.store(DX + row * (octets * 8) + column, total, exists)


@windowed
def _weight_gradient(
    PARTS: tensor, X: tensor, DY: tensor, rows: tensor, octets: tensor, t_in: tensor, h_in: tensor, w_in: tensor,
    t_out: tensor, h_out: tensor, w_out: tensor, W: constexpr, ROWS: constexpr, COLUMNS: constexpr, TAPS: constexpr,
) -> None:  # fmt: skip
    """A program sums a few taps over a run of rows. The sums of all taps would not fit in its registers."""
    first_tap, column = tl.program_id(0) * TAPS, tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    run = tl.cdiv(rows, tl.num_programs(2) * ROWS) * ROWS
    sums = ()
    for _ in tl.static_range(TAPS):
        sums += (tl.zeros((ROWS, COLUMNS), tl.float32),)  # type: ignore[assignment]
    for start in range(tl.program_id(2) * run, tl.minimum((tl.program_id(2) + 1) * run, rows), ROWS):
        row = start + tl.arange(0, ROWS)[:, None]
        at, exists = position(row, t_out, h_out, w_out), (row < rows) & (column < octets * 8)
        dy = tl.load(DY + row * (octets * 8) + column, exists, 0).to(tl.float32)
        added = ()
        for tap in tl.static_range(TAPS):
            seen, inside = source(at, first_tap + tap, (t_in, h_in, w_in), W)
            x = tl.load(X + seen * (octets * 8) + column, exists & inside, 0).to(tl.float32)
            added += (sums[tap] + dy * x,)  # type: ignore[assignment]
        sums = added
    for tap in tl.static_range(TAPS):
        place = PARTS + (tl.program_id(2) * W[0] * W[1] * W[2] + first_tap + tap) * (octets * 8) + column
        tl.store(place, tl.sum(sums[tap], 0, keep_dims=True), column < octets * 8)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, taps: Tensor, window: Window) -> Tensor:
        y, taps = empty_volume(x, output_size(x, window)), taps.contiguous()
        windows.launch(_forward, y, x.shape[2:], y.shape[2:], window, x, taps)
        ctx.save_for_backward(x, taps)
        ctx.window = window
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, Tensor, None]:
        (x, taps), dy = ctx.saved_tensors, dense(dy)
        windows.launch(_input_gradient, dx := torch.empty_like(x), x.shape[2:], dy.shape[2:], ctx.window, dy, taps)
        count, channels = taps.shape
        together = max(few for few in range(1, _TAPS_A_PROGRAM + 1) if count % few == 0)
        rows, (tall, wide) = dy.numel() // channels, tile(channels, 1024)
        grid = count // together, math.ceil(channels / wide)
        parts = taps.new_empty((min(math.ceil(_PROGRAMS / math.prod(grid)), math.ceil(rows / tall)), count, channels))
        _weight_gradient[(*grid, len(parts))](
            parts, x, dy, rows, channels // OCTET, *x.shape[2:], *dy.shape[2:], ctx.window, tall, wide, together
        )
        return dx, parts.sum(0), None


depthwise = _Convolve.apply
