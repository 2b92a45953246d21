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
_KNOWN = ("bustle.", "pytorch_lightning.")


def fast_forward(
    network: nn.Module, to_input: Callable[[Tensor], Tensor], machine: Machine, *, replay: bool = True
) -> Callable[[Tensor], Tensor]:
    """Clips -> logits, by the fastest route that the machine allows. The network must stay on its device."""
    if not (machine.compile and can_fuse(network, machine.device, machine.precision)):
        compiled = torch.compile(network) if machine.compile else network
        return lambda clips: compiled(to_input(clips))
    fused = fuse(network, machine.device)
    if replay and machine.device == "cuda" and can_replay(fused):
        return Graphed(fused, to_input, machine.autocast)
    return lambda clips: fused(to_input(clips))


class FusedKernels(Callback):
    """Gives the module its fast forward pass for the length of a training, where `machine.compile` says so."""

    def on_train_start(self, trainer: Any, module: Any) -> None:
        precision = next((ours for ours, theirs in PRECISIONS.items() if theirs == trainer.precision), "")
        machine = replace(module.machine, device=module.device.type, precision=precision)
        asked = module.settings.machine.compile  # Unasked, only fusing is worth its wait.
        if machine.compile and (asked or can_fuse(module.network, machine.device, precision)):
            # A graph writes each step's gradients to the same memory, which DDP and accumulation would still need.
            replay = trainer.world_size == trainer.accumulate_grad_batches == 1
            # A user's callback may change the network in ways that a replay would miss.
            replay &= all(type(one).__module__.startswith(_KNOWN) for one in trainer.callbacks)
            module.fast_forward = fast_forward(module.network, module.to_input, machine, replay=replay)

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        module.fast_forward = None

    def on_exception(self, trainer: Trainer, module: Any, exception: BaseException) -> None:
        module.fast_forward = None
