"""3D convolution in Winograd's form, with both gradients. A thread takes whole clips, a block of tiles at a time."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import prange
from torch import Tensor

from bustle.acceleration.cpu.launch import boxed, serial, share, threaded
from bustle.acceleration.cpu.matrices import multiply
from bustle.acceleration.cpu.transforms import Side, transform
from bustle.acceleration.cpu.vectors import floats
from bustle.acceleration.cpu.winograd import Axis, Reach, tiling
from bustle.acceleration.volumes import dense, empty_volume

_SKEW = 16  # Keeps rows whose length is a power of two from falling on the same cache sets.
_CACHED_FLOATS, _MOST_TILES = 64_000, 128


class _Work(NamedTuple):
    source: Side
    target: Side
    clips: int
    parts: int
    strips: int  # Of one clip.
    block: int  # Strips that are transformed before they are multiplied.
    points: int
    phases: int
    room: int  # Each part's, for the input's points, then the output's, then scratch.


@serial
def _strips(side: Side, volume: int, start: int, stop: int, points: int, scratch: int, back: bool, add: bool) -> None:
    for strip in range(start, stop):
        own = points + (strip - start) * side.across.tiles * side.channels
        transform(side, volume, strip, own, scratch, back, add)


@serial
def _part(part: int, y: int, x: int, dx: int, filters: int, d_filters: int, live: int, space: int, work: _Work) -> None:
    """Forward; or, given `d_filters`, backward, with the output's gradient in `y` and the filters transposed."""
    source, target, count = work.source, work.target, work.points * work.phases
    inputs, outputs, size = source.channels, target.channels, source.channels * target.channels
    x_points = space + part * work.room
    y_points = x_points + count * source.plane
    scratch = y_points + work.points * target.plane
    first, last = share(work.clips, part, work.parts)
    for start in range(first * work.strips, last * work.strips, work.block):
        stop = min(start + work.block, last * work.strips)
        tiles = (stop - start) * source.across.tiles
        _strips(source, x, start, stop, x_points, scratch, False, False)
        if d_filters:
            _strips(target, y, start, stop, y_points, scratch, False, False)
        for index in range(count):
            point, phase = divmod(index, work.phases)
            v, m = x_points + (phase * work.points + point) * source.plane, y_points + point * target.plane
            u, used = filters + index * size, np.int64(floats(live)[index])  # A short phase has points that are zero.
            if not d_filters:
                multiply((m, outputs), (v, inputs, 1), (u, outputs), tiles, used * inputs, outputs, phase > 0)
                continue
            sums = d_filters + (part * count + index) * size, outputs
            multiply(sums, (v, 1, inputs), (m, outputs), inputs, used * tiles, outputs, start > first * work.strips)
            if dx:
                multiply((v, inputs), (m, outputs, 1), (u, inputs), tiles, used * outputs, inputs, False)
        if not d_filters:
            _strips(target, y, start, stop, y_points, scratch, True, False)
        elif dx:
            _strips(source, dx, start, stop, x_points, scratch, True, True)


@threaded
def _convolve(parts: int, arguments: Any) -> None:
    box = boxed(arguments)
    for part in prange(parts):
        _part(np.int64(part), *box[0])


@cache
def _plan(
    reaches: tuple[Reach, ...], clips: int, parts: int, inputs: int, outputs: int
) -> tuple[_Work, Tensor, Tensor]:
    tiled = tiling(reaches, math.ceil(clips / parts), inputs, outputs)
    (time, down, across), (points, phases, _) = tiled.source, tiled.filter_matrix.shape
    # A block should stay in the cache, unless the filters cannot: each block then fetches them all from memory.
    each_tile = points * (phases * inputs + outputs)
    filters = points * phases * inputs * outputs
    tiles = max(_CACHED_FLOATS // each_tile, min(filters // (_CACHED_FLOATS // 2), _MOST_TILES), 12)
    own = math.ceil(clips / parts) * time.tiles * down.tiles
    block = math.ceil(own / max(own * across.tiles // tiles, 1))

    def side(axes: tuple[Axis, ...], channels: int) -> Side:
        plane, line = block * across.tiles * channels + _SKEW, axes[2].size * channels + _SKEW
        return Side(axes[0], axes[1], axes[2], channels, plane, line)

    source, target = side(tiled.source, inputs), side(tiled.target, outputs)
    scratch = (time.points + 1) * down.points * max(source.line, target.line)
    room = points * (phases * source.plane + target.plane) + scratch
    work = _Work(source, target, clips, parts, time.tiles * down.tiles, block, points, phases, room)
    return work, (matrix := tiled.filter_matrix.flatten(0, 1)), matrix.any(1).float()


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, reaches: tuple[Reach, ...]) -> Tensor:
        (outputs, inputs, kernel), parts = weight.shape, min(len(x), torch.get_num_threads())
        work, matrix, live = ctx.plan = _plan(reaches, len(x), parts, inputs, outputs)
        y = empty_volume(x, tuple(reach.outputs for reach in reaches), channels=outputs)
        filters = matrix @ weight.permute(2, 1, 0).reshape(kernel, -1)
        _convolve(parts, y, x, 0, filters, 0, live, x.new_empty(parts, work.room), work)
        ctx.save_for_backward(x, weight)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, Tensor, None]:
        (x, weight), (work, matrix, live), dx, filters = ctx.saved_tensors, ctx.plan, None, None
        outputs, inputs, kernel = weight.shape
        if ctx.needs_input_grad[0]:
            dx, filters = torch.zeros_like(x), matrix @ weight.permute(2, 0, 1).reshape(kernel, -1)
        total, *others = parts = x.new_empty((work.parts, len(matrix), inputs * outputs))
        _convolve(work.parts, dense(dy), x, dx, filters, parts, live, x.new_empty(work.parts, work.room), work)
        for other in others:
            total += other
        return dx, (matrix.T @ total).view(kernel, inputs, outputs).permute(2, 1, 0), None


def convolve(x: Tensor, weight: Tensor, reaches: tuple[Reach, ...]) -> Tensor:
    """Both counts of channels are whole octets."""
    return _Convolve.apply(dense(x), weight.flatten(2), reaches)
