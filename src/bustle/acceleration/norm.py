"""Batch norm and its activation as one layer, which keeps only its input for the backward pass."""

from typing import Any

import torch
from torch import Tensor, nn

from bustle.acceleration.kernels import kernels_for
from bustle.acceleration.volumes import dense, suits

ACTIVATIONS: dict[type[nn.Module], str] = {nn.ReLU: "relu", nn.SiLU: "silu", nn.Identity: "none"}


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, norm: nn.BatchNorm3d, activation: str) -> Tensor:
        passes = (kernels := kernels_for(x)).Passes(x, 1, activation)
        statistics = x.new_empty((4, x.shape[1]), dtype=torch.float32)  # Scale, shift, mean and 1 / deviation.
        kernels.norm_statistics(passes.sums() if norm.training else statistics, passes.rows, norm, statistics)
        ctx.save_for_backward(x, statistics)
        ctx.activation, ctx.learnt = activation, len(weight)
        return passes.apply(statistics[0], statistics[1])

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, statistics = ctx.saved_tensors
        passes = (kernels := kernels_for(x)).Passes(x, 1, ctx.activation)
        scale, shift, out = statistics[0], statistics[1], torch.empty_like(statistics)
        kernels.norm_gradients(passes.gradient_sums(dy, scale, shift), passes.rows, statistics, out)
        slope, offset, d_weight, d_bias = out
        return (
            passes.input_gradient(dy, scale, shift, slope, offset),
            d_weight[: ctx.learnt],
            d_bias[: ctx.learnt],
            None,
            None,
        )


class FusedNorm(nn.Module):
    """Channels beyond the norm's own are padding, and come out as zeros."""

    def __init__(self, norm: nn.BatchNorm3d, activation: nn.Module) -> None:
        super().__init__()
        self.norm, self.activation = norm, activation

    def forward(self, x: Tensor) -> Tensor:
        frozen = torch.is_grad_enabled() and not self.norm.training
        own = self.norm.num_features
        if frozen or not suits(x) or x.shape[1] < own:
            return nn.functional.pad(self.activation(self.norm(x[:, :own])), (0,) * 7 + (x.shape[1] - own,))
        activation = ACTIVATIONS[type(self.activation)]
        return _Normalise.apply(dense(x), self.norm.weight, self.norm.bias, self.norm, activation)
