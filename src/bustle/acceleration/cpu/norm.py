"""Batch norm's coefficients, from the sums of each part of its input."""

import math

from torch import Tensor, nn

from bustle.acceleration.cpu.launch import serial, unthreaded
from bustle.acceleration.cpu.vectors import floats


@serial
def _added(sums: int, parts: int, channels: int) -> tuple[float, float]:
    first = second = 0.0
    for at in range(0, 2 * parts * channels, 2 * channels):
        first, second = first + floats(sums)[at], second + floats(sums)[at + channels]
    return first, second


@serial
def _put(out: int, channels: int, values: tuple[float, ...]) -> None:
    for row in range(4):
        floats(out)[row * channels] = values[row]


@unthreaded
def _statistics(
    sums: int, weight: int, bias: int, means: int, variances: int, out: int,
    parts: int, rows: int, channels: int, learnt: int, momentum: float, eps: float, training: bool,
) -> None:  # fmt: skip
    for channel in range(learnt):
        kept_mean, kept_variance = floats(means + channel), floats(variances + channel)
        mean, variance = kept_mean[0] + 0.0, kept_variance[0] + 0.0
        if training:
            total, squares = _added(sums + channel, parts, channels)
            mean, variance = total / rows, abs(squares / rows - (total / rows) ** 2)
            kept_mean[0] += momentum * (mean - kept_mean[0])
            kept_variance[0] += momentum * (variance * rows / (rows - 1) - kept_variance[0])
        inverse = 1 / math.sqrt(variance + eps)
        scale = floats(weight)[channel] * inverse
        _put(out + channel, channels, (scale, floats(bias)[channel] - mean * scale, mean, inverse))
    for channel in range(learnt, channels):
        _put(out + channel, channels, (0.0, 0.0, 0.0, 0.0))


@unthreaded
def _gradients(sums: int, statistics: int, out: int, parts: int, rows: int, channels: int) -> None:
    for channel in range(channels):
        (d_bias, d_scale), own = _added(sums + channel, parts, channels), floats(statistics + channel)
        scale, mean, inverse = own[0], own[2 * channels], own[3 * channels]
        d_weight = (d_scale - mean * d_bias) * inverse
        slope = -scale * inverse * d_weight / rows
        _put(out + channel, channels, (slope, -scale * d_bias / rows - slope * mean, d_weight, d_bias))


def norm_statistics(sums: Tensor, rows: int, norm: nn.BatchNorm3d, out: Tensor) -> None:
    _statistics(
        *(sums, norm.weight, norm.bias, norm.running_mean, norm.running_var, out, sums.shape[1], rows),
        *(out.shape[1], norm.num_features, norm.momentum, norm.eps, norm.training),
    )
    if norm.training and (batches := norm.num_batches_tracked) is not None:
        batches.add_(1)


def norm_gradients(sums: Tensor, rows: int, statistics: Tensor, out: Tensor) -> None:
    _gradients(sums, statistics, out, sums.shape[1], rows, out.shape[1])
