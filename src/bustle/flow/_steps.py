"""TV-L1's primal and dual steps: the formulas for a pixel, which the GPU shares, and the CPU's pass over an image.

Most of a frame settles long before the people in it do. So a pass leaves out the tiles that have come to rest,
until a neighbour stirs.
"""

import math
from typing import Any

import numpy as np

from bustle.flow._lanes import LANES, load, spread, store, total
from bustle.support.compiled import kernel

# The flow (U, V), its dual variables, and the linearised brightness term RHO + DX·u + DY·v.
U, V, PUX, PUY, PVX, PVY, RHO, DX, DY = range(9)
TILE_ROWS = 8  # A tile is LANES wide.


@kernel
def threshold(rho: float, dx: float, dy: float, limit: float) -> float:
    """How far along the image gradient the data term pulls the flow."""
    return min(max(-rho / (dx * dx + dy * dy + np.float32(1e-12)), -limit), limit)  # type: ignore[return-value]


@kernel
def project(px: float, py: float, gx: float, gy: float, step: float) -> tuple[Any, Any]:
    """One step of Chambolle's projection, given the flow's gradient (gx, gy)."""
    gx, gy = step * gx, step * gy
    shrink = np.float32(1) / (np.float32(1) + math.sqrt(gx * gx + gy * gy))
    return (px + gx) * shrink, (py + gy) * shrink


@kernel
def planes_shape(height: int, width: int) -> tuple[int, int, int]:
    """Rows fill whole cache lines. The image lies from row 1, between guard rows, so that loops have no edge cases."""
    # An odd number of rows, or with a width like 256 the planes would all fall on the same cache sets.
    return DY + 1, (height + 2) | 1, -(-width // LANES) * LANES


@kernel
def _primal(
    planes: np.ndarray, top: int, bottom: int, columns: np.ndarray, limit: float, theta: float, moved: np.ndarray
) -> None:
    """Update the flow of some tiles in a band of rows, and add each column's squared change to `moved`."""
    pitch, plane = planes.shape[2], planes.shape[1] * planes.shape[2]
    for y in range(top, bottom):
        for x in columns:
            i = y * pitch + x
            u, v = load(planes, i + U * plane), load(planes, i + V * plane)
            dx, dy = load(planes, i + DX * plane), load(planes, i + DY * plane)
            pull = threshold(load(planes, i + RHO * plane) + dx * u + dy * v, dx, dy, limit)
            du = pull * dx + theta * _divergence(planes, i + PUX * plane, i + PUY * plane, pitch)
            dv = pull * dy + theta * _divergence(planes, i + PVX * plane, i + PVY * plane, pitch)
            store(planes, i + U * plane, u + du)
            store(planes, i + V * plane, v + dv)
            store(moved, x, load(moved, x) + du * du + dv * dv)


@kernel
def _divergence(planes: np.ndarray, px: int, py: int, pitch: int) -> Any:
    # The pixel "left" of a row's first is the last of the row above, whose dual is always zero.
    return (load(planes, px) - load(planes, px - 1)) + (load(planes, py) - load(planes, py - pitch))


@kernel
def _projected(planes: np.ndarray, flow: int, px: int, py: int, has_right: Any, down: int, step: float) -> Any:
    here = load(planes, flow)
    gx, gy = (load(planes, flow + 1) - here) * has_right, load(planes, flow + down) - here
    return project(load(planes, px), load(planes, py), gx, gy, step)


@kernel
def _dual(
    planes: np.ndarray, top: int, bottom: int, columns: np.ndarray, height: int, has_right: np.ndarray, step: float
) -> None:
    pitch, plane = planes.shape[2], planes.shape[1] * planes.shape[2]
    for y in range(top, bottom):
        down = pitch if y < height else 0
        for x in columns:
            i, inside = y * pitch + x, load(has_right, x)
            pux, puy = _projected(planes, i + U * plane, i + PUX * plane, i + PUY * plane, inside, down, step)
            pvx, pvy = _projected(planes, i + V * plane, i + PVX * plane, i + PVY * plane, inside, down, step)
            store(planes, i + PUX * plane, pux)
            store(planes, i + PUY * plane, puy)
            store(planes, i + PVX * plane, pvx)
            store(planes, i + PVY * plane, pvy)


@kernel
def _stirring(changes: np.ndarray, band: int, at_rest: float, columns: np.ndarray) -> int:
    """Lists where the band's tiles start that have not come to rest, or have such a neighbour. Gives their count."""
    above, own, below, count = changes[band], changes[band + 1], changes[band + 2], 0
    for tile in range(len(columns)):
        columns[count] = tile * LANES
        count += max(own[tile], own[tile + 1], own[tile + 2], above[tile + 1], below[tile + 1]) >= at_rest
    return count


@kernel
def iterate(
    planes: np.ndarray, height: int, width: int, weights: tuple[float, ...], most: int, rest: float
) -> tuple[bool, int]:
    """Take up to `most` iterations. Gives whether the flow has settled, and how many pixels were updated."""
    limit, theta, step, epsilon = np.float32(weights[0]), np.float32(weights[1]), np.float32(weights[2]), weights[3]
    pitch, bands = planes.shape[2], -(-height // TILE_ROWS)
    has_right, moved = (np.arange(pitch) < width - 1).astype(np.float32), np.zeros(pitch, np.float32)
    # Each tile's last squared change a pixel, inside a border.
    changes = np.full((bands + 2, pitch // LANES + 2), -1, np.float32)
    changes[1:-1, 1:-1] = at_rest = np.float32((rest * epsilon) ** 2)
    columns, counts, updated = np.empty((bands, pitch // LANES), np.int64), np.empty(bands, np.int64), 0
    for _ in range(most):
        for band in range(bands):
            counts[band] = _stirring(changes, band, at_rest, columns[band])
        change = 0.0
        for band in range(bands + 1):  # The dual step follows one band behind.
            top = 1 + band * TILE_ROWS
            if band < bands:
                own, bottom = columns[band, : counts[band]], min(top + TILE_ROWS, height + 1)
                _primal(planes, top, bottom, own, limit, theta, moved)
                for x in own:
                    tile, pixels = total(load(moved, x)), min(width - x, LANES) * (bottom - top)
                    changes[band + 1, x // LANES + 1] = tile / np.float32(pixels)
                    change, updated = change + tile, updated + pixels
                    store(moved, x, spread(0))
            if band:
                behind = columns[band - 1, : counts[band - 1]]
                _dual(planes, top - TILE_ROWS, min(top, height + 1), behind, height, has_right, step)
        if change <= epsilon**2 * height * width:
            return True, updated
    return False, updated
