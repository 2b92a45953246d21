"""Max pooling and depthwise convolution. A thread takes whole clips."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba import prange
from torch import Tensor

from bustle.acceleration.cpu.launch import boxed, serial, threaded
from bustle.acceleration.cpu.vectors import floats, if_above, load, maximum, splat, store
from bustle.acceleration.volumes import OCTET, Window, dense, empty_volume, output_size

_POOL, _POOL_BACK, _CONVOLVE, _CONVOLVE_BACK = range(4)


class _Shape(NamedTuple):
    channels: int
    source: tuple[int, ...]
    target: tuple[int, ...]
    window: Window


@serial
def _inside(shape: _Shape, axis: int, out: int) -> tuple[int, int, int]:
    """Where an output's window starts, and the range of its taps that fall inside the input."""
    start = out * shape.window[3 + axis] - shape.window[6 + axis]
    return start, max(-start, 0), min(shape.window[axis], shape.source[axis] - start)


@serial
def _list_taps(shape: _Shape, frame: int, row: int, column: int, places: np.ndarray, taps: np.ndarray) -> int:
    time, down, across, count = _inside(shape, 0, frame), _inside(shape, 1, row), _inside(shape, 2, column), 0
    for t in range(time[1], time[2]):
        for y in range(down[1], down[2]):
            line = ((time[0] + t) * shape.source[1] + down[0] + y) * shape.source[2] + across[0]
            for x in range(across[1], across[2]):
                places[np.uint64(count)] = (line + x) * shape.channels
                taps[np.uint64(count)] = ((t * shape.window[1] + y) * shape.window[2] + x) * shape.channels
                count += 1
    return count


@serial
def _slide_clip(clip: int, kind: int, y: int, x: int, extra: int, d_taps: int, dx: int, shape: _Shape) -> None:
    """`extra` holds the taps, or for pooling which of an output's listed taps won. Backward, `y` is its gradient."""
    (frames, rows, columns), channels = shape.target, shape.channels
    size, start = (
        shape.window[0] * shape.window[1] * shape.window[2],
        clip * shape.source[0] * shape.source[1] * shape.source[2] * channels,
    )
    x, dx, d_taps = x + start, dx + start, d_taps + clip * size * channels
    places, taps = np.empty(size, np.int64), np.empty(size, np.int64)
    for position in range(frames * rows * columns):
        line, column = divmod(position, columns)
        count = _list_taps(shape, line // rows, line % rows, column, places, taps)
        out = (clip * frames * rows * columns + position) * channels
        if kind == _POOL:
            for channel in range(0, channels, OCTET):
                best, winner, number = load(x + places[0] + channel), splat(0), splat(0)
                for tap in range(count):
                    value = load(x + places[tap] + channel)
                    winner, best = if_above(value, best, number, winner), maximum(best, value)
                    number = number + splat(1)
                store(y + out + channel, best)
                store(extra + out + channel, winner)
        elif kind == _POOL_BACK:
            for channel in range(channels):
                floats(dx)[places[np.uint32(floats(extra + out)[channel])] + channel] += floats(y + out)[channel]
        elif kind == _CONVOLVE:
            for channel in range(0, channels, OCTET):
                total = splat(0)
                for tap in range(count):
                    total = total + load(extra + taps[tap] + channel) * load(x + places[tap] + channel)
                store(y + out + channel, total)
        else:
            for tap in range(count):
                seen, own = places[tap], taps[tap]
                for channel in range(0, channels, OCTET):
                    dy, to_input, to_tap = load(y + out + channel), dx + seen + channel, d_taps + own + channel
                    store(to_input, load(to_input) + dy * load(extra + own + channel))
                    store(to_tap, load(to_tap) + dy * load(x + seen + channel))


@threaded
def _slide(parts: int, arguments: Any) -> None:
    box = boxed(arguments)
    for part in prange(parts):
        _slide_clip(np.int64(part), *box[0])


def _start(ctx: Any, x: Tensor, window: Window) -> Tensor:
    ctx.shape = _Shape(x.shape[1], tuple(x.shape[2:]), output_size(x, window), window)
    return empty_volume(x, ctx.shape.target)


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, window: Window) -> Tensor:
        y = _start(ctx, x, window)
        _slide(len(x), _POOL, y, x, winners := torch.empty_like(y), 0, 0, ctx.shape)
        ctx.save_for_backward(winners)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, None]:
        dx = empty_volume(dy, ctx.shape.source).zero_()
        _slide(len(dy), _POOL_BACK, dense(dy), 0, *ctx.saved_tensors, 0, dx, ctx.shape)
        return dx, None


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, taps: Tensor, window: Window) -> Tensor:
        _slide(len(x), _CONVOLVE, y := _start(ctx, x, window), x, taps := taps.contiguous(), 0, 0, ctx.shape)
        ctx.save_for_backward(x, taps)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, Tensor, None]:
        x, taps = ctx.saved_tensors
        dx, d_taps = torch.zeros_like(x), taps.new_zeros((len(x), *taps.shape))
        _slide(len(x), _CONVOLVE_BACK, dense(dy), x, taps, d_taps, dx, ctx.shape)
        return dx, d_taps.sum(0), None


max_pool, depthwise = _Pool.apply, _Depthwise.apply
