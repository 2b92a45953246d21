"""3D-AIM: the three-dimensional atrous inception module and its network (Choi et al., 2024)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from bustle.models.layers import ConvUnit, GlobalAverage, Head, MaxPool, Triple, scaled


class SqueezeExcite(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = scaled(channels, 1 / 16)
        self.gate = nn.Sequential(
            GlobalAverage(), nn.Conv3d(channels, hidden, 1), nn.ReLU(), nn.Conv3d(hidden, channels, 1), nn.Sigmoid()
        )

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gate(x)


class SpaceThenTime(nn.Sequential):
    """A 2D convolution on each frame, then a 1D convolution across frames."""

    def __init__(self, inputs: int, outputs: int, size: int, stride: Triple) -> None:
        super().__init__(
            ConvUnit(inputs, outputs, (1, size, size), (1, stride[1], stride[2])),
            ConvUnit(outputs, outputs, (min(size, 5), 1, 1), (stride[0], 1, 1)),
        )


class FrameAverage(nn.Module):
    """(N, C, T, H, W) -> (N, C, T, 1, 1)."""

    def forward(self, x: Tensor) -> Tensor:
        return x.mean((3, 4), keepdim=True)


class AtrousBlock(nn.Module):
    """Sees each frame at four ranges: one place, two dilations, and the whole frame."""

    def __init__(self, channels: int, rates: Sequence[int]) -> None:
        super().__init__()
        branch = scaled(channels, 1 / 2)
        self.local = nn.ModuleList(
            [ConvUnit(channels, branch), *(ConvUnit(channels, branch, (1, 3, 3), rate=rate) for rate in rates)]
        )
        self.average = FrameAverage()
        self.whole_frame = nn.Sequential(nn.Conv3d(channels, branch, 1), nn.ReLU())
        self.merge = ConvUnit(branch * (len(rates) + 2), channels)

    def forward(self, x: Tensor) -> Tensor:
        local = [branch(x) for branch in self.local]
        context = self.whole_frame(self.average(x)).expand_as(local[0])
        return self.merge(torch.cat([*local, context.contiguous(memory_format=torch.channels_last_3d)], 1))


class InceptionBlock(nn.Module):
    """Sees movement: two (2D + 1D) convolutions of different reach, and max pooling."""

    def __init__(self, inputs: int, outputs: int, stride: Triple) -> None:
        super().__init__()
        quarter, narrow = outputs // 4, scaled(outputs, 1 / 8)
        self.branches = nn.ModuleList(
            [
                SpaceThenTime(inputs, outputs - 2 * quarter, 3, stride),
                nn.Sequential(ConvUnit(inputs, narrow), SpaceThenTime(narrow, quarter, 5, stride)),
                nn.Sequential(MaxPool((3, 3, 3), stride), ConvUnit(inputs, quarter)),
            ]
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self.branches], 1)


class AtrousInceptionModule(nn.Sequential):
    """Figure 3."""

    def __init__(self, inputs: int, outputs: int, stride: Triple, rates: Sequence[int]) -> None:
        super().__init__(AtrousBlock(inputs, rates), InceptionBlock(inputs, outputs, stride), SqueezeExcite(outputs))


class AIM(nn.Sequential):
    """Figure 4. The paper gives no widths, rates or strides: `conf/model/aim.yaml` holds ours."""

    def __init__(
        self,
        *,
        classes: int,
        channels: int = 3,
        width: float = 1.0,
        stem: Sequence[int] = (64, 128),
        modules: Sequence[int] = (192, 320, 512, 768),
        strides: Sequence[Triple] = ((1, 2, 2), (1, 1, 1), (2, 2, 2), (2, 2, 2)),
        rates: Sequence[int] = (2, 4),
        dropout: float = 0.5,
    ) -> None:
        first, *widths = (scaled(count, width) for count in (*stem, *modules))
        super().__init__(
            SpaceThenTime(channels, first, 7, (2, 2, 2)),
            SqueezeExcite(first),
            ConvUnit(first, widths[0], (3, 3, 3), (2, 2, 2)),
            SqueezeExcite(widths[0]),
            *(
                AtrousInceptionModule(inputs, outputs, stride, rates)
                for inputs, outputs, stride in zip(widths[:-1], widths[1:], strides, strict=True)
            ),
            Head(widths[-1], classes, dropout),
        )
