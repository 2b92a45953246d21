"""I3D: GoogLeNet inflated to three dimensions (Carreira and Zisserman, 2017)."""

import math

import torch
from torch import Tensor, nn

from bustle.models.layers import ConvUnit, Head, MaxPool, scaled

# Each inception module's channels: 1×1×1; reduce, then 3×3×3; the same again; after pooling.
_STAGES = (
    ((64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)),
    (
        (192, 96, 208, 16, 48, 64),
        (160, 112, 224, 24, 64, 64),
        (128, 128, 256, 24, 64, 64),
        (112, 144, 288, 32, 64, 64),
        (256, 160, 320, 32, 128, 128),
    ),
    ((256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)),
)


class Inception(nn.Module):
    def __init__(self, inputs: int, counts: list[int]) -> None:
        super().__init__()
        point, reduce_a, cube_a, reduce_b, cube_b, pooled = counts
        self.outputs = point + cube_a + cube_b + pooled
        self.branches = nn.ModuleList(
            [
                ConvUnit(inputs, point),
                nn.Sequential(ConvUnit(inputs, reduce_a), ConvUnit(reduce_a, cube_a, (3, 3, 3))),
                nn.Sequential(ConvUnit(inputs, reduce_b), ConvUnit(reduce_b, cube_b, (3, 3, 3))),
                nn.Sequential(MaxPool((3, 3, 3)), ConvUnit(inputs, pooled)),
            ]
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self.branches], 1)


class I3D(nn.Sequential):
    """`depth` is the share of each stage's inception modules that is kept."""

    def __init__(
        self, *, classes: int, channels: int = 3, width: float = 1.0, depth: float = 1.0, dropout: float = 0.5
    ) -> None:
        stem, inputs = scaled(64, width), scaled(192, width)
        layers: list[nn.Module] = [
            ConvUnit(channels, stem, (7, 7, 7), (2, 2, 2)),
            MaxPool((1, 3, 3), (1, 2, 2)),
            ConvUnit(stem, stem),
            ConvUnit(stem, inputs, (3, 3, 3)),
        ]
        pools = (
            MaxPool((1, 3, 3), (1, 2, 2)),
            MaxPool((3, 3, 3), (2, 2, 2)),
            nn.MaxPool3d(2, 2, ceil_mode=True),
        )
        for pool, stage in zip(pools, _STAGES, strict=True):
            layers.append(pool)
            for counts in stage[: math.ceil(len(stage) * depth)]:
                layers.append(module := Inception(inputs, [scaled(count, width) for count in counts]))
                inputs = module.outputs
        super().__init__(*layers, Head(inputs, classes, dropout))
