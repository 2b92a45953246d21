"""The default recipes: a few frozen views of a clip or a group, and a linear classifier over them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import roi_align

from bustle.flow import tvl1
from bustle.models import motion
from bustle.models.backbone import Backbone

SNIPPET = 5  # Frames: four flow fields, three changes of speed.
_LUMA = (0.299, 0.587, 0.114)


def _grey(rgb: Tensor) -> Tensor:
    return rgb.float() @ torch.tensor(_LUMA)


def halved_greys(snippets: Tensor) -> np.ndarray:
    return F.avg_pool2d(_grey(snippets), 2).round().to(torch.uint8).numpy()


class ClipViews(nn.Module):
    """Snippets spread over a clip -> (5, D): its look, the look of what moves, and three views of the motion."""

    def __init__(self, *, backbone: str, snippets: int = 4, pretrained: bool = True) -> None:
        super().__init__()
        self.backbone, self.snippets = Backbone(backbone, pretrained=pretrained), snippets

    def frames_wanted(self, length: int) -> np.ndarray:
        middles = (np.arange(self.snippets) + 0.5) * length / self.snippets
        starts = np.rint(middles - SNIPPET / 2).clip(0, max(length - SNIPPET, 0)).astype(int)
        return np.minimum(starts[:, None] + np.arange(SNIPPET), length - 1)

    def forward(self, snippets: Tensor, *context: Any) -> Tensor:
        """`snippets` is uint8 RGB (snippets, 5, S, S, 3)."""
        return self.combine(*self.describe(snippets, self.flow_of(snippets), *context))

    @staticmethod
    def flow_of(snippets: Tensor) -> Tensor:
        """TV-L1 at half the size: (snippets, 4, S/2, S/2, 2)."""
        return torch.from_numpy(np.stack([tvl1(frames, threads=1) for frames in halved_greys(snippets)]))

    @staticmethod
    def combine(views: Tensor, weights: Tensor) -> Tensor:
        return (views * weights).sum(0) / weights.sum(0)

    def describe(self, snippets: Tensor, fields: Tensor, *context: Any) -> tuple[Tensor, Tensor]:
        """Each snippet's own views (snippets, views, D), and their weights (snippets, views, 1)."""
        flow = motion.without_camera(fields.permute(0, 1, 4, 2, 3))
        speed = motion.speeds(flow)
        energy = speed.mean(1).square() + 1e-6

        # Three moments as three colours, so that an image backbone sees change.
        speed_picture = (torch.log1p(2 * speed[:, 1:]) / 2.5).clamp(max=1)
        grey = _grey(snippets)
        change_picture = (0.5 + (grey[:, 2:] - grey[:, 1:-1]) * 2 / 255).clamp(0, 1)

        look, features = self.backbone(snippets[:, SNIPPET // 2].permute(0, 3, 1, 2) / 255)
        weight = F.adaptive_avg_pool2d(speed.mean(1, keepdim=True), features.shape[2:]).square() + 1e-4
        moving_look = (features * weight).sum((2, 3)) / (moved := weight.sum((2, 3)))
        pooled, maps = self.backbone(self._framed([speed_picture, change_picture], energy))
        speed_view, change_view = torch.cat([pooled, maps.mean((2, 3))], 1).chunk(2)

        views = [look, moving_look, speed_view, change_view, *self._statistics(flow, *context)]
        longest, evenly = max(view.shape[1] for view in views), torch.ones_like(moved)
        padded = [F.pad(view, (0, longest - view.shape[1])) for view in views]
        return torch.stack(padded, 1), torch.stack([evenly, moved, *[evenly] * (len(views) - 2)], 1)

    def _framed(self, pictures: Sequence[Tensor], energy: Tensor) -> Tensor:
        """Close-ups of the action, from two pictures of each snippet."""
        side, squares = energy.shape[-1], motion.busiest_squares(energy)
        halves = [roi_align(half, squares, side, half.shape[-1] / side, aligned=True) for half in pictures]
        return torch.cat(halves)

    def _statistics(self, flow: Tensor, *context: Any) -> list[Tensor]:
        return [motion.statistics(flow)]


class GroupViews(ClipViews):
    """The same of a group's crop, and a sixth view: its motion measured against the whole frame."""

    def _framed(self, pictures: Sequence[Tensor], energy: Tensor) -> Tensor:
        """The crop is a close-up already."""
        return torch.cat([F.interpolate(half, 2 * energy.shape[-1], mode="bilinear") for half in pictures])

    def _statistics(self, flow: Tensor, *context: Any) -> list[Tensor]:
        """The context is the crop's width and height, in fractions of the frame."""
        extent = torch.as_tensor(context[0] if context else (1, 1), dtype=flow.dtype)
        return [motion.statistics(flow), motion.statistics(flow * 2 * extent[:, None, None])]


class LinearOverViews(nn.Module):
    """Features are standardised, and each view gets the same total variance, however many features it has."""

    mean: Tensor
    scale: Tensor

    def __init__(self, *, classes: int, channels: int, clip_shape: tuple[int]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels, *clip_shape))
        self.register_buffer("scale", torch.ones(channels, *clip_shape))
        self.linear = nn.Linear(self.mean.numel(), classes)
        nn.init.zeros_(self.linear.weight)
        nn.init.zeros_(self.linear.bias)

    def adapt(self, training_features: Tensor) -> None:
        spread, self.mean = torch.std_mean(training_features, 0)
        varies = spread > 1e-5
        self.scale = torch.where(varies, 1 / (spread * varies.sum(1, keepdim=True).sqrt()), 0)

    def forward(self, views: Tensor) -> Tensor:
        return self.linear(((views - self.mean) * self.scale).flatten(1))
