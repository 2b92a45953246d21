"""Making networks and losses from their specs."""

import inspect
from pathlib import Path
from typing import Any

import torch
from hydra.utils import get_object, instantiate
from torch import nn
from torch.overrides import TorchFunctionMode

from bustle.support.errors import BustleError, unknown
from bustle.support.pytorchvideo import pytorchvideo
from bustle.training.settings import Spec

_MAKERS = {torch.empty, torch.zeros, torch.ones, torch.full, torch.eye, torch.rand, torch.randn, torch.arange}
_SPARE_BYTES = 1 << 30  # For layers that a network makes and then drops, such as a backbone's classifier.


def parameters_of(spec: Spec) -> dict[str, inspect.Parameter]:
    if not spec.get("_target_", "").startswith("bustle."):
        pytorchvideo("models")  # So that a user's network can import from it.
    try:
        return dict(inspect.signature(get_object(spec["_target_"])).parameters)
    except (ImportError, KeyError) as error:
        raise BustleError(f"Cannot import the _target_ '{spec.get('_target_')}': {error.__cause__ or error}") from error


def check_options(group: str, spec: Spec) -> None:
    """Catch a mistyped option before any training starts."""
    taken = parameters_of(spec)
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in taken.values()):
        for name in spec:
            if not name.startswith("_") and name not in taken:
                raise unknown("option", f"{group}.{name}", [f"{group}.{known}" for known in taken])


class SizedBy(TorchFunctionMode):
    """Refuses to make much more than a weights file holds, since its header may ask for any size."""

    def __init__(self, weights: Path) -> None:
        super().__init__()
        self._weights, self._bytes_left = weights, 2 * weights.stat().st_size + _SPARE_BYTES

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _MAKERS:
            self._bytes_left -= func(*args, **kwargs | {"device": "meta"}).nbytes
            if self._bytes_left < 0:
                raise BustleError(f"{self._weights} describes a network that is far larger than its weights.")
        return func(*args, **kwargs)


def build(spec: Spec, **facts: Any) -> nn.Module:
    """Call the target with its options, and with those `facts` about the data that it asks for by name."""
    asked = {name: value for name, value in facts.items() if name in parameters_of(spec)}
    return instantiate(spec, _partial_=True, _convert_="all")(**asked)
