"""3D max pooling that notes each winner in a byte, and gathers its gradient instead of scattering it atomically."""

import math
from typing import Any

import torch
import triton.language as tl
from torch import Tensor
from triton.language import constexpr, tensor

from bustle.acceleration.cuda import windows
from bustle.acceleration.cuda.windows import own_tile, position, reader, readers, source, windowed
from bustle.acceleration.volumes import Window, dense, empty_volume, output_size

_TAPS_AT_ONCE = 9


@windowed
def _forward(
    Y: tensor, WINNER: tensor, X: tensor, rows: tensor, octets: tensor, t_in: tensor, h_in: tensor, w_in: tensor,
    t_out: tensor, h_out: tensor, w_out: tensor, W: constexpr, ROWS: constexpr, COLUMNS: constexpr,
) -> None:  # fmt: skip
    row, column, exists = own_tile(rows, octets, ROWS, COLUMNS)
    at = position(row, t_out, h_out, w_out)
    best = tl.full((ROWS, COLUMNS), -3e38, tl.float32)
    for tap in tl.static_range(W[0] * W[1] * W[2]):
        seen, inside = source(at, tap, (t_in, h_in, w_in), W)
        x = tl.load(X + seen * (octets * 8) + column, exists & inside, -3e38).to(tl.float32)
        # A bfloat16 leaves the low bits of a float32 free. With the tap there, one maximum finds value and winner.
        marked = x.to(tl.int32, bitcast=True)
        marked = (marked if X.dtype.element_ty == tl.bfloat16 else marked & -128) | (127 - tap)
        best = tl.maximum(best, marked.to(tl.float32, bitcast=True), propagate_nan=tl.PropagateNan.ALL)
    bits = best.to(tl.int32, bitcast=True)
    tl.store(Y + row * (octets * 8) + column, (bits & -128).to(tl.float32, bitcast=True), exists)
    tl.store(WINNER + row * (octets * 8) + column, 127 - (bits & 127), exists)


@windowed
def _backward(
    DX: tensor, WINNER: tensor, DY: tensor, rows: tensor, octets: tensor, t_in: tensor, h_in: tensor, w_in: tensor,
    t_out: tensor, h_out: tensor, w_out: tensor, W: constexpr, ROWS: constexpr, COLUMNS: constexpr,
) -> None:  # fmt: skip
    row, column, exists = own_tile(rows, octets, ROWS, COLUMNS)
    at = position(row, t_in, h_in, w_in)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for index in tl.static_range(readers(W)):
        out, inside, tap = reader(at, index, (t_out, h_out, w_out), W)
        winner = tl.load(WINNER + out * (octets * 8) + column, exists & inside)
        dy = tl.load(DY + out * (octets * 8) + column, exists & inside, 0).to(tl.float32)
        total = tl.where(winner == tap, total + dy, total)
    tl.store(DX + row * (octets * 8) + column, total, exists)


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, window: Window) -> Tensor:
        size = output_size(x, window)
        y, winner = empty_volume(x, size), empty_volume(x, size, torch.int8)
        windows.launch(_forward, y, x.shape[2:], size, window, winner, x)
        ctx.save_for_backward(winner)
        ctx.size, ctx.window = x.shape[2:], window
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, None]:
        dx = empty_volume(dy, ctx.size)
        windows.launch(_backward, dx, ctx.size, dy.shape[2:], ctx.window, *ctx.saved_tensors, dense(dy))
        return dx, None


def max_pool(x: Tensor, window: Window) -> Tensor:
    """Exact for bfloat16. Of equal negative values, the last gets the gradient, and not the first as in PyTorch."""
    if math.prod(window[:3]) <= _TAPS_AT_ONCE:
        return _Pool.apply(x, window)
    # Space, then time: 12 taps instead of 27 repay the second pass over memory.
    (kt, kh, kw), (st, sh, sw), (pt, ph, pw) = window[:3], window[3:6], window[6:]
    frames = _Pool.apply(x, (1, kh, kw, 1, sh, sw, 0, ph, pw))
    return _Pool.apply(frames, (kt, 1, 1, st, 1, 1, pt, 0, 0))
