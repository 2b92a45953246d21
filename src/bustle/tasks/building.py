"""Making networks and losses from their specs."""

import inspect
from typing import Any

from hydra.utils import get_object, instantiate
from torch import nn

from bustle.errors import BustleError, unknown
from bustle.tasks.recipe import Spec


def parameters_of(spec: Spec) -> dict[str, inspect.Parameter]:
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


def build(spec: Spec, **facts: Any) -> nn.Module:
    """Call the target with its options, and with those `facts` about the data that it asks for by name."""
    asked = {name: value for name, value in facts.items() if name in parameters_of(spec)}
    return instantiate(spec, _partial_=True, _convert_="all")(**asked)
