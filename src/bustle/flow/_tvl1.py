"""TV-L1 optical flow (Zach, Pock and Bischof, 2007), with the median filter of Wedel et al. (2009).

Each plane is a flat array with a guard row above and below, so that the inner loops have no edge cases.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bustle.flow import _gpu
from bustle.flow._jit import kernel
from bustle.flow._median import median5x5
from bustle.flow._sampling import pack_with_gradient, resize, warp
from bustle.parallel import thread_map

# The flow (U, V), its dual variables, and the linearised brightness term RHO + DX·u + DY·v.
U, V, PUX, PUY, PVX, PVY, RHO, DX, DY = range(9)
_STRIP = 2048  # Pixels that take their primal and dual steps together, while they are in the CPU's cache.
_SMALLEST_LEVEL = 16


@dataclass(frozen=True)
class TVL1Settings:
    """The defaults are those of OpenCV's CPU implementation."""

    tau: float = 0.25
    data_weight: float = 0.15
    theta: float = 0.3
    scales: int = 5
    scale_step: float = 0.8
    warps: int = 5
    epsilon: float = 0.01
    outer_iterations: int = 10
    inner_iterations: int = 30

    @property
    def weights(self) -> tuple[float, ...]:
        """As the kernels take them: the data term's limit, the coupling, the dual step, epsilon and the scale step."""
        scalars = self.data_weight * self.theta, self.theta, self.tau / self.theta, self.epsilon, self.scale_step
        return tuple(map(float, scalars))

    @property
    def counts(self) -> tuple[int, int, int]:
        return self.warps, self.outer_iterations, self.inner_iterations

    def levels(self, height: int, width: int) -> list[tuple[int, int]]:
        """The pyramid's sizes, finest first."""
        sizes = [(height, width)]
        while len(sizes) < self.scales:
            height, width = round(height * self.scale_step), round(width * self.scale_step)
            if min(height, width) < _SMALLEST_LEVEL:
                break
            sizes.append((height, width))
        return sizes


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
def _primal(planes: np.ndarray, start: int, count: int, width: int, limit: float, theta: float) -> float:
    """Update the flow of `count` pixels, and return its squared change."""
    u, v = planes[U, start:], planes[V, start:]
    rho, dx, dy = planes[RHO, start:], planes[DX, start:], planes[DY, start:]
    # The pixel "left" of a row's first is the last of the row above, whose dual is always zero.
    pux, pvx = planes[PUX, start - 1 :], planes[PVX, start - 1 :]
    puy, puy_above = planes[PUY, start:], planes[PUY, start - width :]
    pvy, pvy_above = planes[PVY, start:], planes[PVY, start - width :]
    change = np.float32(0)
    for i in range(count):
        pull = threshold(rho[i] + dx[i] * u[i] + dy[i] * v[i], dx[i], dy[i], limit)
        du = pull * dx[i] + theta * (pux[i + 1] - pux[i] + puy[i] - puy_above[i])
        dv = pull * dy[i] + theta * (pvx[i + 1] - pvx[i] + pvy[i] - pvy_above[i])
        u[i] += du
        v[i] += dv
        change += du * du + dv * dv
    return float(change)


@kernel
def _dual(planes: np.ndarray, start: int, count: int, width: int, has_right: np.ndarray, step: float) -> None:
    for flow_plane, dual_plane in ((U, PUX), (V, PVX)):
        flow, below = planes[flow_plane, start:], planes[flow_plane, start + width :]
        px, py = planes[dual_plane, start:], planes[dual_plane + 1, start:]
        for i in range(count):
            gx, gy = (flow[i + 1] - flow[i]) * has_right[i], below[i] - flow[i]
            px[i], py[i] = project(px[i], py[i], gx, gy, step)


@kernel
def _iterate(
    planes: np.ndarray, height: int, width: int, has_right: np.ndarray, limit: float, theta: float, step: float
) -> float:
    """One primal and one dual step in a single pass: the dual step follows one row behind."""
    end, change = (height + 1) * width, 0.0
    for start in range(width, end, len(has_right)):
        stop = min(start + len(has_right), end)
        change += _primal(planes, start, stop - start, width, limit, theta)
        behind = max(start - width, width)
        _dual(planes, behind, stop - width - behind, width, has_right, step)
    for x in range(end, end + width):
        planes[U, x], planes[V, x] = planes[U, x - width], planes[V, x - width]
    _dual(planes, end - width, width, width, has_right, step)
    return change


