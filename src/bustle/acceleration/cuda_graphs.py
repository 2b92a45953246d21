"""A network's forward and backward passes as CUDA graphs, which cost one launch each instead of a thousand."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

_REPLAYABLE = ("torch.nn.", "bustle.", "pytorchvideo.")
# Other threads, such as a loader's, may use the GPU during a recording. PyTorch 2.11 has no such option.
_OPTIONS = inspect.signature(torch.cuda.make_graphed_callables).parameters
_OWN_THREAD: dict[str, Any] = {"capture_error_mode": "thread_local"} if "capture_error_mode" in _OPTIONS else {}


def can_replay(network: nn.Module) -> bool:
    """Whether every module is known to do the same on each call, and has no hook. A replay skips all Python."""
    from bustle.acceleration.matching import is_altered

    return all(type(one).__module__.startswith(_REPLAYABLE) and not is_altered(one) for one in network.modules())


class _FromClips(nn.Module):
    def __init__(self, network: nn.Module, to_input: Callable[[Tensor], Tensor], autocast: Callable[[], Any]) -> None:
        super().__init__()
        self.network, self._to_input, self._autocast = network, to_input, autocast

    def forward(self, clips: Tensor) -> Tensor:
        with self._autocast():
            return self.network(self._to_input(clips))


class Graphed:
    """Records the first batch of training, and of evaluation. One of another shape, such as the last, runs as Python.

    Logits and gradients lie in the graph's own memory, so they last until the next call.
    """

    def __init__(self, network: nn.Module, to_input: Callable[[Tensor], Tensor], autocast: Callable[[], Any]) -> None:
        self._network, self._layers, self._parameters = network, list(network.modules()), list(network.parameters())
        self._plain = lambda: _FromClips(network, to_input, autocast)
        self._graphs: dict[tuple[bool, ...], tuple[torch.Size, Any]] = {}

    def _record(self, clips: Tensor) -> Any:
        # The rehearsals must leave no trace in statistics or random numbers.
        buffers = [(buffer, buffer.clone()) for buffer in self._network.buffers()]
        # Lightning's autocast would reach the backward pass too.
        with torch.random.fork_rng([clips.device] * clips.is_cuda), torch.autocast("cuda", enabled=False):
            graph = torch.cuda.make_graphed_callables(
                self._plain(), (clips.clone(),), allow_unused_input=True, **_OWN_THREAD
            )
        for buffer, before in buffers:
            buffer.copy_(before)
        return graph

    def __call__(self, clips: Tensor) -> Tensor:
        learning = (parameter.requires_grad for parameter in self._parameters)
        mode = (torch.is_grad_enabled(), *(layer.training for layer in self._layers), *learning)
        if mode not in self._graphs:
            self._graphs[mode] = clips.shape, self._record(clips)
        shape, graph = self._graphs[mode]
        return (graph if clips.shape == shape else self._plain())(clips)
