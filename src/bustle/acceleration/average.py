"""Each frame's mean. PyTorch's gives a channels-first gradient, which slows every layer that it reaches."""

from typing import Any

import torch
from torch import Tensor

from bustle.acceleration.kernels import kernels_for
from bustle.acceleration.volumes import dense, suits
from bustle.models.aim import FrameAverage


class _Average(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.shape = clips, channels, frames, *_ = x.shape
        means = kernels_for(x).Passes(x, clips * frames, "none").means()
        return means.view(clips, frames, 1, 1, channels).movedim(-1, 1).to(x.dtype)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Tensor:
        return dense((dy / ctx.shape[3:].numel()).expand(ctx.shape))


class FusedFrameAverage(FrameAverage):
    def forward(self, x: Tensor) -> Tensor:
        return _Average.apply(dense(x)) if suits(x) else super().forward(x)
