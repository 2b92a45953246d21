"""Batch norm's coefficients, from the sums of each part of its input."""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor, nn
from triton.language import constexpr, tensor

from bustle.acceleration.volumes import OCTET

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


def norm_statistics(sums: Tensor, rows: int, norm: nn.BatchNorm3d, out: Tensor) -> None:
    channels = out.shape[1]
    _statistics[(channels // OCTET,)](
        *(sums, norm.weight, norm.bias, norm.running_mean, norm.running_var, norm.num_batches_tracked, out),
        *(sums.shape[1], rows, channels, norm.num_features, norm.momentum, norm.eps, norm.training),
    )


def norm_gradients(sums: Tensor, rows: int, statistics: Tensor, out: Tensor) -> None:
    _gradients[(out.shape[1] // OCTET,)](sums, statistics, out, sums.shape[1], rows, out.shape[1])
