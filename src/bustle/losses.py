"""Losses on logits (N, C) and class indices (N,), averaged over the batch.

All work in float32 on log-probabilities, so large logits and bfloat16 inputs are safe.
A loss's `scores` says how logits become the scores that are saved and fused; without one, softmax is used.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class SoftmaxLoss(nn.Module):
    """Cross-entropy over classes that exclude each other."""

    def __init__(self, smoothing: float = 0.0) -> None:
        super().__init__()
        self.smoothing = smoothing

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(logits.float(), labels, label_smoothing=self.smoothing)


class OneVersusRest(nn.Module):
    """Base of the losses that give each class its own sigmoid score."""

    @staticmethod
    def scores(logits: Tensor) -> Tensor:
        return logits.sigmoid()

    @staticmethod
    def terms(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """y, log p_t and 1 - p_t, each (N, C). Equation 1: p_t is p for the true class, else 1 - p."""
        y = labels[:, None] == torch.arange(logits.shape[1], device=logits.device)
        signed = torch.where(y, logits.float(), -logits.float())
        return y, F.logsigmoid(signed), torch.sigmoid(-signed)


class BinaryCrossEntropy(OneVersusRest):
    """Summed over classes, as equation 4 is, so that one learning rate suits both."""

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        _, log_pt, _ = self.terms(logits, labels)
        return -log_pt.sum(1).mean()


class FocalLoss(OneVersusRest):
    """Lin et al., 2017. With gamma = 1 it is equation 2 of the 3D-AIM paper."""

    def __init__(self, gamma: float = 2.0) -> None:
        super().__init__()
        self.gamma = gamma

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        _, log_pt, miss = self.terms(logits, labels)
        # Below gamma = 1 the power's slope is infinite at zero.
        focus = miss.clamp_min(1e-30) ** self.gamma
        return -(focus * log_pt).sum(1).mean()


class SeparationLoss(OneVersusRest):
    """Choi et al., 2024, equations 1 to 4. The gradient flows through the weight too."""

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        y, log_pt, miss = self.terms(logits, labels)
        others = max(logits.shape[1] - 1, 1)
        focal = -miss * log_pt  # (2)
        weight = torch.where(y, miss, miss / others).sum(1)  # (3)
        return (weight * focal.sum(1)).mean()  # (4)


def class_scores(loss: nn.Module, logits: Tensor) -> Tensor:
    """Scores between 0 and 1, in float64 so that confident classes do not tie."""
    own = getattr(loss, "scores", None)
    return own(logits.double()) if own else logits.double().softmax(1)
