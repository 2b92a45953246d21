"""The Hajj paper's labelling rule: the share of motion that departs from the crowd's normal course."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import torch
from scipy import ndimage
from torch import Tensor

from bustle.data.recordings import timeline_of
from bustle.evaluation.scoring import ScoringOptions
from bustle.evaluation.ten_seconds import piece_ends
from bustle.models import cells
from bustle.models.cells import CELL, CHANGE, DIRECTIONS
from bustle.models.places import Places
from bustle.tasks.anomaly.detector import CHUNK
from bustle.tasks.anomaly.sampling import Sampling

_MOVING, _CHANGING = 0.2, 3.0  # Pixels a step, and grey levels.
_FURTHEST_TURN = math.radians(60)
_RARE = 0.1  # Of a place's commonest direction.


def _movers(path: Path, sampling: Sampling) -> Iterator[tuple[float, Tensor, Tensor]]:
    """For each sampled frame: its time, each cell's direction, and whether something moves in it."""
    from bustle.video import decode, unbroken

    for run in unbroken(decode(path)):
        for one in sampling.described(
            run, cells.describe, history=1, flow=Places.flow, chunk=CHUNK, threads=ScoringOptions().threads
        ):
            moving = (cells.speed_of(described := one.values[None]) > _MOVING) & (described[:, CHANGE][0] > _CHANGING)
            yield one.start, cells.direction_of(described), moving


def circling(sampling: Sampling, centre_xy: tuple[float, float], *, clockwise: bool) -> Tensor:
    """bool (directions, h, w): those that are on course at each place."""
    x, y = (
        (torch.arange(side // CELL) + 0.5) * CELL - centre * side
        for side, centre in zip((sampling.width, sampling.height), centre_xy, strict=True)
    )
    course = torch.atan2(y[:, None], x) + (math.pi / 2 if clockwise else -math.pi / 2)  # y points down.
    angles = torch.arange(DIRECTIONS)[:, None, None] * 2 * math.pi / DIRECTIONS
    return (angles - course).cos() > math.cos(_FURTHEST_TURN)


def learned(sampling: Sampling, videos: Iterable[Path]) -> Tensor:
    """The same from normal footage. A place may have several courses, and one where nobody went allows all."""
    counts = torch.zeros(DIRECTIONS, sampling.height // CELL, sampling.width // CELL)
    for path in videos:
        for _, direction, moving in _movers(path, sampling):
            counts.scatter_add_(0, direction, moving.float())
    near = torch.from_numpy(ndimage.gaussian_filter(counts.numpy(), (1, 2, 2), mode=["wrap", "nearest", "nearest"]))
    return near >= _RARE * near.amax(0)


def departing_shares(path: Path, sampling: Sampling, on_course: Tensor) -> list[tuple[float, float, float]]:
    """(start, end, share) for each ten seconds."""
    ends = piece_ends(timeline_of(path).seconds)
    departing, total = defaultdict[int, int](int), defaultdict[int, int](int)
    for time, direction, moving in _movers(path, sampling):
        piece = bisect_right(ends[:-1], time)
        departing[piece] += int((moving & ~on_course.gather(0, direction)).sum())
        total[piece] += int(moving.sum())
    pieces = enumerate(pairwise([0.0, *ends]))
    return [(start, end, departing[piece] / max(total[piece], 1)) for piece, (start, end) in pieces]
