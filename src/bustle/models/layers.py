"""Layers that several networks share."""

import math

from torch import Tensor, nn
from torch.nn import functional as F

Triple = tuple[int, int, int]


def scaled(channels: int, width: float) -> int:
    """A channel count at another width, as a multiple of the eight floats in a CPU vector."""
    return max(8, round(channels * width / 8) * 8)


class ConvUnit(nn.Sequential):
    """Convolution, batch norm and ReLU. Only the stride changes the size."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: Triple = (1, 1, 1),
        stride: Triple = (1, 1, 1),
        rate: int = 1,
        *,
        relu: bool = True,
    ) -> None:
        time, height, width = kernel
        padding = (time // 2, rate * (height // 2), rate * (width // 2))
        super().__init__(
            nn.Conv3d(inputs, outputs, kernel, stride, padding, dilation=(1, rate, rate), bias=False),
            nn.BatchNorm3d(outputs),
            nn.ReLU(inplace=True) if relu else nn.Identity(),
        )
        # PyTorch's default is smaller, and before batch norm smaller weights mean a higher effective rate.
        nn.init.kaiming_normal_(self.get_parameter("0.weight"), nonlinearity="relu")


class MaxPool(nn.MaxPool3d):
    """Max pooling in which only the stride changes the size, so that it takes clips of any shape."""

    def __init__(self, kernel: Triple, stride: Triple = (1, 1, 1)) -> None:
        time, height, width = kernel
        super().__init__(kernel, stride, padding=(time // 2, height // 2, width // 2))


class GlobalAverage(nn.Module):
    """(N, C, T, H, W) -> (N, C, 1, 1, 1)."""

    def forward(self, x: Tensor) -> Tensor:
        return x.mean((2, 3, 4), keepdim=True)


class SlidingAverage(nn.Module):
    """The same, as the mean over every place of a kernel, which shrinks to fit a smaller input."""

    def __init__(self, kernel: Triple) -> None:
        super().__init__()
        self.kernel = kernel

    def forward(self, x: Tensor) -> Tensor:
        kernel = [min(pair) for pair in zip(self.kernel, x.shape[2:], strict=True)]
        return F.avg_pool3d(x, kernel, 1).mean((2, 3, 4), keepdim=True)


def start_undecided(classifier: nn.Conv3d | nn.Linear) -> None:
    """Start each class's sigmoid score at chance.

    From one half, the first steps of a sigmoid loss push all scores down so hard that SGD at 0.1 never recovers.
    """
    assert classifier.bias is not None
    nn.init.normal_(classifier.weight, std=0.01)
    nn.init.constant_(classifier.bias, -math.log(max(len(classifier.bias) - 1, 1)))


def start_as_keras(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Conv3d | nn.Linear) and layer.bias is not None:
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)


class Head(nn.Sequential):
    """Average pooling, then a 1×1×1 convolution to one score a class."""

    def __init__(self, inputs: int, classes: int, dropout: float) -> None:
        start_undecided(classifier := nn.Conv3d(inputs, classes, 1))
        super().__init__(GlobalAverage(), nn.Dropout(dropout), classifier, nn.Flatten())
