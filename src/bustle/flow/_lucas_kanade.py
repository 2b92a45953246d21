"""Dense, weighted, pyramidal Lucas-Kanade flow. Equation numbers are those of Bhuiyan et al. (2023).

The window W falls off with distance and at the image's edges, so that a walker's motion does not leak into the
ground. It is a product of links between neighbours, so each sum takes four sweeps, however wide the window is.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bustle.flow._median import median5x5
from bustle.flow._sampling import pack_with_gradient, packed_size, resize, warp
from bustle.support.compiled import kernel
from bustle.support.parallel import cores, thread_map

# The sums in equation 6.
XX, XY, YY, XT, YT = range(5)
_SMALLEST_LEVEL = 12
_NOISE = np.float32(25)  # In squared grey levels. Fainter gradients count for less.
_OUTLIER = np.float32(0.4)  # So does a pixel that the present flow explains badly.
_DAMPING = np.float32(0.01)  # Towards the present flow. On flat ground it is all there is, so nothing is singular.


@dataclass(frozen=True)
class LucasKanadeSettings:
    levels: int = 5  # Each is half as wide as the one below.
    iterations: int = 3  # At each level, but for one fewer at the finest.
    reach: float = 7.0  # The weight falls by 1/e over this many pixels,
    contrast: float = 14.0  # and over this many grey levels.


@kernel
def _links(image: np.ndarray, by_step: np.ndarray) -> np.ndarray:
    """How much of the window's weight passes to each pixel from the one on its left, and from the one above."""
    height, width = image.shape
    links = np.zeros((2, height, width), np.float32)
    for y in range(height):
        row, above, across, down = image[y], image[max(y - 1, 0)], links[0, y, 1:], links[1, y]
        for x in range(width - 1):
            across[x] = by_step[np.uint32(abs(row[x + 1] - row[x]))]
        for x in range(width if y else 0):
            down[x] = by_step[np.uint32(abs(row[x] - above[x]))]
    return links


@kernel
def _constraints(first: np.ndarray, warped: np.ndarray, u: np.ndarray, v: np.ndarray, y: int, out: np.ndarray) -> None:
    """The products of equation 4's terms along one row, linearised around each pixel's own flow."""
    height, width = u.shape
    value, dx, dy, row_u, row_v = warped[0, y], warped[1, y], warped[2, y], u[y], v[y]
    before, above, below, half = first[y], first[max(y - 1, 0)], first[min(y + 1, height - 1)], np.float32(0.5)
    for x in range(width - 2):  # The gradient is the mean of both frames'.
        dx[x + 1] = half * (dx[x + 1] + half * (before[x + 2] - before[x]))
    for x in range(width):
        dy[x] = half * (dy[x] + half * (below[x] - above[x]))
    weight = out[YT]
    for x in range(width):
        # A pixel that left the frame says nothing.
        to_x, to_y = np.float32(np.int32(x)) + row_u[x], np.float32(y) + row_v[x]
        inside = (to_x >= 1) & (to_x <= np.float32(width - 2)) & (to_y >= 1) & (to_y <= np.float32(height - 2))
        dt = value[x] - before[x]
        weight[x] = np.float32(inside) / (dx[x] * dx[x] + dy[x] * dy[x] + _NOISE + _OUTLIER * dt * dt)
        value[x] = dt - dx[x] * row_u[x] - dy[x] * row_v[x]
    xx, xy, yy, xt, yt = out[XX], out[XY], out[YY], out[XT], out[YT]
    for x in range(width):
        xx[x], xt[x] = weight[x] * dx[x] * dx[x] + _DAMPING, weight[x] * dx[x] * value[x] - _DAMPING * row_u[x]
    for x in range(width):
        yy[x], xy[x] = weight[x] * dy[x] * dy[x] + _DAMPING, weight[x] * dx[x] * dy[x]
    for x in range(width):
        yt[x] = yt[x] * dy[x] * value[x] - _DAMPING * row_v[x]


@kernel
def _sum_across(sums: np.ndarray, links: np.ndarray) -> None:
    """Equation 5's window along one row: gather from the left, then the right. Five at once keep the CPU busy."""
    xx, xy, yy, xt, yt = sums[XX], sums[XY], sums[YY], sums[XT], sums[YT]
    a = b = c = d = e = np.float32(0)
    for x in range(len(links)):
        link = links[x]
        a, b, c, d, e = xx[x] + link * a, xy[x] + link * b, yy[x] + link * c, xt[x] + link * d, yt[x] + link * e
        xx[x], xy[x], yy[x], xt[x], yt[x] = a, b, c, d, e
    link = np.float32(0)
    for back in range(len(links)):
        at, own = np.uint64(len(links) - 1 - back), np.float32(1) - link * link
        a, b, c = own * xx[at] + link * a, own * xy[at] + link * b, own * yy[at] + link * c
        d, e = own * xt[at] + link * d, own * yt[at] + link * e
        xx[at], xy[at], yy[at], xt[at], yt[at] = a, b, c, d, e
        link = links[at]


@kernel
def _sum_from(sums: np.ndarray, neighbour: np.ndarray, links: np.ndarray, returning: bool) -> None:
    """The same two sweeps between rows."""
    overlap = np.float32(returning)
    for term in range(5):
        own, other = sums[term], neighbour[term]
        for x in range(len(links)):
            own[x] += links[x] * (other[x] - overlap * links[x] * own[x])


