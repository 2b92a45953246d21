"""The Hajj paper's two classifiers of motion-vector images (Bhuiyan et al., 2023), and those images."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bustle.models.layers import scaled, start_as_keras

TILE = 8  # Pixels of the image for each vector.


def motion_vectors(flow: Tensor, side: int) -> Tensor:
    """(N, H, W, 2) -> (N, side, side, 2). Weighted by speed, so that still ground does not dilute a small walker."""
    u, v = flow.unbind(-1)
    weight = (u * u + v * v).sqrt() + 1e-3
    means = F.adaptive_avg_pool2d(torch.stack([u * weight, v * weight, weight], 1), side)
    return (means[:, :2] / means[:, 2:]).permute(0, 2, 3, 1)


class DrawVectors(nn.Module):
    """(N, side, side, 2) -> (N, 1, 8·side, 8·side), between 0 and 1.

    Each vector is a stroke that brightens towards its tip, so one channel keeps direction as well as speed.
    """

    def forward(self, vectors: Tensor) -> Tensor:
        u, v = vectors.float()[:, :, None, :, None].unbind(-1)
        x = torch.arange(TILE, device=vectors.device) - (TILE - 1) / 2
        y, speed = x[:, None, None], (u * u + v * v).sqrt() + 1e-6
        along, aside = (x * u + y * v) / speed, (x * v - y * u) / speed
        length = TILE / 2 * speed / (speed + 0.7)
        stroke = (1.2 - aside.abs()).clamp(0, 1) * (length + 0.5 - along.abs()).clamp(0, 1) * length.clamp(max=1)
        return (stroke * (0.55 + 0.45 * along / (length + 0.5))).flatten(3, 4).flatten(1, 2)[:, None]


class FCNN(nn.Sequential):
    """Figure 1. The paper gives no sizes for the pools or the dense layers: `conf/model/fcnn.yaml` holds ours."""

    def __init__(
        self,
        *,
        classes: int,
        clip_shape: tuple[int, int],
        width: float = 1.0,
        dense: Sequence[int] = (128, 64),
        dropout: float = 0.25,
    ) -> None:
        first, second = scaled(64, width), scaled(32, width)
        super().__init__(
            *(nn.Conv2d(1, first, 5, padding=2), nn.ReLU(inplace=True), nn.MaxPool2d(2), nn.Dropout(dropout)),
            *(nn.Conv2d(first, second, 5, padding=2), nn.ReLU(inplace=True), nn.MaxPool2d(2), nn.Dropout(dropout)),
            nn.Flatten(),
            *(nn.Linear(second * (clip_shape[0] // 4) * (clip_shape[1] // 4), dense[0]), nn.ReLU()),
            *(nn.Linear(dense[0], dense[1]), nn.ReLU()),
            nn.Linear(dense[1], classes),
        )
        start_as_keras(self)


def resnet50(*, classes: int, width: float = 1.0, blocks: Sequence[int] = (3, 4, 6, 3)) -> nn.Module:
    from timm.models.resnet import Bottleneck, ResNet

    channels = tuple(scaled(count, width) for count in (64, 128, 256, 512))
    return ResNet(Bottleneck, tuple(blocks), num_classes=classes, in_chans=1, channels=channels)  # type: ignore[arg-type]
