"""TV-L1 as one CUDA kernel, in which a block of threads takes a pair of frames from start to finish.

So each pair stops when it has settled, as on the CPU, the host never waits for an iteration, and a pair's flow does
not depend on the rest of its batch.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import config, float32

from bustle.flow._cuda_images import (
    CUBIC_TAPS,
    copy,
    cuda,
    median_at,
    on_device,
    pack_with_gradient,
    resized_at,
    warped_at,
)
from bustle.flow._cuda_sweep import DX, DY, PLANES, PUX, RHO, WARP, U, V, cell, sweep
from bustle.flow._sampling import BORDER
from bustle.support.compiled import versioned

THREADS = 1024
# A block's threads share 65,536 registers. The simulator does not know this option.
_LIMITS = {} if config.ENABLE_CUDASIM else {"max_registers": 65536 // THREADS}  # type: ignore[attr-defined]
_TAPS = len(CUBIC_TAPS)
# A pair's images: a plain copy of u and v, the packed second frame, and then both frames at each level.
_PACKED, _FRAMES = 2, 5
_DEEPEST = 4  # Iterations in one pass over memory. More would not stay in the GPU's caches.


def workspace_shapes(levels: Sequence[tuple[int, int]]) -> list[tuple[int, ...]]:
    """Of one pair's state and images. Each starts on a cache line."""
    height, width = levels[0]
    pixels = math.ceil((height + 2 * BORDER) * (width + 2 * BORDER) / WARP) * WARP
    return [(PLANES * pixels,), (_FRAMES + 2 * len(levels), pixels)]


@on_device
def _copy_flow(state: Any, height: int, width: int, images: Any) -> None:
    for pixel in range(cuda.threadIdx.x, height * width, cuda.blockDim.x):
        here = cell(pixel + width)
        images[0, pixel], images[1, pixel] = state[here + U], state[here + V]
    cuda.syncthreads()


@on_device
def _median_filter(state: Any, height: int, width: int, images: Any) -> None:
    _copy_flow(state, height, width, images)
    for axis in range(2):
        for pixel in range(cuda.threadIdx.x, height * width, cuda.blockDim.x):
            state[cell(pixel + width) + axis * V] = median_at(images[axis], height, width, pixel)
    cuda.syncthreads()


@on_device
def _converge(state: Any, images: Any, height: int, width: int, weights: Any, counts: Any, sums: Any) -> None:
    _, outer_iterations, inner_iterations = counts
    settled = weights[3] * weights[3] * height * width
    for _outer in range(outer_iterations):
        _median_filter(state, height, width, images)
        done, depth, before = 0, 1, np.float32(0)
        while done < inner_iterations:
            change = sweep(state, height, width, depth, weights, sums)
            if change <= settled:
                return
            # The change falls ever more slowly, so its last rate tells how many iterations are sure to be needed.
            rate = (change / before) ** np.float32(1 / depth) if before > 0 else np.float32(0)
            done, depth, before, expected = done + depth, 1, change, change * rate
            while depth < min(_DEEPEST, inner_iterations - done) and expected > settled:
                depth, expected = depth + 1, expected * rate


@on_device
def _start_level(state: Any, images: Any, levels: Any, level: int, scale_step: float) -> None:
    """Clear the dual variables, and take over the flow of the level above, which is in `images`."""
    height, width, coarse = levels[level, 0], levels[level, 1], levels[min(level + 1, len(levels) - 1)]
    step_y, step_x, gain = coarse[0] / height, coarse[1] / width, np.float32(1 / scale_step)
    for i in range(cuda.threadIdx.x, (height + 1) * width, cuda.blockDim.x):
        u = v = np.float32(0)
        if i >= width and level + 1 < len(levels):
            u = gain * resized_at(images[0], coarse, width, i - width, step_y, step_x)
            v = gain * resized_at(images[1], coarse, width, i - width, step_y, step_x)
        state[cell(i) + U], state[cell(i) + V] = u, v
        for dual in range(PUX, RHO, WARP):
            state[cell(i) + dual] = 0
    cuda.syncthreads()


@on_device
def _linearise(state: Any, first: Any, packed: Any, cubic: Any, height: int, width: int) -> None:
    for pixel in range(cuda.threadIdx.x, height * width, cuda.blockDim.x):
        here = cell(pixel + width)
        u, v = state[here + U], state[here + V]
        value, dx, dy = warped_at(packed, cubic, height, width, pixel, u, v)
        state[here + RHO], state[here + DX], state[here + DY] = value - (dx * u + dy * v + first[pixel]), dx, dy
    cuda.syncthreads()


@on_device
def _build_pyramid(frame: Any, levels: Any, scale_step: float, images: Any) -> None:
    """Into every other one of `images`."""
    copy(frame, len(frame), images[0])
    for level in range(1, len(levels)):
        finer, width, span = images[2 * level - 2], levels[level, 1], 1 / scale_step
        for pixel in range(cuda.threadIdx.x, levels[level, 0] * width, cuda.blockDim.x):
            images[2 * level, pixel] = resized_at(finer, levels[level - 1], width, pixel, span, span)
        cuda.syncthreads()


@cuda.jit(fastmath=True, cache=True, **_LIMITS)
@versioned
def solve(frames: Any, levels: Any, states: Any, all_images: Any, flow: Any, weights: Any, counts: Any) -> None:
    """uint8 `frames` (T, H × W) -> `flow` (T - 1, H × W, 2). `levels` holds the pyramid's sizes, finest first."""
    pair, scale_step = cuda.blockIdx.x, weights[4]
    state, images = states[pair], all_images[pair]
    sums = cuda.shared.array(THREADS, float32)
    cubic = cuda.shared.array(_TAPS, float32)
    copy(cuda.const.array_like(CUBIC_TAPS), _TAPS, cubic)
    for frame in range(2):
        _build_pyramid(frames[pair + frame], levels, scale_step, images[_FRAMES + frame :])

    for level in range(len(levels) - 1, -1, -1):
        height, width = levels[level, 0], levels[level, 1]
        _start_level(state, images, levels, level, scale_step)
        pack_with_gradient(images[_FRAMES + 2 * level + 1], height, width, images[_PACKED:])
        for _ in range(counts[0]):
            _linearise(state, images[_FRAMES + 2 * level], images[_PACKED:], cubic, height, width)
            _converge(state, images, height, width, weights, counts, sums)
        _copy_flow(state, height, width, images)

    for pixel in range(cuda.threadIdx.x, frames.shape[1], cuda.blockDim.x):
        flow[pair, pixel, 0], flow[pair, pixel, 1] = images[0, pixel], images[1, pixel]
