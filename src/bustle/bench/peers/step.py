"""What a training step is held against: the same network in stock PyTorch, and the hardware's limits."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from bustle.bench.suites.models import CLASSES
from bustle.models.depthwise import DepthwiseConv3d
from bustle.tasks.recipe import Recipe
from bustle.training.model_spec import ModelSpec
from bustle.training.optimization import make_optimizer
from bustle.training.step import TrainingStep


def training_step(recipe: Recipe, batch: int) -> TrainingStep:
    torch.manual_seed(0)
    return TrainingStep(ModelSpec.of(recipe, CLASSES), recipe.train, recipe.machine, batch)


def stock(network: nn.Module, layout: torch.memory_format = torch.contiguous_format) -> nn.Module:
    """A copy with PyTorch's own layers only."""
    network = copy.deepcopy(network)
    for layer in network.modules():
        if type(layer) is DepthwiseConv3d:
            layer.__class__ = nn.Conv3d  # type: ignore[assignment]
    for parameter in network.parameters():
        own = layout if parameter.ndim == 5 else torch.contiguous_format
        parameter.data, parameter.grad = parameter.data.clone(memory_format=own), None
    return network


class PlainStep:
    """Eager, with cuDNN's autotuner on and its input already normalised."""

    def __init__(
        self,
        step: TrainingStep,
        recipe: Recipe,
        *,
        mixed: bool = True,
        layout: torch.memory_format = torch.contiguous_format,
    ) -> None:
        self.network, self._loss, self._mixed = stock(step.classifier.network, layout), step.classifier.loss, mixed
        self._optimizer, self._labels = make_optimizer(self.network, recipe.train), step.batch[1]
        self._inputs = step.classifier.model_spec.to_input()(step.batch[0]).contiguous(memory_format=layout)

    def gradients(self) -> Tensor:
        """Returns the logits."""
        self._optimizer.zero_grad()
        with torch.autocast(self._inputs.device.type, torch.bfloat16, self._mixed):
            loss = self._loss(logits := self.network(self._inputs), self._labels)
        loss.backward()
        return logits.detach()

    def __call__(self) -> None:
        with torch.backends.cudnn.flags(enabled=True, benchmark=True, deterministic=False):
            self.gradients()
            self._optimizer.step()


def direct_products(conv: nn.Conv3d, x: Tensor, y: Tensor) -> int:
    return y.numel() * conv.weight[0].numel()


@dataclass(frozen=True)
class Limits:
    bytes_a_second: float
    flops: float
    bytes_a_value: int

    def floor(
        self, step: TrainingStep, products: Callable[[nn.Conv3d, Tensor, Tensor], int] = direct_products
    ) -> float:
        """Seconds, if each convolution ran at whichever limit binds it, and all other layers were free."""
        network, least = copy.deepcopy(step.classifier.network).to("meta"), []

        def note(conv: nn.Conv3d, inputs: tuple[Tensor], y: Tensor) -> None:
            moved, passes = self.bytes_a_value * (inputs[0].numel() + y.numel()), 2 + inputs[0].requires_grad
            least.append(passes * max(moved / self.bytes_a_second, 2 * products(conv, inputs[0], y) / self.flops))

        for layer in network.modules():
            if isinstance(layer, nn.Conv3d):
                layer.register_forward_hook(note)
        network(torch.empty(len(step.batch[1]), *step.example.shape[1:], device="meta"))
        return sum(least)
