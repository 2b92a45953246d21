"""The sums behind `cells.describe` in one pass over the pixels, where PyTorch takes some thirty."""

import numpy as np

from bustle.compiled import kernel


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
