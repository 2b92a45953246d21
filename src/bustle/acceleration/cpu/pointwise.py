"""A 1×1×1 convolution: one matrix product, taken a few rows at a time so that both gradients read them once."""

import math
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from bustle.acceleration.cpu.launch import share, threaded
from bustle.acceleration.cpu.matrices import multiply
from bustle.acceleration.volumes import dense, empty_volume

_ROWS = 96


@threaded
def _forward(blocks: int, arguments: tuple[int, ...]) -> None:
    y, x, weight, rows, inputs, outputs = arguments
    for block in prange(blocks):
        row = np.int64(block) * _ROWS
        count = min(_ROWS, rows - row)
        multiply(
            (y + row * outputs, outputs),
            (x + row * inputs, inputs, 1),
            (weight, outputs),
            count,
            inputs,
            outputs,
            False,
        )


@threaded
def _backward(parts: int, arguments: tuple[int, ...]) -> None:
    dx, d_weights, dy, x, weight, rows, inputs, outputs = arguments
    for part in prange(parts):
        start, stop = share(rows, np.int64(part), parts)
        d_weight = d_weights + np.int64(part) * inputs * outputs, inputs
        for row in range(start, stop, _ROWS):
            count, own = min(_ROWS, stop - row), dy + row * outputs
            multiply((dx + row * inputs, inputs), (own, outputs, 1), (weight, inputs), count, outputs, inputs, False)
            multiply(d_weight, (own, 1, outputs), (x + row * inputs, inputs), outputs, count, inputs, row > start)


class _Pointwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        outputs, inputs = weight.shape
        y = empty_volume(x, x.shape[2:], channels=outputs)
        rows = x.numel() // inputs
        _forward(math.ceil(rows / _ROWS), y, x, weight.T.contiguous(), rows, inputs, outputs)
        ctx.save_for_backward(x, weight)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        rows = x.numel() // x.shape[1]
        dx, parts = empty_volume(x, x.shape[2:]), x.new_empty((min(torch.get_num_threads(), rows), *weight.shape))
        _backward(len(parts), dx, parts, dense(dy), x, weight.contiguous(), rows, x.shape[1], len(weight))
        return dx, parts.sum(0)


def pointwise(x: Tensor, weight: Tensor) -> Tensor:
    """Both counts of channels are whole octets."""
    return _Pointwise.apply(dense(x), weight.flatten(1))
