"""TV-L1's primal and dual steps, for a block of CUDA threads that has one pair of frames to itself.

The state holds the CPU kernels' nine planes, after a guard row of zeros. They are interleaved, a warp's pixels at a
time: reads stay coalesced, and a pixel's values lie at fixed distances, which spares most address arithmetic.
"""

from typing import Any

import numpy as np

from bustle.flow import _steps
from bustle.flow._cuda_images import at, cuda, on_device
from bustle.flow._steps import project, threshold

WARP, PLANES = 32, _steps.DY + 1
U, V, PUX, PUY, PVX, PVY, RHO, DX, DY = range(0, PLANES * WARP, WARP)


@on_device
def cell(pixel: int) -> Any:
    """Where a pixel's values start in the state."""
    return np.int64(at(at(pixel) + at(pixel) // WARP * (PLANES - 1) * WARP))


@on_device
def _primal(state: Any, i: int, width: int, limit: float, theta: float) -> float:
    here, left, above = cell(i), cell(i - 1), cell(i - width)
    u, v, dx, dy = state[here + U], state[here + V], state[here + DX], state[here + DY]
    pull = threshold(state[here + RHO] + dx * u + dy * v, dx, dy, limit)
    du = pull * dx + theta * (state[here + PUX] - state[left + PUX] + state[here + PUY] - state[above + PUY])
    dv = pull * dy + theta * (state[here + PVX] - state[left + PVX] + state[here + PVY] - state[above + PVY])
    state[here + U], state[here + V] = u + du, v + dv
    return du * du + dv * dv


@on_device
def _dual(state: Any, i: int, width: int, end: int, step: float) -> None:
    here, right, below = cell(i), cell(i + 1 if at(i + 1) % at(width) else i), cell(i + width if i + width < end else i)
    u, v = state[here + U], state[here + V]
    pu = project(state[here + PUX], state[here + PUY], state[right + U] - u, state[below + U] - u, step)
    pv = project(state[here + PVX], state[here + PVY], state[right + V] - v, state[below + V] - v, step)
    state[here + PUX], state[here + PUY] = pu
    state[here + PVX], state[here + PVY] = pv


@on_device
def _sum_over_block(value: float, sums: Any) -> Any:
    """In a fixed order, unlike atomic additions, so that a pair always stops at the same iteration."""
    thread, threads = cuda.threadIdx.x, cuda.blockDim.x
    sums[thread] = value
    cuda.syncthreads()
    if thread < WARP:
        for other in range(thread + WARP, threads, WARP):
            sums[thread] += sums[at(other)]
    cuda.syncthreads()
    total = np.float32(0)
    for other in range(min(WARP, threads)):
        total += sums[other]
    cuda.syncthreads()
    return total


@on_device
def sweep(state: Any, height: int, width: int, depth: int, weights: Any, sums: Any) -> Any:
    """Take `depth` iterations in one pass, and return the last one's squared change.

    Each dual step follows a row behind its primal step, and each iteration a strip behind the one before, whose
    values are then still in the cache.
    """
    limit, theta, step = np.float32(weights[0]), np.float32(weights[1]), np.float32(weights[2])
    strip, end = cuda.blockDim.x, (height + 1) * width
    lag, change = strip + width, np.float32(0)
    for start in range(0, end + width + (depth - 1) * lag, strip):
        for iteration in range(depth):
            i = np.int32(start + cuda.threadIdx.x - iteration * lag)
            if width <= i < end:
                moved = _primal(state, i, width, limit, theta)
                if iteration == depth - 1:
                    change += moved
        cuda.syncthreads()
        for iteration in range(depth):
            i = np.int32(start + cuda.threadIdx.x - iteration * lag - width)
            if width <= i < end:
                _dual(state, i, width, end, step)
        cuda.syncthreads()
    return _sum_over_block(change, sums)
