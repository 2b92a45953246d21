"""Winograd's minimal filtering (Lavin and Gray, 2016): which tiles suit a convolution, and their matrices.

Along one axis, m outputs of an r-tap filter g over data d are Aᵀ[(G g) ⊙ (Bᵀ d)]. That takes m + r - 1 products,
called points, instead of m × r. A strided filter is the sum of one such filter for each phase of the input.
"""

import itertools
import math
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

_MOST_OUTPUTS = 8
_MOST_NOISE = 100  # Times a direct convolution's rounding error, which leaves five of float32's seven digits.
_CACHED_FLOATS = 12_000_000  # With larger filters, the points go through main memory.
_FILTER_COST = 48  # Transforming the filters takes as long as so many more tiles.


class Reach(NamedTuple):
    """A convolution along one axis."""

    size: int
    kernel: int
    stride: int
    padding: int
    dilation: int

    @property
    def outputs(self) -> int:
        return (self.size + 2 * self.padding - self.dilation * (self.kernel - 1) - 1) // self.stride + 1

    @property
    def phases(self) -> int:
        return min(self.stride, self.kernel)

    @property
    def taps(self) -> int:
        """Of each phase."""
        return math.ceil(self.kernel / self.stride)

    @property
    def joined(self) -> "Reach":
        """The same convolution, once the phases of its padded input have become channels."""
        return Reach(self.outputs + self.taps - 1, self.taps, 1, 0, 1)

    def tiles(self, outputs: int) -> int:
        return self.dilation * math.ceil(self.outputs / (self.dilation * outputs))


def reaches_of(conv: Any, x: Tensor) -> tuple[Reach, ...]:
    return tuple(map(Reach, x.shape[2:], conv.kernel_size, conv.stride, conv.padding, conv.dilation))


class Axis(NamedTuple):
    """How the input, or the output, is cut into tiles along one axis. Kernels take these."""

    size: int
    tiles: int
    outputs: int  # Of one tile,
    seen: int  # the positions that it covers in each phase,
    points: int
    matrix: int  # and the address of the (points, seen) matrix between them.
    phases: int
    stride: int
    padding: int
    dilation: int


def _powers(points: int, count: int) -> np.ndarray:
    """At points spread evenly around the projective line, which keeps rounding small. The last is infinity."""
    return np.vstack(
        [np.vander(1 / np.tan(np.pi * np.arange(1, points) / points), count, increasing=True), np.eye(count)[-1]]
    )


@cache
def matrices(outputs: int, taps: int) -> tuple[Tensor, ...]:
    """Bᵀ, G and A. The cache keeps their addresses valid."""
    points = outputs + taps - 1
    if outputs == 1:
        chosen = np.eye(taps), np.eye(taps), np.ones((taps, 1))
    else:
        chosen = np.linalg.inv(_powers(points, points)).T, _powers(points, taps), _powers(points, outputs)
    return tuple(torch.tensor(matrix, dtype=torch.float32).contiguous() for matrix in chosen)


@cache
def _noise(outputs: int, taps: int) -> float:
    return math.sqrt(
        torch.stack([matrix.square().sum(1) for matrix in matrices(outputs, taps)]).prod(0).sum() / outputs / taps
    )


def _filter_matrix(reach: Reach, g: Tensor) -> Tensor:
    """(points, phases, kernel): G applied to each phase of the kernel, which ends in zeros if it is short."""
    spread = g.new_zeros((len(g), reach.phases, reach.kernel))
    for tap in range(reach.kernel):
        spread[:, tap % reach.stride, tap] = g[:, tap // reach.stride]
    return spread


class Tiling(NamedTuple):
    source: tuple[Axis, ...]
    target: tuple[Axis, ...]
    filter_matrix: Tensor  # For all three axes at once: (points, phases, kernel).


def tiling(reaches: tuple[Reach, ...], clips: int, inputs: int, outputs: int) -> Tiling:
    """The cheapest, by a formula and not by timing, so that a run repeats exactly. `clips` are one thread's."""
    inputs *= math.prod(reach.phases for reach in reaches)

    def cost(sizes: tuple[int, ...]) -> float:
        axes = list(zip(sizes, reaches, strict=True))
        if math.prod(_noise(size, reach.taps) for size, reach in axes) > _MOST_NOISE:
            return math.inf
        points = [size + reach.taps - 1 for size, reach in axes]
        tiles = clips * math.prod(reach.tiles(size) for size, reach in axes)
        filters = math.prod(points) * inputs * outputs
        transforms = math.prod(points) * tiles * (inputs + outputs) * sum(points)
        return (tiles + _FILTER_COST) * filters + transforms * (3 if filters > _CACHED_FLOATS else 1)

    most = [min(_MOST_OUTPUTS, reach.outputs) if reach.taps > 1 else 1 for reach in reaches]
    source, target, filters = [], [], []
    for size, reach in zip(min(itertools.product(*(range(1, n + 1) for n in most)), key=cost), reaches, strict=True):
        b, g, a = matrices(size, reach.taps)
        tiles, points, steps = reach.tiles(size), len(b), (reach.phases, reach.stride, reach.padding)
        source.append(Axis(reach.size, tiles, size, points, points, b.data_ptr() // 4, *steps, reach.dilation))
        target.append(Axis(reach.outputs, tiles, size, size, points, a.data_ptr() // 4, 1, 1, 0, reach.dilation))
        filters.append(_filter_matrix(reach, g))
    return Tiling(tuple(source), tuple(target), reduce(torch.kron, filters))