@kernel
def _solve(sums: np.ndarray, u: np.ndarray, v: np.ndarray) -> None:
    """Equation 6, along one row."""
    xx, xy, yy, xt, yt = sums[XX], sums[XY], sums[YY], sums[XT], sums[YT]
    for x in range(len(u)):
        inverse = np.float32(1) / (xx[x] * yy[x] - xy[x] * xy[x])
        u[x], v[x] = (xy[x] * yt[x] - yy[x] * xt[x]) * inverse, (xy[x] * xt[x] - xx[x] * yt[x]) * inverse


@kernel
def _refine(
    first: np.ndarray,
    second: np.ndarray,
    coarse_u: np.ndarray,
    coarse_v: np.ndarray,
    by_step: np.ndarray,
    iterations: int,
    room: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Solve one level of the pyramid, from the flow of the level above. `room` holds 8 values a pixel, and `packed`."""
    height, width = first.shape
    rows, columns = coarse_u.shape
    u = resize(coarse_u * np.float32(width / columns), height, width, rows / height, columns / width)
    v = resize(coarse_v * np.float32(height / rows), height, width, rows / height, columns / width)
    packed, links = pack_with_gradient(second, room[8 * u.size :]), _links(first, by_step)
    warped = room[: 3 * u.size].reshape(3, height, width)
    sums = room[3 * u.size : 8 * u.size].reshape(height, 5, width)
    for _ in range(iterations):
        warp(packed, u, v, warped[0], warped[1], warped[2])
        for y in range(height):
            _constraints(first, warped, u, v, y, sums[y])
            _sum_across(sums[y], links[0, y])
            if y:
                _sum_from(sums[y], sums[y - 1], links[1, y], False)
        for y in range(height - 1, -1, -1):
            if y < height - 1:
                _sum_from(sums[y], sums[y + 1], links[1, y + 1], True)
            _solve(sums[y], u[y], v[y])
    median5x5(u, room, width)
    median5x5(v, room, width)
    return u, v


@kernel
def _halve(image: np.ndarray) -> np.ndarray:
    """Blur with (1, 3, 3, 1) / 8 and keep every second pixel. Without the blur, fine texture would alias."""
    height, width = image.shape
    out, line = np.empty((height // 2, width // 2), np.float32), np.empty(width + 2, np.float32)
    for y in range(height // 2):
        a, b, c, d = image[max(2 * y - 1, 0)], image[2 * y], image[2 * y + 1], image[min(2 * y + 2, height - 1)]
        for x in range(width):
            line[x + 1] = a[x] + d[x] + np.float32(3) * (b[x] + c[x])
        line[0], line[width + 1] = line[1], line[width]
        for x in range(width // 2):
            inner = line[2 * x + 1] + line[2 * x + 2]
            out[y, x] = (line[2 * x] + line[2 * x + 3] + np.float32(3) * inner) * np.float32(1 / 64)
    return out


def _pyramid(frame: np.ndarray, levels: int) -> list[np.ndarray]:
    """Coarsest first."""
    pyramid = [frame.astype(np.float32, order="C")]
    while len(pyramid) < levels and min(pyramid[0].shape) // 2 >= _SMALLEST_LEVEL:
        pyramid.insert(0, _halve(pyramid[0]))
    return pyramid


def _along(frames: np.ndarray, settings: LucasKanadeSettings) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    # Never quite zero, or the sweeps would meet denormal numbers, which are slow.
    by_step = np.maximum(np.exp(-1 / settings.reach - np.arange(256) / settings.contrast), 1e-3).astype(np.float32)
    later, room = (
        _pyramid(frames[0], settings.levels),
        np.empty(8 * frames[0].size + packed_size(*frames[0].shape), np.float32),
    )
    for frame in frames[1:]:
        earlier, later = later, _pyramid(frame, settings.levels)
        u = v = np.zeros((1, 1), np.float32)
        for first, second in zip(earlier, later, strict=True):
            iterations = max(settings.iterations - (first is earlier[-1]), 1)
            u, v = _refine(first, second, u, v, by_step, iterations, room)
        yield u, v


def lucas_kanade(
    frames: np.ndarray, settings: LucasKanadeSettings | None = None, *, threads: int | None = None
) -> np.ndarray:
    """Flow between consecutive frames: uint8 grey (T, H, W) -> float32 (T-1, H, W, 2), (u, v) in pixels.

    Pairs are spread over `threads`, by default all cores. The result does not depend on their number.
    """
    frames = np.asarray(frames)
    if frames.ndim != 3 or frames.dtype != np.uint8 or 0 in frames.shape:
        raise ValueError(f"lucas_kanade takes uint8 grey frames (T, H, W), not {frames.dtype} {frames.shape}")
    flow = np.empty((len(frames) - 1, *frames.shape[1:], 2), np.float32)

    def solve(pairs: np.ndarray) -> None:
        found = _along(frames[pairs[0] : pairs[-1] + 2], settings or LucasKanadeSettings())
        for pair, (u, v) in zip(pairs, found, strict=True):
            flow[pair, ..., 0], flow[pair, ..., 1] = u, v

    if shares := min(threads or cores(), len(flow)):
        list(thread_map(solve, np.array_split(np.arange(len(flow)), shares), shares))
    return flow
