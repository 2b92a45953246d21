"""Any plain `nn.Conv3d`, fitted to kernels that take channels eight at a time."""

import copy
import math
from typing import Any

import numpy as np
from numba import prange
from torch import Tensor, nn
from torch.nn import functional as F

from bustle.acceleration.cpu.launch import boxed, serial, threaded
from bustle.acceleration.cpu.pointwise import pointwise
from bustle.acceleration.cpu.tiled import convolve
from bustle.acceleration.cpu.vectors import clear, floats
from bustle.acceleration.cpu.winograd import Reach, reaches_of
from bustle.acceleration.volumes import OCTET, dense

# For each input channel, and each clip.
FEW_WEIGHTS, FEW_PLACES = 1000, 20_000


@serial
def _join_frame(index: int, y: int, x: int, inputs: int, size: tuple[int, ...], reaches: tuple[Reach, ...]) -> None:
    (length, height, width, channels), (time, down, across) = size, reaches
    y += index * height * width * channels
    clear(y, height * width * channels)
    for phase in range(time.stride * down.stride):
        frame = index % length * time.stride - time.padding + phase // down.stride
        for row in range(height):
            seen = row * down.stride - down.padding + phase % down.stride
            if 0 <= frame < time.size and 0 <= seen < down.size:
                line = floats(x + ((index // length * time.size + frame) * down.size + seen) * across.size * inputs)
                run = across.stride * inputs
                for column in range(width):
                    out, start = (
                        floats(y + (row * width + column) * channels + phase * run),
                        column * run - across.padding * inputs,
                    )
                    for at in range(max(-start, 0), min(run, across.size * inputs - start)):
                        out[at] = line[start + at]


@threaded
def _join_frames(frames: int, arguments: Any) -> None:
    box = boxed(arguments)
    for index in prange(frames):
        _join_frame(np.int64(index), *box[0])


def _with_phases_as_channels(x: Tensor, weight: Tensor, reaches: tuple[Reach, ...]) -> tuple[Tensor, Tensor]:
    """A first layer's two or three channels would leave most of each vector empty."""
    channels = x.shape[1] * math.prod(reach.stride for reach in reaches)
    size = (*(reach.joined.size for reach in reaches), channels + -channels % OCTET)
    _join_frames(len(x) * size[0], joined := x.new_empty((len(x), *size)), dense(x), x.shape[1], size, reaches)
    weight = F.pad(weight, [n for reach in reversed(reaches) for n in (0, -reach.kernel % reach.stride)])
    weight = weight.reshape(*weight.shape[:2], *(n for reach in reaches for n in (reach.taps, reach.stride)))
    return joined.movedim(-1, 1), weight.permute(0, 3, 5, 7, 1, 2, 4, 6).flatten(1, 4)


def _padded(tensor: Tensor, first: int, second: int) -> Tensor:
    return F.pad(tensor, (0,) * 7 + (second, 0, first)) if first or second else tensor


class Convolution(nn.Conv3d):
    def _saves_less_than_its_transforms_cost(self, x: Tensor) -> bool:
        small_and_strided = max(self.stride[1:]) > 1 and x.shape[2:].numel() < FEW_PLACES
        half_empty = self.in_channels * math.prod(self.stride) <= OCTET // 2
        return (small_and_strided or half_empty) and self.weight.numel() // self.in_channels < FEW_WEIGHTS

    def forward(self, x: Tensor) -> Tensor:
        weight, inputs, outputs = self.weight, self.in_channels, self.out_channels
        reaches = reaches_of(self, x)
        if x.ndim != 5 or x.shape[1] != inputs or x.shape[2:].numel() < 2 or min(r.outputs for r in reaches) < 1:
            return super().forward(x)  # Too small to matter, or a fault that PyTorch names.
        if self._saves_less_than_its_transforms_cost(x):
            return super().forward(x)
        if inputs < OCTET and max(self.dilation) == 1 and not x.requires_grad:
            (x, weight), reaches = _with_phases_as_channels(x, weight, reaches), tuple(r.joined for r in reaches)
        x = _padded(x, 0, -x.shape[1] % OCTET)
        weight = _padded(weight, -outputs % OCTET, x.shape[1] - weight.shape[1])
        y = pointwise(x, weight) if all(r[1:4] == (1, 1, 0) for r in reaches) else convolve(x, weight, reaches)
        y = y[:, :outputs] if outputs % OCTET else y
        return y if self.bias is None else y + self.bias.view(-1, 1, 1, 1)


def convolution(conv: nn.Conv3d) -> nn.Module:
    """A shallow copy of the layer, so that a network may go on reading its attributes."""
    if all(1 in pair for pair in zip(conv.stride, conv.dilation, strict=True)):
        conv = copy.copy(conv)
        conv.__class__ = Convolution
    return conv
