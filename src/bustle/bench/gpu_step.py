"""A training step on a GPU: beside plain eager PyTorch, beside float32, and beside the card's limits."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from bustle.bench.models import CLASSES
from bustle.tasks.classifier import blueprint_for
from bustle.tasks.module import make_optimizer
from bustle.tasks.recipe import Recipe
from bustle.tasks.step import TrainingStep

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


@dataclass(frozen=True)
class Limits:
    bytes_a_second: float
    flops: float

    @classmethod
    def measure(cls) -> "Limits":
        """A large copy, counting bytes read and written, and a large bfloat16 matrix product."""
        block = torch.randn(8, 8192, 8192, dtype=torch.bfloat16, device="cuda")
        copying, multiplying = (gpu_seconds(work, 0.02) for work in (block.clone, lambda: block[0] @ block[1]))
        return cls(2 * block.nbytes / copying, 2 * 8192**3 / multiplying)

    def floor(self, step: TrainingStep) -> float:
        """Seconds, if each convolution ran at whichever limit binds it, and all other layers were free."""
        network, least = copy.deepcopy(step.classifier.network).to("meta"), []

        def note(conv: nn.Conv3d, inputs: tuple[Tensor], output: Tensor) -> None:
            moved, flops = 2 * (inputs[0].numel() + output.numel()), 2 * output.numel() * conv.weight[0].numel()
            passes = 3 if inputs[0].requires_grad else 2
            least.append(passes * max(moved / self.bytes_a_second, flops / self.flops))

        for layer in network.modules():
            if isinstance(layer, nn.Conv3d):
                layer.register_forward_hook(note)
        network(torch.empty(len(step.batch[1]), *step.example.shape[1:], device="meta"))
        return sum(least)


class PlainStep:
    """The same network in PyTorch's default layout, with cuDNN's autotuner on and its input already normalised."""

    def __init__(self, step: TrainingStep, recipe: Recipe, *, mixed: bool = True) -> None:
        self.network, self._loss, self._mixed = copy.deepcopy(step.classifier.network), step.classifier.loss, mixed
        for parameter in self.network.parameters():
            parameter.data, parameter.grad = parameter.data.clone(memory_format=torch.contiguous_format), None
        self._optimizer = make_optimizer(self.network, recipe.train)
        self._inputs, self._labels = step.classifier.blueprint.to_input()(step.batch[0]).contiguous(), step.batch[1]

    def gradients(self) -> Tensor:
        """Returns the logits."""
        self._optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, self._mixed):
            loss = self._loss(logits := self.network(self._inputs), self._labels)
        loss.backward()
        return logits.detach()

    def __call__(self) -> None:
        with torch.backends.cudnn.flags(enabled=True, benchmark=True, deterministic=False):
            self.gradients()
            self._optimizer.step()


def training_step(recipe: Recipe, batch: int) -> TrainingStep:
    torch.manual_seed(0)
    return TrainingStep(blueprint_for(recipe, CLASSES), recipe.train, recipe.machine, batch)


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
    ours = outcome(torch.cat([piece.logits for piece in step.learner.gradients(step.batch)]), step.classifier.network)

    def from_exact(values: tuple[Tensor, Tensor]) -> Errors:
        return Errors(*(float((value - true).norm() / true.norm()) for value, true in zip(values, exact, strict=True)))

    return from_exact(ours), from_exact(plain)