@kernel
def _refine(
    first: np.ndarray,
    second: np.ndarray,
    coarse_u: np.ndarray,
    coarse_v: np.ndarray,
    weights: tuple[float, ...],
    counts: tuple[int, int, int],
) -> tuple[np.ndarray, np.ndarray]:
    """Solve one level of the pyramid, from the flow of the level above."""
    limit, coupling, step = np.float32(weights[0]), np.float32(weights[1]), np.float32(weights[2])
    epsilon, scale_step = weights[3:]
    warps, outer_iterations, inner_iterations = counts
    height, width = first.shape
    # The odd 80 keeps the planes from falling on the same cache sets when the width is a power of two.
    planes = np.zeros((9, (height + 2) * width + 80), np.float32)
    u, v, rho, dx, dy = [
        planes[plane, width : (height + 1) * width].reshape(height, width) for plane in (U, V, RHO, DX, DY)
    ]
    rows, columns = coarse_u.shape
    for flow, coarse in ((u, coarse_u), (v, coarse_v)):
        fine = resize(coarse, height, width, rows / height, columns / width)
        np.multiply(fine, np.float32(1 / scale_step), flow)

    packed = pack_with_gradient(second)
    scratch = np.empty((height + 4) * (width + 4), np.float32)
    has_right = np.ones(max(_STRIP // width, 1) * width, np.float32)
    has_right[width - 1 :: width] = 0
    settled = epsilon**2 * height * width
    for _ in range(warps):
        warp(packed, u, v, rho, dx, dy)
        for y in range(height):
            for x in range(width):
                rho[y, x] -= dx[y, x] * u[y, x] + dy[y, x] * v[y, x] + first[y, x]
        for iteration in range(outer_iterations * inner_iterations):
            if iteration % inner_iterations == 0:
                median5x5(u, scratch)
                median5x5(v, scratch)
            if _iterate(planes, height, width, has_right, limit, coupling, step) <= settled:
                break
    return u, v


def _pyramid(frame: np.ndarray, settings: TVL1Settings) -> list[np.ndarray]:
    """The frame at each scale, coarsest first."""
    levels, span = [frame.astype(np.float32, order="C")], 1 / settings.scale_step
    for height, width in settings.levels(*frame.shape)[1:]:
        levels.insert(0, resize(levels[0], height, width, span, span))
    return levels


def tvl1(
    frames: np.ndarray, settings: TVL1Settings | None = None, *, threads: int | None = None, gpu: bool | None = None
) -> np.ndarray:
    """Flow between consecutive frames: uint8 grey (T, H, W) -> float32 (T-1, H, W, 2), (u, v) in pixels.

    On the CPU, pairs are spread over `threads`, by default all cores. The result does not depend on their number.
    Unless `gpu` says otherwise, a CUDA GPU takes over where there is enough work and `threads` is not 1.
    """
    frames = np.asarray(frames)
    if frames.ndim != 3 or frames.dtype != np.uint8 or 0 in frames.shape:
        raise ValueError(f"tvl1 takes uint8 grey frames (T, H, W), not {frames.dtype} {frames.shape}")
    chosen = settings or TVL1Settings()
    if gpu or (gpu is None and threads != 1 and _gpu.pays_off(len(frames) - 1, frames[0].size)):
        return _gpu.tvl1(frames, chosen)
    flow = np.empty((len(frames) - 1, *frames.shape[1:], 2), np.float32)

    def solve(pair: int) -> None:
        u = v = np.zeros((1, 1), np.float32)
        for first, second in zip(_pyramid(frames[pair], chosen), _pyramid(frames[pair + 1], chosen), strict=True):
            u, v = _refine(first, second, u, v, chosen.weights, chosen.counts)
        flow[pair, ..., 0], flow[pair, ..., 1] = u, v

    list(thread_map(solve, range(len(flow)), threads))
    return flow
