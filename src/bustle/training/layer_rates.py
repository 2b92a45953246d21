"""Layer-wise learning rates: each block of a network learns more slowly than the one after it."""

from collections.abc import Iterator
from typing import Any

from torch import nn

_LISTS = (nn.ModuleList, nn.Sequential)


def _blocks(module: nn.Module, in_list: bool = False) -> Iterator[nn.Module]:
    """The outermost modules that stand in a list of layers, and have layers of their own."""
    if in_list and type(module) not in _LISTS and any(module.children()):
        yield module
    else:
        for child in module.children():
            yield from _blocks(child, isinstance(module, _LISTS))


def depths_from_the_top(network: nn.Module) -> dict[nn.Parameter, int]:
    """0 for the last layer. Parameters between two blocks, or before or after all of them, count as one layer."""
    block_of = {parameter: block for block in _blocks(network) for parameter in block.parameters()}
    depths: dict[nn.Parameter, int] = {}
    parameters = list(network.parameters())[::-1]
    for after, parameter in zip([parameters[0], *parameters], parameters, strict=False):
        depths[parameter] = depths.get(after, 0) + (block_of.get(parameter) is not block_of.get(after))
    return depths


def by_layer(groups: list[dict[str, Any]], network: nn.Module, lr: float, decay: float) -> list[dict[str, Any]]:
    """Each of an optimiser's groups, split by depth. The first keeps its whole rate, which is the one logged."""
    depths = depths_from_the_top(network)
    return [
        group
        | {
            "params": [one for one in group["params"] if depths.get(one, 0) == depth],
            "lr": group.get("lr", lr) * decay**depth,
        }
        for group in groups
        for depth in sorted({depths.get(one, 0) for one in group["params"]})
    ]
