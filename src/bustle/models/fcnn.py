"""The Hajj paper's two classifiers of motion-vector images (Bhuiyan et al., 2023), and those images."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bustle.flow import LucasKanadeSettings
from bustle.models.layers import scaled, start_as_keras
from bustle.support.errors import BustleError


def motion_vectors(flow: Tensor, side: int) -> Tensor:
    """(N, H, W, 2) -> (N, side, side, 2). Weighted by speed, so that still ground does not dilute a small walker."""
    u, v = flow.unbind(-1)
    weight = (u * u + v * v).sqrt() + 1e-3
    means = F.adaptive_avg_pool2d(torch.stack([u * weight, v * weight, weight], 1), side)
    return (means[:, :2] / means[:, 2:]).permute(0, 2, 3, 1)


class DrawVectors(nn.Module):
    """(N, side, side, 2) -> (N, 1, tile·side, tile·side): one channel that keeps direction as well as speed."""

    tile: int  # Pixels of the image for each vector.
    flow: LucasKanadeSettings  # How its vectors are measured.

    def forward(self, vectors: Tensor) -> Tensor:
        u, v = vectors.float()[:, :, None, :, None].unbind(-1)
        x = torch.arange(self.tile, device=vectors.device) - (self.tile - 1) / 2
        return self.shade(u, v, x, x[:, None, None]).flatten(3, 4).flatten(1, 2)[:, None]

    def shade(self, u: Tensor, v: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """The brightness at (x, y) from the middle of the tile of the vector (u, v)."""
        raise NotImplementedError


class DrawSlopes(DrawVectors):
    """Each tile's gradient is its vector, so a convolution can read velocity off it. Standing still is 0."""

    tile, flow = 4, LucasKanadeSettings(reach=3)  # A wider window blends one walker into the crowd.

    def shade(self, u: Tensor, v: Tensor, x: Tensor, y: Tensor) -> Tensor:
        return (x * u + y * v) / (self.tile / 2)


class DrawStrokes(DrawVectors):
    """Each vector is a stroke that brightens towards its tip, between 0 and 1. Its length levels off with speed."""

    tile, flow = 8, LucasKanadeSettings()

    def shade(self, u: Tensor, v: Tensor, x: Tensor, y: Tensor) -> Tensor:
        speed = (u * u + v * v).sqrt() + 1e-6
        along, aside = (x * u + y * v) / speed, (x * v - y * u) / speed
        length = self.tile / 2 * speed / (speed + 0.7)
        stroke = (1.2 - aside.abs()).clamp(0, 1) * (length + 0.5 - along.abs()).clamp(0, 1) * length.clamp(max=1)
        return stroke * (0.55 + 0.45 * along / (length + 0.5))


IMAGES: dict[str, type[DrawVectors]] = {"slopes": DrawSlopes, "strokes": DrawStrokes}


def _channels_last(network: nn.Module) -> nn.Module:
    """The layout in which 2D convolutions and pools are fastest."""
    return network.to(memory_format=torch.channels_last)


def _pool(side: int | None, shape: tuple[int, int]) -> tuple[nn.Module, tuple[int, int]]:
    """A max pool over a map of that shape, or with no `side` over all of it; and the shape that it leaves."""
    if side is None:
        return nn.MaxPool2d(shape), (1, 1)
    if not 1 <= side <= min(shape):
        raise BustleError(f"model.pools has {side}, for a map that is {min(shape)} wide. Take 1 to that, or null.")
    return nn.MaxPool2d(side), (shape[0] // side, shape[1] // side)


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
        pools: Sequence[int | None] = (2, 2),  # For stored weights that name none.
    ) -> None:
        if not isinstance(pools, Sequence) or len(pools) != 2:
            raise BustleError(f"model.pools takes the sides of two pools, as in [4,null], not {pools}.")
        first_pool, shape = _pool(pools[0], clip_shape)
        second_pool, shape = _pool(pools[1], shape)
        first, second = scaled(64, width), scaled(32, width)
        super().__init__(
            *(nn.Conv2d(1, first, 5, padding=2), nn.ReLU(inplace=True), first_pool, nn.Dropout(dropout)),
            *(nn.Conv2d(first, second, 5, padding=2), nn.ReLU(inplace=True), second_pool, nn.Dropout(dropout)),
            nn.Flatten(),
            *(nn.Linear(second * shape[0] * shape[1], dense[0]), nn.ReLU()),
            *(nn.Linear(dense[0], dense[1]), nn.ReLU()),
            nn.Linear(dense[1], classes),
        )
        start_as_keras(self)
        _channels_last(self)


def resnet50(*, classes: int, width: float = 1.0, blocks: Sequence[int] = (3, 4, 6, 3)) -> nn.Module:
    from timm.models.resnet import Bottleneck, ResNet

    channels = tuple(scaled(count, width) for count in (64, 128, 256, 512))
    return _channels_last(ResNet(Bottleneck, tuple(blocks), num_classes=classes, in_chans=1, channels=channels))  # type: ignore[arg-type]
