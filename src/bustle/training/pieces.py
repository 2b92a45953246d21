"""Taking a batch that does not fit in memory in pieces, under Lightning's automatic optimisation."""

import math
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import torch
from torch import Tensor

from bustle.data.datasets import Batch

Step = Callable[[Any, Batch, int], Tensor]


def split(batch: Batch, step_batch: int) -> list[Batch]:
    """Even pieces of a batch, none of one clip alone, which batch norm could not take."""
    pieces = max(min(math.ceil(len(batch[1]) / step_batch), len(batch[1]) // 2), 1)
    if pieces == 1:
        return [batch]
    return list(zip(batch[0].tensor_split(pieces), batch[1].tensor_split(pieces), strict=True))


class _WithGradients(torch.autograd.Function):
    """A loss whose gradients are known already. Its backward pass hands them to the parameters."""

    @staticmethod
    def forward(ctx: Any, loss: Tensor, gradients: Sequence[Tensor], *parameters: Tensor) -> Tensor:
        ctx.gradients = gradients
        return loss.clone()

    @staticmethod
    def backward(ctx: Any, factor: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(gradient * factor for gradient in ctx.gradients)


def accumulated(
    loss_of: Callable[[Batch], Tensor], pieces: Sequence[Batch], parameters: Sequence[Tensor], scale: float = 1.0
) -> Tensor:
    """The mean loss over all pieces, with the whole batch's gradient. One piece is in memory at a time.

    `scale` keeps float16 gradients from underflowing meanwhile.
    """
    count, losses = sum(len(labels) for _, labels in pieces), []
    sums: dict[Tensor, Tensor] = {}
    for piece in pieces:
        loss = loss_of(piece) * (len(piece[1]) / count)
        with torch.autocast(loss.device.type, enabled=False):
            gradients = torch.autograd.grad(loss * scale, parameters, allow_unused=True)
        for parameter, gradient in zip(parameters, gradients, strict=True):
            if gradient is not None:
                sums[parameter] = torch.add(sums.get(parameter, 0), gradient, alpha=1 / scale)
        losses.append(loss.detach())
    return _WithGradients.apply(torch.stack(losses).sum(), list(sums.values()), *sums)


def in_pieces(training_step: Step) -> Step:
    """Run a `training_step` on at most `machine.step_batch` clips at a time.

    Lightning still sees one loss and one backward pass for the batch, so clipping, `accumulate_grad_batches`,
    schedulers and DDP do not depend on the machine's memory.
    """

    @wraps(training_step)
    def step(module: Any, batch: Batch, batch_idx: int) -> Tensor:
        if len(pieces := split(batch, module.machine.step_batch)) == 1:
            return training_step(module, batch, batch_idx)
        scaler = getattr(module.trainer.precision_plugin, "scaler", None)
        parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
        scale = scaler.get_scale() if scaler else 1.0
        return accumulated(lambda piece: training_step(module, piece, batch_idx), pieces, parameters, scale)

    return step
