"""The default recipe: five frozen views of a clip, and a linear classifier over them."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import roi_align

from bustle.flow import tvl1
from bustle.models import motion
from bustle.models.backbone import Backbone

_SNIPPET = 5  # Frames: four flow fields, three changes of speed.
_LUMA = (0.299, 0.587, 0.114)


class ClipViews(nn.Module):
    """Snippets spread over a clip -> (5, D): its look, the look of what moves, and three views of the motion."""

    def __init__(self, *, backbone: str, snippets: int = 4, pretrained: bool = True) -> None:
        super().__init__()
        self.backbone, self._snippets = Backbone(backbone, pretrained=pretrained), snippets

    def frames_wanted(self, length: int) -> np.ndarray:
        middles = (np.arange(self._snippets) + 0.5) * length / self._snippets
        starts = np.rint(middles - _SNIPPET / 2).clip(0, max(length - _SNIPPET, 0)).astype(int)
        return np.minimum(starts[:, None] + np.arange(_SNIPPET), length - 1)

    def forward(self, snippets: Tensor) -> Tensor:
        """`snippets` is uint8 RGB (snippets, 5, S, S, 3). Flow and close-ups are at half that size."""
        grey = snippets.float() @ torch.tensor(_LUMA)
        halved = F.avg_pool2d(grey, 2).round().to(torch.uint8).numpy()
        fields = torch.from_numpy(np.stack([tvl1(frames, threads=1) for frames in halved]))
        flow = motion.without_camera(fields.permute(0, 1, 4, 2, 3))
        speed = motion.speeds(flow)
        energy = speed.mean(1).square() + 1e-6

        look, features = self.backbone(snippets[:, _SNIPPET // 2].permute(0, 3, 1, 2) / 255)
        weight = F.adaptive_avg_pool2d(speed.mean(1, keepdim=True), features.shape[2:]).square() + 1e-4
        moving_look = (features * weight).sum((0, 2, 3)) / weight.sum()

        # Three moments as three colours, so that an image backbone sees change: around the action, close up.
        speed_picture = (torch.log1p(2 * speed[:, 1:]) / 2.5).clamp(max=1)
        change_picture = (0.5 + grey.diff(dim=1)[:, 1:] * 2 / 255).clamp(0, 1)
        squares, side = motion.busiest_squares(energy), energy.shape[-1]
        close_ups = [
            roi_align(picture, squares, side, picture.shape[-1] / side, aligned=True)
            for picture in (speed_picture, change_picture)
        ]
        pooled, maps = self.backbone(torch.cat(close_ups))
        speed_view, change_view = torch.cat([pooled, maps.mean((2, 3))], 1).unflatten(0, (2, -1)).mean(1)

        views = [look.mean(0), moving_look, speed_view, change_view, motion.statistics(flow)]
        return nn.utils.rnn.pad_sequence(views, batch_first=True)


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
