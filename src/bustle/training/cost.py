"""What a network costs to run."""

import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from bustle.training.classifier import Classifier


def seconds(work: Callable[[], object]) -> float:
    """The best of a few tries, since a first call pays for setting up. One try, if it is slow."""
    timings: list[float] = []
    while len(timings) < 4 and sum(timings) < 2:
        start = time.perf_counter()
        work()
        timings.append(time.perf_counter() - start)
    return min(timings)


@torch.no_grad()
def cost_of(network: nn.Module, one_input: Tensor) -> dict[str, float]:
    """FLOPs count a multiplication and an addition as two, in convolutions and matrix products."""
    was_training = network.training
    with FlopCounterMode(display=False) as counter:
        network.eval()(one_input)
    taken = seconds(lambda: network(one_input).cpu())
    network.train(was_training)
    parameters = sum(parameter.numel() for parameter in network.parameters())
    return {"parameters": parameters, "gflops": counter.get_total_flops() / 1e9, "milliseconds": 1000 * taken}


def encoder_input(encoder: nn.Module, size: int) -> Tensor:
    shape = (*encoder.frames_wanted(64).shape, size, size, 3)  # type: ignore[operator]
    return torch.zeros(shape, dtype=torch.uint8)


def total_cost(classifier: Classifier, one_input: Tensor, device: str) -> dict[str, float]:
    """Of one sample, through the frozen encoder too."""
    model_spec = classifier.model_spec
    cost = cost_of(classifier.network, model_spec.to_input()(one_input.to(device)))
    if model_spec.encoder:
        encoder = model_spec.encoder.load(device, fold=False)  # Folding would hide batch norm's parameters.
        frozen = cost_of(encoder, encoder_input(encoder, model_spec.clip.size))
        cost = {name: value + frozen[name] for name, value in cost.items()}
    return cost
