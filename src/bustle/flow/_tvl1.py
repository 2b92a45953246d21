"""TV-L1 optical flow (Zach, Pock and Bischof, 2007), with the median filter of Wedel et al. (2009)."""

import math
from dataclasses import dataclass

import numpy as np

from bustle.flow import _gpu
from bustle.flow._lanes import LANES
from bustle.flow._median import median5x5
from bustle.flow._sampling import pack_with_gradient, packed_size, resize, warp
from bustle.flow._steps import DX, DY, RHO, U, V, iterate, planes_shape
from bustle.support.compiled import kernel
from bustle.support.parallel import thread_map

_SMALLEST_LEVEL = 16


@dataclass(frozen=True)
class TVL1Settings:
    """But for `rest`, the defaults are those of OpenCV's CPU implementation."""

    tau: float = 0.25
    data_weight: float = 0.15
    theta: float = 0.3
    scales: int = 5
    scale_step: float = 0.8
    warps: int = 5
    epsilon: float = 0.01
    outer_iterations: int = 10
    inner_iterations: int = 30
    rest: float = 1.0  # On the CPU, a tile rests while it changes by less than this times `epsilon`. With 0, none does.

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
def _refine(
    first: np.ndarray,
    second: np.ndarray,
    coarse_u: np.ndarray,
    coarse_v: np.ndarray,
    weights: tuple[float, ...],
    counts: tuple[int, int, int],
    rest: float,
    room: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, int]:
    """Solve one level of the pyramid, from the flow of the level above. Also counts the updates of a pixel."""
    warps, outer_iterations, inner_iterations = counts
    height, width = first.shape
    shape, updated = planes_shape(height, width), 0
    size = shape[0] * shape[1] * shape[2]
    planes = room[:size].reshape(shape)
    planes[:] = 0
    u, v, rho, dx, dy = [planes[plane, 1 : height + 1] for plane in (U, V, RHO, DX, DY)]
    rows, columns = coarse_u.shape
    for flow, coarse in ((u, coarse_u), (v, coarse_v)):
        fine, gain = resize(coarse, height, width, rows / height, columns / width), np.float32(1 / weights[4])
        for y in range(height):
            for x in range(width):
                flow[y, x] = gain * fine[y, x]

    packed = pack_with_gradient(second, room[size:])
    scratch = room[size + packed.size :]
    for _ in range(warps):
        warp(packed, u, v, rho, dx, dy)
        for y in range(height):
            for x in range(width):
                rho[y, x] -= dx[y, x] * u[y, x] + dy[y, x] * v[y, x] + first[y, x]
        for _ in range(outer_iterations):
            median5x5(u, scratch, width)
            median5x5(v, scratch, width)
            settled, count = iterate(planes, height, width, weights, inner_iterations, rest)
            updated += count
            if settled:
                break
    return _without_padding(u, width), _without_padding(v, width), updated


@kernel
def _without_padding(plane: np.ndarray, width: int) -> np.ndarray:
    out = np.empty((len(plane), width), np.float32)
    for y in range(len(plane)):
        for x in range(width):
            out[y, x] = plane[y, x]
    return out


def _pyramid(frame: np.ndarray, settings: TVL1Settings) -> list[np.ndarray]:
    """The frame at each scale, coarsest first."""
    levels, span = [frame.astype(np.float32, order="C")], 1 / settings.scale_step
    for height, width in settings.levels(*frame.shape)[1:]:
        levels.insert(0, resize(levels[0], height, width, span, span))
    return levels


def solve_pair(frames: np.ndarray, settings: TVL1Settings, out: np.ndarray) -> int:
    """On one core, from (2, H, W) into `out` (H, W, 2). Gives how many updates of a pixel that took."""
    u = v = np.zeros((1, 1), np.float32)
    updated, (height, width) = 0, frames.shape[1:]
    # One block for all levels, which the allocator hands out again: fresh pages cost a tenth of the time.
    room = np.empty(math.prod(planes_shape(height, width)) + packed_size(height, width) * 5 // 4 + LANES, np.float32)
    room = room[-(room.ctypes.data // room.itemsize) % LANES :]  # From the start of a cache line.
    for first, second in zip(_pyramid(frames[0], settings), _pyramid(frames[1], settings), strict=True):
        u, v, count = _refine(first, second, u, v, settings.weights, settings.counts, float(settings.rest), room)
        updated += count
    out[..., 0], out[..., 1] = u, v
    return updated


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
    list(thread_map(lambda pair: solve_pair(frames[pair : pair + 2], chosen, flow[pair]), range(len(flow)), threads))
    return flow
