"""`train.balance=weights`: every class counts alike in the gradient, under any loss."""

import torch
from torch import Tensor


def class_weights(labels: Tensor, classes: int) -> Tensor:
    """Inverse frequencies, whose mean over the samples is 1, so that the learning rate keeps its meaning."""
    counts = torch.bincount(labels, minlength=classes)
    return torch.where(counts > 0, len(labels) / (counts * counts.count_nonzero()), 0)


def weighted(logits: Tensor, labels: Tensor, weights: Tensor | None) -> tuple[Tensor, Tensor]:
    """Logits and labels on which a loss has the gradient of its class-weighted form.

    A loss returns only its batch's mean, so each sample's weight goes on the gradient of its logits. The weights are
    not normalised within a batch, which would make them depend on how it is shared out.
    """
    if weights is None:
        return logits, labels
    if labels.is_floating_point():  # After mixup: λ w(a) loss(a) + (1 - λ) w(b) loss(b).
        each = (labels * weights).sum(1, keepdim=True)
        labels = labels * weights / each
    else:
        each = weights[labels, None]
    return logits.detach() + each * (logits - logits.detach()), labels
