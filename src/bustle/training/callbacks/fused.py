"""Training through fused kernels and CUDA graphs, or through `torch.compile`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from torch import Tensor, nn

from bustle.acceleration.cuda_graphs import Graphed, can_replay
from bustle.acceleration.fusion import can_fuse, fuse
from bustle.training.hardware import Machine

PRECISIONS = {"float32": "32-true", "bfloat16": "bf16-mixed", "float16": "16-mixed"}  # By Lightning's names.


def fast_forward(
    network: nn.Module, to_input: Callable[[Tensor], Tensor], machine: Machine, *, replay: bool = True
) -> Callable[[Tensor], Tensor]:
    """Clips -> logits, by the fastest route that the machine allows. The network must stay on its device."""
    if not (machine.compile and can_fuse(network, machine.device, machine.precision)):
        compiled = torch.compile(network) if machine.compile else network
        return lambda clips: compiled(to_input(clips))
    fused, layers = fuse(network, machine.device), list(network.modules())
    graphed = None
    if replay and machine.device == "cuda" and can_replay(fused):
        graphed = Graphed(fused, to_input, machine.autocast)

    def forward(clips: Tensor) -> Tensor:
        if any(layer.training != network.training for layer in layers):  # Such as batch norm that a callback froze.
            return network(to_input(clips))
        if fused.training != network.training:
            fused.train(network.training)
        return graphed(clips) if graphed else fused(to_input(clips))

    return forward


class FusedKernels(Callback):
    """Gives the module its fast forward pass for the length of a training, where `machine.compile` says so."""

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        precision = next((ours for ours, theirs in PRECISIONS.items() if theirs == trainer.precision), "")
        machine = replace(module.machine, device=module.device.type, precision=precision)
        asked = module.settings.machine.compile  # Unasked, only fusing is worth its wait.
        if machine.compile and (asked or can_fuse(module.network, machine.device, precision)):
            # A graph writes each step's gradients to the same memory, which DDP and accumulation would still need.
            replay = trainer.world_size == trainer.accumulate_grad_batches == 1
            module.fast_forward = fast_forward(module.network, module.to_input, machine, replay=replay)

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        module.fast_forward = None

    def on_exception(self, trainer: Trainer, module: Any, exception: BaseException) -> None:
        module.fast_forward = None
