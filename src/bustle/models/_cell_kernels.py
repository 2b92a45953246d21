"""Fast forms of the functions in `cells`: each takes one pass over memory, where PyTorch takes dozens."""

import numpy as np

from bustle.support.compiled import kernel


@kernel
def cell_means(frames: np.ndarray, flow: np.ndarray, cell: int) -> np.ndarray:
    """The same as `cells.plain_means`."""
    height, width = frames.shape[1:]
    out = np.zeros((len(flow), 9, height // cell, width // cell), np.float32)
    row, line = np.empty(width + 2, np.float32), np.empty((9, width), np.float32)
    dx, dy, half = np.empty(width, np.float32), np.empty(width, np.float32), np.float32(0.5)
    for pair in range(len(flow)):
        for y in range(height):
            if y % cell == 0:
                line[:] = 0
            own, later, motion = frames[pair, y], frames[pair + 1, y], flow[pair, y].ravel()
            above, below = frames[pair, max(y - 1, 0)], frames[pair, min(y + 1, height - 1)]
            for x in range(width):
                row[x + 1] = own[x]
            row[0], row[-1] = own[0], own[-1]
            for x in range(width):
                dx[x], dy[x] = half * (row[x + 2] - row[x]), half * (np.float32(below[x]) - np.float32(above[x]))
            for x in range(width):
                energy = dx[x] * dx[x] + dy[x] * dy[x]
                trust = energy / (energy + np.float32(50)) + np.float32(1e-3)
                line[0, x] += motion[2 * x] * trust
                line[1, x] += motion[2 * x + 1] * trust
                line[2, x] += trust
            for x in range(width):
                line[3, x] += abs(np.float32(later[x]) - row[x + 1])
                line[4, x] += row[x + 1]
            for x in range(width):
                line[5, x] += abs(dx[x])
                line[6, x] += abs(dy[x])
                line[7, x] += abs(dx[x] + dy[x])
                line[8, x] += abs(dx[x] - dy[x])
            if y % cell == cell - 1:
                for channel in range(9):
                    means = out[pair, channel, y // cell]
                    for offset in range(cell):
                        for x in range(len(means)):
                            means[x] += line[channel, np.uint64(cell * x + offset)] * np.float32(1 / cell**2)
    return out


@kernel
def box_sums(maps: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Of (N, h, w), the same as `cells.plain_box_sums`."""
    height, width = maps.shape[1:]
    out, line = np.zeros_like(maps), np.empty(width + columns - 1, np.float32)
    down = line[columns // 2 :]
    for index in range(len(maps)):
        for y in range(height):
            line[:] = 0
            for row in range(max(y - rows // 2, 0), min(y + rows // 2 + 1, height)):
                for x in range(width):
                    down[x] += maps[index, row, x]
            for offset in range(columns):
                shifted = line[offset:]
                for x in range(width):
                    out[index, y, x] += shifted[x]
    return out


@kernel
def _place(position: np.float32, size: int) -> tuple[np.int32, np.float32]:
    """The first of the two cells around a position, and the second one's weight."""
    inside = min(max(position, np.float32(0)), np.float32(size - 1))
    first = np.int32(max(min(np.int32(inside), np.int32(size - 2)), np.int32(0)))
    return first, inside - np.float32(first)


@kernel
def _sample(maps: np.ndarray, width: int, position: np.ndarray, out: np.ndarray) -> None:
    """Flat maps (C, h·w), bilinearly."""
    height, at, far = maps.shape[1] // width, np.empty(maps.shape[1], np.uint32), np.empty_like(position)
    for i in range(len(at)):
        (left, far[0, i]), (top, far[1, i]) = _place(position[0, i], width), _place(position[1, i], height)
        at[i] = top * width + left
    for channel in range(len(maps)):
        a, b, c, d = maps[channel], maps[channel, 1:], maps[channel, width:], maps[channel, width + 1 :]
        for i in range(len(at)):
            upper, lower = a[at[i]] + far[0, i] * (b[at[i]] - a[at[i]]), c[at[i]] + far[0, i] * (d[at[i]] - c[at[i]])
            out[channel, i] = upper + far[1, i] * (lower - upper)


@kernel
def track_means(values: np.ndarray, width: int, reach: int, cell: int) -> np.ndarray:
    """Of flat maps (N, C, h·w), at least 2×2, the same as `cells.plain_tracks`."""
    channels, size = values.shape[1:]
    out = values[reach:-reach].copy()
    places = np.stack((np.arange(size) % width, np.arange(size) // width)).astype(np.float32)
    for index in range(len(out)):
        total, highest, lowest = out[index], out[index].copy(), out[index].copy()
        for way in (1, -1):
            position, found = places.copy(), values[reach + index].copy()
            for step in range(1, reach + 1):
                for axis in range(2):
                    for i in range(size):
                        position[axis, i] += np.float32(way / cell) * found[axis, i]
                _sample(values[reach + index + way * step], width, position, found)
                for channel in range(channels):
                    own, summed, high, low = found[channel], total[channel], highest[channel], lowest[channel]
                    for i in range(size):
                        summed[i], high[i], low[i] = summed[i] + own[i], max(high[i], own[i]), min(low[i], own[i])
        total[:] = (total - highest - lowest) / np.float32(2 * reach - 1)
    return out
