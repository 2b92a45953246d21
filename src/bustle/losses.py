"""Losses on logits (N, C) and labels, averaged over the batch.

Labels are class indices (N,), or soft labels (N, C) whose rows sum to 1, as mixup makes them.
All work in float32 on log-probabilities, so large logits and bfloat16 inputs are safe.
A loss's `scores` says how logits become the scores that are saved and fused; without one, softmax is used.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class SoftmaxLoss(nn.Module):
    """Cross-entropy over classes that exclude each other."""

    soft_labels = True

    def __init__(self, smoothing: float = 0.0) -> None:
        super().__init__()
        self.smoothing = smoothing

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(logits.float(), labels, label_smoothing=self.smoothing)


class OneVersusRest(nn.Module):
    """Base of the losses that give each class its own sigmoid score."""

    soft_labels = True

    @staticmethod
    def scores(logits: Tensor) -> Tensor:
        return logits.sigmoid()

    @staticmethod
    def terms(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """y, log p_t and 1 - p_t, each (2, N, C). Equation 1: p_t is p if the class is the true one, else 1 - p.

        The first axis has those two cases, and y says how much each counts: the label, and 1 minus the label.
        """
        if not labels.is_floating_point():
            labels = (labels[:, None] == torch.arange(logits.shape[1], device=logits.device)).float()
        signed = torch.stack([logits.float(), -logits.float()])
        return torch.stack([labels, 1 - labels]), F.logsigmoid(signed), torch.sigmoid(-signed)


class BinaryCrossEntropy(OneVersusRest):
    """Summed over classes, as equation 4 is, so that one learning rate suits both."""

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        y, log_pt, _ = self.terms(logits, labels)
        return -(y * log_pt).sum(0).sum(1).mean()


class MeanBinaryCrossEntropy(BinaryCrossEntropy):
    """Averaged over classes, as in Keras, so that its values compare with those of the GLBRF paper."""

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        return super().forward(logits, labels) / logits.shape[1]


class FocalLoss(OneVersusRest):
    """Lin et al., 2017. With gamma = 1 it is equation 2 of the 3D-AIM paper."""

    def __init__(self, gamma: float = 2.0) -> None:
        super().__init__()
        self.gamma = gamma

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        y, log_pt, miss = self.terms(logits, labels)
        # Below gamma = 1 the power's slope is infinite at zero.
        focus = miss.clamp_min(1e-30) ** self.gamma
        return -(y * focus * log_pt).sum(0).sum(1).mean()


class SeparationLoss(OneVersusRest):
    """Choi et al., 2024, equations 1 to 4. The gradient flows through the weight too."""

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        y, log_pt, miss = self.terms(logits, labels)
        others = max(logits.shape[1] - 1, 1)
        miss = y * miss
        focal = (-miss * log_pt).sum(0)  # (2)
        weight = (miss[0] + miss[1] / others).sum(1)  # (3)
        return (weight * focal.sum(1)).mean()  # (4)


def mean_loss(loss: nn.Module, logits: Tensor, labels: Tensor) -> Tensor:
    """Any loss on either kind of labels. One without `soft_labels = True` is given class indices only.

    Soft labels are then taken apart into a weighted sum of hard ones, so mixup gives λ loss(a) + (1 - λ) loss(b).
    """
    if not labels.is_floating_point() or getattr(loss, "soft_labels", False):
        return loss(logits, labels)
    terms, left = [], labels.clone()
    while (share := (largest := left.max(1)).values.min()) > 1e-6:
        terms.append(share * loss(logits, largest.indices))
        left[torch.arange(len(left)), largest.indices] -= share
    return torch.stack(terms).sum()


def class_scores(loss: nn.Module, logits: Tensor) -> Tensor:
    """Scores between 0 and 1, in float64 so that confident classes do not tie."""
    own = getattr(loss, "scores", None)
    return own(logits.double()) if own else logits.double().softmax(1)
