"""The default recipes: a few frozen views of a clip or a group, and a linear classifier over them."""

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
        """`snippets` is uint8 RGB (snippets, 5, S, S, 3). Flow is measured at half that size."""
        views, _ = self._views(snippets)
        return nn.utils.rnn.pad_sequence(views, batch_first=True)

    def _framed(self, picture: Tensor, energy: Tensor) -> Tensor:
        """A close-up of the action."""
        side = energy.shape[-1]
        return roi_align(picture, motion.busiest_squares(energy), side, picture.shape[-1] / side, aligned=True)

    def _views(self, snippets: Tensor) -> tuple[list[Tensor], Tensor]:
        grey = snippets.float() @ torch.tensor(_LUMA)
        halved = F.avg_pool2d(grey, 2).round().to(torch.uint8).numpy()
        fields = torch.from_numpy(np.stack([tvl1(frames, threads=1) for frames in halved]))
        flow = motion.without_camera(fields.permute(0, 1, 4, 2, 3))
        speed = motion.speeds(flow)
        energy = speed.mean(1).square() + 1e-6

        look, features = self.backbone(snippets[:, _SNIPPET // 2].permute(0, 3, 1, 2) / 255)
        weight = F.adaptive_avg_pool2d(speed.mean(1, keepdim=True), features.shape[2:]).square() + 1e-4
        moving_look = (features * weight).sum((0, 2, 3)) / weight.sum()

        # Three moments as three colours, so that an image backbone sees change.
        speed_picture = (torch.log1p(2 * speed[:, 1:]) / 2.5).clamp(max=1)
        change_picture = (0.5 + grey.diff(dim=1)[:, 1:] * 2 / 255).clamp(0, 1)
        pooled, maps = self.backbone(
            torch.cat([self._framed(speed_picture, energy), self._framed(change_picture, energy)])
        )
        speed_view, change_view = torch.cat([pooled, maps.mean((2, 3))], 1).unflatten(0, (2, -1)).mean(1)

        return [look.mean(0), moving_look, speed_view, change_view, motion.statistics(flow)], flow


class GroupViews(ClipViews):
    """The same of a group's crop, and a sixth view: its motion measured against the whole frame."""

    def forward(self, snippets: Tensor, extent: tuple[float, float] = (1, 1)) -> Tensor:
        """`extent` is the crop's width and height, in fractions of the frame."""
        views, flow = self._views(snippets)
        in_frame = motion.statistics(flow * 2 * torch.tensor(extent)[:, None, None])
        return nn.utils.rnn.pad_sequence([*views, in_frame], batch_first=True)

    def _framed(self, picture: Tensor, energy: Tensor) -> Tensor:
        """The crop is a close-up already."""
        return F.interpolate(picture, 2 * energy.shape[-1], mode="bilinear")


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
