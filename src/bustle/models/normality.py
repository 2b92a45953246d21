"""What the detectors that learn from normal footage have in common."""

from collections.abc import Iterator
from typing import Protocol

import torch
from torch import Tensor, nn

from bustle.flow import LucasKanadeSettings


class NormalFootage(Protocol):
    """What a detector learns from. It is never in memory as a whole."""

    def count(self, most: int | None = None) -> int:
        """How many frames `chunks` gives."""

    def chunks(self, most: int | None = None) -> Iterator[Tensor]:
        """One pass over described frames, as `forward` takes them; with `most`, over an even sample of that many."""

    def train(self, module: nn.Module, samples: Tensor) -> None:
        """Minimise `module.loss(batch)` under the recipe's `train` settings."""


class Normality(nn.Module):
    """A detector in two steps: describe each frame, then judge each place from a few descriptions around it."""

    history = 0  # The earlier frames that a description needs.
    reach = 0  # The descriptions that a judgement needs, on either side.
    flow: LucasKanadeSettings | None = None  # How to measure the flow that it is given, if it wants any.

    @property
    def suits_gpu(self) -> bool:
        """With flow, most of the work is the CPU's, and the rest is usually too small for a GPU to gain on."""
        return not self.flow

    def describe(self, frames: Tensor, flow: Tensor | None = None) -> Tensor:
        """uint8 grey (T, H, W), and perhaps flow (T-1, H, W, 2) -> (T - history, C, h, w)."""
        raise NotImplementedError

    def forward(self, described: Tensor) -> Tensor:
        """(N + 2·reach, C, h, w) -> heat (N, h, w), on any scale. Higher is less normal."""
        raise NotImplementedError

    def assess(self, described: Tensor) -> Tensor:
        """The part of `forward` that takes each frame alone. Split off, it runs once a frame, and on all threads."""
        return described

    def judge(self, assessed: Tensor) -> Tensor:
        """The rest of `forward`."""
        return self(assessed)

    def learn(self, footage: NormalFootage) -> None:
        raise NotImplementedError


class Gaussian(nn.Module):
    """Fitted from running sums, so that its memory does not grow with the samples."""

    mean: Tensor
    whitener: Tensor

    def __init__(self, features: int, shrinkage: float = 0.01) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("whitener", torch.eye(features))
        self._shrinkage = shrinkage

    def fit(self, batches: Iterator[tuple[Tensor, Tensor]]) -> None:
        """Each batch is samples (N, features) with their weights (N,)."""
        size = len(self.mean)
        device = self.mean.device
        summed_on = device if device.type == "cuda" else torch.device("cpu")  # Apple's GPUs have no float64.
        sums = torch.zeros(size + 1, size + 1, dtype=torch.float64, device=summed_on)
        for samples, weights in batches:
            extended = nn.functional.pad(samples.to(summed_on).double(), (0, 1), value=1.0)
            sums += (extended * weights.to(summed_on)[:, None]).T @ extended
        moments = sums / sums[-1, -1].clamp_min(1e-9)
        mean = moments[-1, :-1]
        covariance = moments[:-1, :-1] - mean[:, None] * mean
        covariance.diagonal().add_(self._shrinkage * covariance.diagonal().mean() + 1e-6)
        whitener = torch.linalg.inv(torch.linalg.cholesky(covariance)).T
        self.mean, self.whitener = mean.float().to(device), whitener.float().to(device)

    def forward(self, samples: Tensor) -> Tensor:
        """The Mahalanobis distance of (..., features)."""
        whitened = (samples - self.mean.to(samples.dtype)) @ self.whitener.to(samples.dtype)
        return torch.linalg.vector_norm(whitened, dim=-1, dtype=torch.float32)
