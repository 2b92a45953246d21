"""Comparing a fused network with the plain one: outputs in both modes, statistics and gradients."""

import copy
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from bustle.acceleration.rewrite import FusedNetwork
from bustle.support.progress import say

_LARGEST = (slice(4), slice(None), slice(16), slice(64), slice(64))  # Clips, channels, frames, height and width.
# For each precision: a relative change of the weights that outweighs its rounding, and the error always allowed.
_ROUNDING = {torch.float32: (1e-5, 1e-3), torch.bfloat16: (1e-2, 2e-2), torch.float16: (2e-3, 5e-3)}
_MARGIN = 4


class _SameDropout(TorchFunctionMode):
    """Makes dropout's mask depend on its input's shape alone, and not on its layout in memory or its type."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not args or not getattr(function, "__name__", "").startswith("dropout"):
            return function(*args, **kwargs or {})
        x, *rest = args
        return x * function(torch.ones(x.shape, device=x.device), *rest, **kwargs or {}).to(x.dtype)


@contextmanager
def _same_random_numbers(device: torch.device) -> Iterator[None]:
    python, numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []), _SameDropout():
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def _noise(like: Tensor, generator: torch.Generator) -> Tensor:
    return torch.randn(like.shape, generator=generator).to(like)


def _probe(network: nn.Module, jitter: float) -> nn.Module:
    """A copy in which no weight is constant, since a layer that starts at zero would hide all that feeds it."""
    probe, varying, jittering = copy.deepcopy(network), *(torch.Generator().manual_seed(seed) for seed in (0, 1))
    for weight in (one.data for one in probe.parameters() if one.is_floating_point() and one.numel()):
        if weight.min() == weight.max():
            weight += _noise(weight, varying) * (weight[0].numel() ** -0.5 if weight.ndim > 1 else 0.2)
        if jitter:
            weight *= 1 + jitter * _noise(weight, jittering)
    return probe


def _outcome(probe: nn.Module, x: Tensor, wrap: Callable[[nn.Module], nn.Module] | None = None) -> dict[str, Tensor]:
    run, learnt = wrap(probe) if wrap else probe, [one for one in probe.parameters() if one.requires_grad]
    with _same_random_numbers(x.device):
        probe.train()
        output = run(x.clone())
        with torch.autocast(x.device.type, enabled=False):
            direction = _noise(output, torch.Generator().manual_seed(0))
            gradients = torch.autograd.grad(output, learnt, direction, materialize_grads=True) if learnt else ()
        with torch.no_grad():
            probe.eval()
            evaluated = run(x.clone())
    found = {
        "outputs in training": [output],
        "outputs in evaluation": [evaluated],
        "statistics": [one for one in probe.buffers() if one.is_floating_point()],
        "gradients": list(gradients),
    }
    return {name: torch.cat([one.detach().float().flatten() for one in some]) for name, some in found.items() if some}


def difference(network: nn.Module, x: Tensor) -> str:
    """How the fused network differs from the plain one on a corner of `x`; empty if it is only by rounding.

    An untrained network can magnify rounding a thousandfold, so what is allowed is measured: by how far the plain
    network's results move when its weights are jittered. All runs are on copies, under the caller's autocast.
    """
    kind = x.device.type
    jitter, allowed = _ROUNDING[torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float32]
    with torch.inference_mode(False), torch.enable_grad():
        for corner in (_LARGEST[: x.ndim], _LARGEST[:1]):
            small = x[corner].detach().clone()
            small += 0.5 * _noise(small, torch.Generator().manual_seed(0))  # The first clips may be blank.
            try:
                plain = _outcome(_probe(network, 0), small)
                break
            except Exception:  # Some networks take clips of one size only.
                if len(corner) == 1:
                    raise
        jittered, fused = _outcome(_probe(network, jitter), small), _outcome(_probe(network, 0), small, FusedNetwork)
    for name, expected in plain.items():
        error, noise = (float((other[name] - expected).norm()) for other in (fused, jittered))
        # One ReLU that rounds the other way changes a gradient by far more than it does an output.
        floor = (allowed**0.5 if name == "gradients" else allowed) * (size := float(expected.norm()))
        if not error <= _MARGIN * noise + floor:
            return f"its {name} differ by {error / (size or 1):.1%}"
    return ""


class CheckedNetwork(FusedNetwork):
    """Runs fused only once that has been shown to equal the plain network."""

    agrees: bool | None = None

    def _check(self, x: Tensor) -> bool:
        try:
            fault = difference(self.plain[0], x)
        except Exception as error:  # If the network itself is at fault, running it plain will raise that again.
            fault = f"comparing them fails with {type(error).__name__}: {error}"
        if fault:
            say(f"Training the plain network, which is slower, since the fused one does not match it: {fault}.")
        return not fault

    def forward(self, x: Tensor) -> Tensor:
        if self.agrees is not False and self.rematch():
            self.agrees = None
        if self.agrees is None and not (x.is_cuda and torch.cuda.is_current_stream_capturing()):
            self.agrees = self._check(x)
        return super().forward(x) if self.agrees else self.plain(x)
