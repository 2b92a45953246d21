"""Batch norm and its activation as one layer, which keeps only its input for the backward pass."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor, nn
from triton.language import constexpr, tensor

from bustle.models.fused.affine import Passes
from bustle.models.fused.tiles import OCTET, dense, suits

ACTIVATIONS: dict[type, str] = {nn.ReLU: "relu", nn.SiLU: "silu", nn.Identity: "none"}
_kernel = triton.jit(do_not_specialize=["parts", "rows", "channels", "learnt"])


@triton.jit
def _add_parts(SUMS: tensor, parts: tensor, channels: tensor, channel: tensor) -> Any:
    first, second = tl.zeros((256, 8), tl.float32), tl.zeros((256, 8), tl.float32)
    for start in range(0, parts, 256):
        part = start + tl.arange(0, 256)[:, None]
        place = SUMS + part * 2 * channels + channel[None, :]
        first += tl.load(place, part < parts, 0)
        second += tl.load(place + channels, part < parts, 0)
    return tl.sum(first, 0), tl.sum(second, 0)


@_kernel
def _statistics(
    SUMS: tensor, WEIGHT: tensor, BIAS: tensor, MEAN: tensor, VARIANCE: tensor, BATCHES: tensor, OUT: tensor,
    parts: tensor, rows: tensor, channels: tensor, learnt: tensor, momentum: tensor, eps: tensor, TRAINING: constexpr,
) -> None:  # fmt: skip
    channel = tl.program_id(0) * 8 + tl.arange(0, 8)
    real = channel < learnt
    mean, variance = tl.load(MEAN + channel, real, 0), tl.load(VARIANCE + channel, real, 1)
    if TRAINING:
        total, squares = _add_parts(SUMS, parts, channels, channel)
        old_mean, old_variance = mean, variance
        mean = total / rows
        variance = tl.maximum(squares / rows - mean * mean, 0.0)
        tl.store(MEAN + channel, old_mean + momentum * (mean - old_mean), real)
        tl.store(VARIANCE + channel, old_variance + momentum * (variance * rows / (rows - 1) - old_variance), real)
        if tl.program_id(0) == 0:
            tl.store(BATCHES, tl.load(BATCHES) + 1)
    inverse = tl.rsqrt(variance + eps)
    scale = tl.load(WEIGHT + channel, real, 0) * inverse
    tl.store(OUT + channel, scale)
    tl.store(OUT + channels + channel, tl.load(BIAS + channel, real, 0) - mean * scale)
    tl.store(OUT + 2 * channels + channel, mean)
    tl.store(OUT + 3 * channels + channel, inverse)


@_kernel
def _gradients(SUMS: tensor, STATISTICS: tensor, OUT: tensor, parts: tensor, rows: tensor, channels: tensor) -> None:
    channel = tl.program_id(0) * 8 + tl.arange(0, 8)
    d_bias, d_scale = _add_parts(SUMS, parts, channels, channel)
    scale = tl.load(STATISTICS + channel)
    mean, inverse = tl.load(STATISTICS + 2 * channels + channel), tl.load(STATISTICS + 3 * channels + channel)
    d_weight = (d_scale - mean * d_bias) * inverse
    slope = -scale * inverse * d_weight / rows
    tl.store(OUT + channel, slope)
    tl.store(OUT + channels + channel, -scale * d_bias / rows - slope * mean)
    tl.store(OUT + 2 * channels + channel, d_weight)
    tl.store(OUT + 3 * channels + channel, d_bias)


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, norm: nn.BatchNorm3d, activation: str) -> Tensor:
        passes, channels = Passes(x, 1, activation), x.shape[1]
        statistics = x.new_empty((4, channels), dtype=torch.float32)
        sums = passes.sums() if norm.training else statistics
        _statistics[(channels // OCTET,)](
            *(sums, weight, bias, norm.running_mean, norm.running_var, norm.num_batches_tracked, statistics),
            *(sums.shape[1], passes.rows, channels, len(weight), norm.momentum, norm.eps, norm.training),
        )
        ctx.save_for_backward(x, statistics)
        ctx.activation, ctx.learnt = activation, len(weight)
        return passes.apply(statistics[0], statistics[1])

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, statistics = ctx.saved_tensors
        passes, channels, out = Passes(x, 1, ctx.activation), x.shape[1], torch.empty_like(statistics)
        sums = passes.gradient_sums(dy, statistics[0], statistics[1])
        _gradients[(channels // OCTET,)](sums, statistics, out, sums.shape[1], passes.rows, channels)
        dx = passes.input_gradient(dy, statistics[0], statistics[1], out[0], out[1])
        return dx, out[2, : ctx.learnt], out[3, : ctx.learnt], None, None


class FusedNorm(nn.Module):
    """Channels beyond the norm's own are padding, and come out as zeros."""

    def __init__(self, norm: nn.BatchNorm3d, activation: nn.Module) -> None:
        super().__init__()
        self.norm, self.activation = norm, activation

    @staticmethod
    def takes(layer: nn.Module) -> bool:
        return type(layer) is nn.BatchNorm3d and layer.affine and layer.track_running_stats and bool(layer.momentum)

    def forward(self, x: Tensor) -> Tensor:
        frozen = torch.is_grad_enabled() and not self.norm.training
        if frozen or not suits(x):
            own = self.norm.num_features
            return nn.functional.pad(self.activation(self.norm(x[:, :own])), (0,) * 7 + (x.shape[1] - own,))
        activation = ACTIVATIONS[type(self.activation)]
        return _Normalise.apply(dense(x), self.norm.weight, self.norm.bias, self.norm, activation)
