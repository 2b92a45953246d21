"""From a batch to its gradients, by the fastest route that the machine allows."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from bustle.acceleration.fusion import can_fuse, fuse
from bustle.data.datasets import Batch
from bustle.training.hardware import Machine

# A replay skips all Python, so it is only right for modules that are known to do the same on every call.
_REPLAYABLE = ("torch.nn.", "bustle.", "pytorchvideo.")


class Measured(NamedTuple):
    loss: Tensor
    logits: Tensor
    labels: Tensor


def in_steps(batch: Batch, step_batch: int) -> Iterator[Batch]:
    """Even pieces of a batch, none of one clip alone, which batch norm could not take."""
    pieces = max(min(math.ceil(len(batch[1]) / step_batch), len(batch[1]) // 2), 1)
    return zip(batch[0].tensor_split(pieces), batch[1].tensor_split(pieces), strict=True)


class _Recording:
    """The kernels of one call, as a CUDA graph, which costs one launch instead of a thousand."""

    def __init__(self, work: Callable[[Batch], list[Measured]], batch: Batch, modules: nn.Module) -> None:
        self.batch = batch[0].clone(), batch[1].clone()
        buffers = [(buffer, buffer.clone()) for buffer in modules.buffers()]
        stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        # Kernels are compiled and chosen in a rehearsal, which must leave no trace in statistics or random numbers.
        with torch.random.fork_rng([batch[0].device]):
            with torch.cuda.stream(stream):
                work(self.batch)
            # Other threads, such as a loader's, may go on using the GPU.
            with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                self._measured = work(self.batch)
        for buffer, before in buffers:
            buffer.copy_(before)
        self._gradients = [(parameter, parameter.grad) for parameter in modules.parameters()]

    def replay(self, batch: Batch) -> list[Measured]:
        for own, given in zip(self.batch, batch, strict=True):
            own.copy_(given)
        self._graph.replay()
        for parameter, gradient in self._gradients:
            parameter.grad = gradient
        return [Measured(*(tensor.clone() for tensor in piece)) for piece in self._measured]


class Learner:
    """The network must be on its device, and stay there."""

    def __init__(self, network: nn.Module, loss: nn.Module, to_input: Callable[[Tensor], Tensor], machine: Machine):
        self._network, self._loss, self._to_input, self._machine = network, loss, to_input, machine
        self._fused = network
        self._forward: Callable[[Tensor], Tensor] = network
        self._replays = False
        self._recordings: dict[bool, _Recording] = {}  # For training, and for held-out clips.
        if machine.compile and can_fuse(network, machine.device, machine.precision):
            self._forward = self._fused = fuse(network, machine.device)
            modules = [*self._fused.modules(), *loss.modules()]
            known = all(type(module).__module__.startswith(_REPLAYABLE) for module in modules)
            # DDP exchanges gradients from hooks in Python, which a replay would skip.
            self._replays = known and machine.device == "cuda" and machine.devices == 1
        elif machine.compile:
            self._forward = torch.compile(network)
        self._modules = nn.ModuleList([network, loss])

    def _measure(self, clips: Tensor, labels: Tensor) -> Measured:
        if self._fused.training != self._network.training:
            self._fused.train(self._network.training)
        with self._machine.autocast():
            logits = self._forward(self._to_input(clips))
            return Measured(self._loss(logits, labels), logits, labels)

    def _accumulate(self, batch: Batch, backward: Callable[[Tensor], object]) -> list[Measured]:
        self._modules.zero_grad()
        pieces = []
        for clips, labels in in_steps(batch, self._machine.step_batch):
            loss, logits, _ = self._measure(clips, labels)
            backward(loss * (len(labels) / len(batch[1])))
            pieces.append(Measured(loss.detach(), logits.detach(), labels))
        return pieces

    def _run(self, work: Callable[[Batch], list[Measured]], batch: Batch) -> list[Measured]:
        """The first batch is recorded. One of another shape, such as an epoch's last, runs as Python."""
        if self._fused is self._network or self._machine.device != "cuda":
            return work(batch)
        training = self._network.training
        # Lightning's autocast would reach the backward passes too.
        with torch.autocast("cuda", enabled=False):
            if self._replays and training not in self._recordings:
                self._recordings[training] = _Recording(work, batch, self._modules)
            recording = self._recordings.get(training)
            return recording.replay(batch) if recording and recording.batch[0].shape == batch[0].shape else work(batch)

    def held_out(self, batch: Batch) -> list[Measured]:
        """The network must be in evaluation mode."""
        return self._run(lambda own: [self._measure(*own)], batch)

    def gradients(self, batch: Batch, backward: Callable[[Tensor], object] = Tensor.backward) -> list[Measured]:
        """Set each parameter's gradient to that of the batch's mean loss. `backward` may scale a float16 loss."""
        return self._run(partial(self._accumulate, backward=backward), batch)
