"""Runs the CUDA kernel in Numba's simulator, which must be chosen before Numba is imported. Prints its errors."""

import json
import sys

import numpy as np
from scipy import ndimage

from bustle.flow import TVL1Settings, _cuda_images, _cuda_solver, _cuda_sweep, _tvl1, tvl1


class KernelsCuda:
    """The simulator swaps `cuda` safely only in the kernel's own module. Elsewhere its threads race to swap it back."""

    def __getattr__(self, name):
        return getattr(_cuda_solver.cuda, name)


def largest_gap(pairs, threads, height, width, settings):
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(height, width)), 1, mode="wrap")
    frames = np.stack(
        [128 + 100 * ndimage.shift(texture, (0.3 * t, -0.7 * t * t), mode="wrap") for t in range(pairs + 1)]
    )
    frames, levels = frames.clip(0, 255).astype(np.uint8), settings.levels(height, width)
    shapes = [*_cuda_solver.workspace_shapes(levels), (height * width, 2)]
    arrays = [np.full((pairs, *shape), np.nan, np.float32) for shape in shapes]
    _cuda_solver.solve[pairs, threads](
        frames.reshape(pairs + 1, -1), np.int32(levels), *arrays, settings.weights, settings.counts
    )
    expected = tvl1(frames, settings)
    return float(np.abs(arrays[-1].reshape(expected.shape) - expected).max() / np.abs(expected).max())


if __name__ == "__main__":
    sys.setswitchinterval(1e-6)  # The simulator's threads wait for each other by polling.
    _tvl1._SMALLEST_LEVEL = 2
    _cuda_images.cuda = _cuda_sweep.cuda = KernelsCuda()
    pyramid = TVL1Settings(scales=2, warps=2, outer_iterations=2, inner_iterations=4, epsilon=0.1)
    deep = TVL1Settings(scales=1, warps=1, outer_iterations=1, inner_iterations=6, epsilon=0)
    print(json.dumps([largest_gap(1, 1, 5, 6, pyramid), largest_gap(2, 4, 3, 3, deep)]))
