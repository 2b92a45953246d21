"""A training step on a GPU: beside plain eager PyTorch, beside float32, and beside the card's limits."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from bustle.bench.peers.step import Limits, PlainStep, training_step
from bustle.tasks.recipe import Recipe

_PIXELS_CHECKED = 4 * 64 * 224 * 224  # In the batch that float32 takes too.


def gpu_seconds(work: Callable[[], object], span: float = 0.25) -> float:
    """The median of three runs of about `span` seconds, after warming up. Calls queue up, as they do in training."""

    def mean_of(calls: int) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            work()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / calls

    mean_of(2)
    calls = max(round(span / mean_of(1)), 2)
    return sorted(mean_of(calls) for _ in range(3))[1]


def card_limits() -> Limits:
    """A large copy, counting bytes read and written, and a large bfloat16 matrix product."""
    block = torch.randn(8, 8192, 8192, dtype=torch.bfloat16, device="cuda")
    copying, multiplying = (gpu_seconds(work, 0.02) for work in (block.clone, lambda: block[0] @ block[1]))
    return Limits(2 * block.nbytes / copying, 2 * 8192**3 / multiplying, 2)


@dataclass(frozen=True)
class Errors:
    """Distances from float32, relative to its norm."""

    logits: float
    gradients: float

    def no_worse_than(self, other: "Errors") -> bool:
        return self.logits <= 1.5 * other.logits + 0.01 and self.gradients <= 1.5 * other.gradients + 0.01


def errors(recipe: Recipe) -> tuple[Errors, Errors]:
    """Ours, and plain bfloat16's, without dropout."""
    recipe = replace(recipe, model=recipe.model | ({"dropout": 0} if "dropout" in recipe.model else {}))
    step = training_step(recipe, min(max(_PIXELS_CHECKED // math.prod(recipe.clip.shape), 2), recipe.train.batch))

    def outcome(logits: Tensor, network: nn.Module) -> tuple[Tensor, Tensor]:
        return logits.float(), torch.cat([p.grad.flatten() for p in network.parameters() if p.grad is not None])

    plain_steps = (PlainStep(step, recipe, mixed=mixed) for mixed in (False, True))
    exact, plain = (outcome(each.gradients(), each.network) for each in plain_steps)
    ours = outcome(torch.cat(step.gradients()[1]), step.classifier.network)

    def from_exact(values: tuple[Tensor, Tensor]) -> Errors:
        return Errors(*(float((value - true).norm() / true.norm()) for value, true in zip(values, exact, strict=True)))

    return from_exact(ours), from_exact(plain)
