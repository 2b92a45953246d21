"""Motion and look on a grid of small cells, and following a cell's content through time."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional as F

from bustle.models._cell_kernels import box_sums, cell_means, track_means

CELL = 4  # Pixels.
DIRECTIONS = 16
# The channels of a description.
VELOCITY, TEXTURE, CHANGE, GREY, EDGES = slice(0, 2), slice(2, 3), slice(3, 4), slice(4, 5), slice(5, 9)
_PLAINLY = ContextVar("plainly", default=False)


@contextmanager
def plainly() -> Iterator[None]:
    """Within it, this thread takes the plain PyTorch forms, as an export does."""
    token = _PLAINLY.set(True)
    try:
        yield
    finally:
        _PLAINLY.reset(token)


def _is_plain() -> bool:
    return torch.compiler.is_exporting() or _PLAINLY.get()


def describe(frames: Tensor, flow: Tensor | None) -> Tensor:
    """uint8 grey (T, H, W) and flow (T-1, H, W, 2) -> (T-1, 9, H/4, W/4)."""
    assert flow is not None
    if _is_plain():
        means = plain_means(frames, flow)
    else:
        means = torch.from_numpy(cell_means(frames.contiguous().numpy(), flow.contiguous().numpy(), CELL))
    return torch.cat(
        [means[:, VELOCITY] / means[:, TEXTURE], means[:, TEXTURE.start : EDGES.start], means[:, EDGES].sqrt()], 1
    )


def plain_means(frames: Tensor, flow: Tensor) -> Tensor:
    """Each cell's mean of each channel, with the velocity weighted by the texture."""
    grey = frames[:, None].float()
    padded = F.pad(grey[:-1], (1, 1, 1, 1), mode="replicate")
    dx, dy = (padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]) / 2, (padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]) / 2
    energy = dx * dx + dy * dy
    trust = energy / (energy + 50) + 1e-3  # Flow is known only where there is texture.
    u, v = flow[:, None, ..., 0], flow[:, None, ..., 1]
    planes = (u * trust, v * trust, trust, (grey[1:] - grey[:-1]).abs(), grey[:-1])
    edges = (plane.abs() for plane in (dx, dy, dx + dy, dx - dy))
    return torch.cat([_means_of(plane) for plane in (*planes, *edges)], 1)


def _means_of(plane: Tensor) -> Tensor:
    # Rows first: a sum over whole rows runs on vectors, which pooling does not.
    return plane.unflatten(2, (-1, CELL)).sum(3).unflatten(3, (-1, CELL)).sum(4) / CELL**2


def box_means(values: Tensor, rows: int, columns: int) -> Tensor:
    """Over the cells around each, of those that exist."""

    def sums(of: Tensor) -> Tensor:
        if _is_plain():
            return plain_box_sums(of, rows, columns)
        return torch.from_numpy(box_sums(of.flatten(0, 1).contiguous().numpy(), rows, columns)).view(of.shape)

    return sums(values) / sums(torch.ones_like(values[:1, :1]))


def plain_box_sums(values: Tensor, rows: int, columns: int) -> Tensor:
    """Sums of shifted maps are several times as fast as pooling."""
    (height, width), padded = values.shape[-2:], F.pad(values, (columns // 2,) * 2 + (rows // 2,) * 2)
    down = reduce(torch.add, (padded[..., y : y + height, :] for y in range(rows)))
    return reduce(torch.add, (down[..., x : x + width] for x in range(columns)))


def speed_of(velocity: Tensor) -> Tensor:
    """(N, 2, h, w) -> (N, h, w)."""
    return (velocity[:, 0].square() + velocity[:, 1].square()).sqrt()


def direction_of(velocity: Tensor) -> Tensor:
    """Which of the directions is nearest, clockwise on the screen from rightwards."""
    turns = torch.atan2(velocity[:, 1], velocity[:, 0] + 1e-9) / (2 * math.pi)
    return (turns * DIRECTIONS + DIRECTIONS + 0.5).long() % DIRECTIONS


def along_tracks(values: Tensor, reach: int) -> Tensor:
    """(N + 2·reach, C, h, w) -> (N, C, h, w): the mean along the path of what is in each cell.

    The first two channels are the velocity. The highest and the lowest value are dropped, so that one corrupt
    or repeated frame changes nothing.
    """
    if _is_plain() or min(values.shape[2:]) < 2:
        return plain_tracks(values, reach)
    means = track_means(values.flatten(2).contiguous().numpy(), values.shape[3], reach, CELL)
    return torch.from_numpy(means).unflatten(2, values.shape[2:])


def plain_tracks(values: Tensor, reach: int) -> Tensor:
    count, (height, width) = len(values) - 2 * reach, values.shape[2:]
    across, down = ((torch.arange(n, device=values.device) + 0.5) * 2 / n - 1 for n in (width, height))
    places = torch.stack(torch.meshgrid(across, down, indexing="xy"), -1)
    per_pixel = torch.tensor([2 / (CELL * width), 2 / (CELL * height)], device=values.device)
    total = highest = lowest = middle = values[reach : reach + count]
    for way in (1, -1):
        position, found = places, middle
        for step in range(1, reach + 1):
            position = position + way * per_pixel * found[:, :2].permute(0, 2, 3, 1)
            moment = values[reach + way * step :][:count]
            found = F.grid_sample(moment, position, padding_mode="border", align_corners=False)
            total, highest, lowest = total + found, torch.maximum(highest, found), torch.minimum(lowest, found)
    return (total - highest - lowest) / (2 * reach - 1)
