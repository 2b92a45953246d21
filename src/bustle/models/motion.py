"""Describing the motion in a few snippets: how much there is, how jerky it is, and where."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

_EDGE = 3  # TV-L1 is unreliable this close to the border.
_QUANTILES = (0.5, 0.9, 0.97, 0.99, 0.997, 0.9995)
_NOISE = 0.03  # Pixels. Logarithms are flat below it.


def _length(vectors: Tensor, dim: int) -> Tensor:
    return vectors.square().sum(dim).sqrt()


def _quantiles(values: Tensor, levels: Sequence[float]) -> Tensor:
    """Of (N, M), as (N, levels). `torch.quantile` gives the same, but has no ONNX form."""
    ordered, last = _ascending(values), values.shape[1] - 1
    at = torch.tensor(levels) * last
    return torch.lerp(ordered[:, at.floor().long()], ordered[:, at.ceil().long()], at.frac())


def _ascending(values: Tensor) -> Tensor:
    # NumPy sorts on whole vectors, ten times as fast.
    if torch.compiler.is_exporting() or values.requires_grad:
        return values.sort(-1).values
    return torch.from_numpy(np.sort(values.numpy(), -1))


def without_camera(flow: Tensor) -> Tensor:
    """(snippets, pairs, 2, H, W), less each pair's median, which is the camera's motion; zero at the border."""
    ordered = _ascending(flow[..., ::3, ::3].flatten(-2))
    relative = flow - ordered[..., (ordered.shape[-1] - 1) // 2, None, None]
    return F.pad(relative[..., _EDGE:-_EDGE, _EDGE:-_EDGE], (_EDGE,) * 4)


def speeds(flow: Tensor) -> Tensor:
    return _length(flow, 2)


def statistics(flow: Tensor) -> Tensor:
    """Upper quantiles, since what matters often fills a small part of the frame. A row for each snippet."""
    flow = flow[..., _EDGE:-_EDGE, _EDGE:-_EDGE]
    speed, travel = speeds(flow), _length(flow.mean(1), 1)
    down, across = flow.diff(dim=3)[..., 1:], flow.diff(dim=4)[..., 1:, :]
    measures = (
        speed,
        speeds(flow.diff(dim=1)),  # Acceleration.
        _length(torch.cat([down, across], 2), 2),  # Shear: neighbours that move differently.
        flow[:, :, 0].abs(),
        flow[:, :, 1].abs(),
        travel,
        (speed.mean(1) - travel).clamp_min(0),  # Motion that goes nowhere.
    )
    return torch.cat([(_quantiles(m.flatten(1)[:, ::3], _QUANTILES) + _NOISE).log() for m in measures], 1)


def busiest_squares(energy: Tensor) -> Tensor:
    """For each map (N, S, S), a square around its strongest patch, as `roi_align` rows (index, x1, y1, x2, y2)."""
    count, side, _ = energy.shape
    reach, line = side // 9, torch.arange(side, dtype=energy.dtype)
    blurred = F.avg_pool2d(energy[:, None], (2 * reach + 1, 1), 1, (reach, 0))
    peak = F.avg_pool2d(blurred, (1, 2 * reach + 1), 1, (0, reach)).flatten(1).argmax(1)
    # Weigh by nearness to the peak, so that a passer-by elsewhere does not stretch the square.
    near_x, near_y = (
        torch.exp(-(((line - at[:, None]) / (0.18 * side)) ** 2) / 2) for at in (peak % side, peak // side)
    )
    weight = energy * near_y[:, :, None] * near_x[:, None, :]
    margins = torch.stack([weight.sum(1), weight.sum(2)], 1) / weight.sum((1, 2))[:, None, None]
    centre = margins @ line
    spread = (margins * (line - centre[..., None]) ** 2).sum((1, 2)).sqrt()
    half = (2 * spread).clamp(side / 8, side / 2)[:, None]
    centre = centre.clamp(half, side - half)
    return torch.cat([torch.arange(count)[:, None], centre - half, centre + half], 1)
