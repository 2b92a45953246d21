"""Between a volume and its Winograd points, a strip at a time: all the tiles across one row of tiles.

Points lie as (phase, point, tile, channel). Each axis is one small matrix product, and padding is the columns left out.
"""

from typing import NamedTuple

from bustle.acceleration.cpu.launch import serial
from bustle.acceleration.cpu.matrices import Rows, multiply
from bustle.acceleration.cpu.vectors import clear
from bustle.acceleration.cpu.winograd import Axis

# Of the positions that a tile covers: the first inside the volume, how many come before it, and how many are inside.
Span = tuple[int, int, int]


class Side(NamedTuple):
    """A convolution's input or output."""

    time: Axis
    down: Axis
    across: Axis
    channels: int
    plane: int  # From one point's tiles to the next one's.
    line: int  # From one row of the volume to the next, while it is in the scratch space.


@serial
def _span(axis: Axis, tile: int, phase: int) -> Span:
    first = tile if axis.dilation == 1 else tile // axis.dilation * axis.dilation
    first = first * axis.outputs + tile - first
    at, step, skipped, stop = first * axis.stride - axis.padding + phase, axis.stride * axis.dilation, 0, axis.seen
    while skipped < stop and at + skipped * step < 0:
        skipped += 1
    while stop > skipped and at + (stop - 1) * step >= axis.size:
        stop -= 1
    return at + skipped * step, skipped, stop - skipped


@serial
def _convert(axis: Axis, span: Span, values: Rows, points: Rows, length: int, back: bool, add: bool) -> None:
    _, skipped, count = span
    if back:
        multiply(values, (axis.matrix + skipped, 1, axis.seen), points, count, axis.points, length, add)
    else:
        multiply(points, (axis.matrix + skipped, axis.seen, 1), values, axis.points, count, length, False)


@serial
def _unchanged(axis: Axis) -> bool:
    return axis.points == 1 and axis.stride == 1 and axis.padding == 0 and axis.dilation == 1


@serial
def _across(side: Side, lines: int, points: int, back: bool, add: bool) -> None:
    axis, channels, plane = side.across, side.channels, side.plane
    phase_step = side.time.points * side.down.points * axis.points * plane
    for phase in range(axis.phases):
        for row in range(side.down.points):
            for tile in range(axis.tiles):
                span = _span(axis, tile, phase)
                values = lines + row * side.line + span[0] * channels, axis.stride * axis.dilation * channels
                own = points + phase * phase_step + row * axis.points * plane + tile * channels, plane
                _convert(axis, span, values, own, channels, back, add)


@serial
def _frame(side: Side, rows: Span, values: Rows, points: int, scratch: int, back: bool, add: bool, final: bool) -> None:
    """Down and across. `final` says that `values` lie in the volume itself."""
    width = side.across.size * side.channels
    if back:
        if add:
            clear(scratch, side.down.points * side.line)
        _across(side, scratch, points, back, add)
    _convert(side.down, rows, values, (scratch, side.line), width, back, add and final)
    if not back:
        _across(side, scratch, points, back, add)


@serial
def transform(side: Side, volume: int, strip: int, points: int, scratch: int, back: bool, add: bool) -> None:
    """From the volume to the points, or `back` by the transposed matrices. Overlapping tiles must `add`."""
    time, down, line, width = side.time, side.down, side.line, side.across.size * side.channels
    frame, each_time = down.size * width, down.points * side.across.points * side.plane
    frame_step, row_step = time.stride * time.dilation * frame, down.stride * down.dilation * width
    clip, tile = divmod(strip, time.tiles * down.tiles)
    slab, slab_step = scratch + down.points * line, down.seen * line
    for phase in range(time.phases * down.phases):
        frames = _span(time, tile // down.tiles, phase // down.phases)
        rows = _span(down, tile % down.tiles, phase % down.phases)
        corner = volume + (clip * time.size + frames[0]) * frame + rows[0] * width
        own = points + phase * side.across.phases * time.points * each_time
        if _unchanged(down) and _unchanged(side.across):
            _convert(time, frames, (corner, frame_step), (own, each_time), width, back, add)
        elif _unchanged(time):
            _frame(side, rows, (corner, row_step), own, scratch, back, add, True)
        else:
            for point in range(time.points if back else 0):
                _frame(side, rows, (slab + point * slab_step, line), own + point * each_time, scratch, back, add, False)
            for row in range(rows[2]):
                values = corner + row * row_step, frame_step
                _convert(time, frames, values, (slab + row * line, slab_step), width, back, add)
            for point in range(0 if back else time.points):
                _frame(side, rows, (slab + point * slab_step, line), own + point * each_time, scratch, back, add, False)
