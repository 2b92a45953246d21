"""Squeeze-and-excitation, and the activation after it, as one layer."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bustle.acceleration.kernels import kernels_for
from bustle.acceleration.norm import ACTIVATIONS
from bustle.acceleration.volumes import dense, suits


class _Excite(torch.autograd.Function):
    """The gate is differentiated inside, so that x's gradient by both of its routes is written in one pass."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, gate: Callable[[Tensor], Tensor], activation: str, *weights: Tensor) -> Tensor:
        passes = kernels_for(x).Passes(x, len(x), activation)
        mean = passes.means()
        with torch.enable_grad():
            scale = gate(mean.requires_grad_())
        ctx.save_for_backward(x)
        ctx.inner, ctx.activation = (scale, mean, weights, zero := torch.zeros_like(mean)), activation
        return passes.apply(scale, zero)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        (x,), (scale, mean, weights, zero) = ctx.saved_tensors, ctx.inner
        del ctx.inner
        passes = kernels_for(x).Passes(x, len(x), ctx.activation)
        d_scale = passes.gradient_sums(dy, scale, zero)[:, :, 1].sum(1)
        d_mean, *d_weights = torch.autograd.grad(scale, (mean, *weights), d_scale)
        return passes.input_gradient(dy, scale, zero, zero, d_mean.contiguous() / passes.rows), None, None, *d_weights


class FusedExcite(nn.Module):
    """`squeeze` and `expand` are the gate's two 1×1×1 convolutions. Channels beyond theirs are padding."""

    def __init__(self, squeeze: nn.Conv3d, expand: nn.Conv3d, activation: nn.Module) -> None:
        super().__init__()
        self.squeeze, self.expand, self.activation = squeeze, expand, activation

    def _gate(self, mean: Tensor) -> Tensor:
        """In float32: on so few numbers, casting would cost more than it saves."""
        own = self.squeeze.in_channels
        with torch.autocast(mean.device.type, enabled=False):
            hidden = F.linear(mean[:, :own], self.squeeze.weight.flatten(1), self.squeeze.bias).relu()
            gate = F.linear(hidden, self.expand.weight.flatten(1), self.expand.bias).sigmoid()
        return F.pad(gate, (0, mean.shape[1] - own)) if mean.shape[1] > own else gate

    def forward(self, x: Tensor) -> Tensor:
        if not suits(x):
            return self.activation(x * self._gate(x.mean((2, 3, 4)).float()).to(x.dtype)[..., None, None, None])
        weights = [weight for weight in self.parameters() if weight.requires_grad]
        return _Excite.apply(dense(x), self._gate, ACTIVATIONS[type(self.activation)], *weights)
