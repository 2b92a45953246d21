"""Running a network with fused layers wherever they match its own exactly.

The fused layers stand in only during a call. Between calls the network is plain, to be saved, tested and exported.
"""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from torch import Tensor, nn
from torch.nn import functional as F

from bustle.acceleration import matching
from bustle.acceleration.average import FusedFrameAverage
from bustle.acceleration.excite import FusedExcite
from bustle.acceleration.kernels import kernels_for
from bustle.acceleration.norm import FusedNorm
from bustle.acceleration.sliding import FusedDepthwise, FusedPool
from bustle.acceleration.volumes import OCTET
from bustle.models.aim import FrameAverage


class _PaddedPointwise(nn.Module):
    """Takes and gives channels padded with zeros to whole octets. X3D has 54 and 108, which would misalign loads."""

    def __init__(self, conv: nn.Conv3d) -> None:
        super().__init__()
        self.conv = conv

    def forward(self, x: Tensor) -> Tensor:
        weight, outputs, inputs = self.conv.weight, -self.conv.out_channels % OCTET, x.shape[1] - self.conv.in_channels
        padded = F.pad(weight, (0,) * 7 + (inputs, 0, outputs)) if inputs or outputs else weight
        return kernels_for(x).pointwise(x, padded)


class _Bias(nn.Module):
    def __init__(self, bias: Tensor) -> None:
        super().__init__()
        self.bias = bias

    def forward(self, x: Tensor) -> Tensor:
        return x + self.bias.to(x.dtype).view(-1, 1, 1, 1)


def _x3d_block(block: Any) -> nn.Module:
    norm, excite = block.norm_b
    if isinstance(excite, nn.Identity):
        middle: list[nn.Module] = [FusedNorm(norm, block.act_b)]
    else:
        middle = [FusedNorm(norm, nn.Identity()), FusedExcite(excite.block[0], excite.block[2], block.act_b)]
    return nn.Sequential(
        *(_PaddedPointwise(block.conv_a), FusedNorm(block.norm_a, block.act_a)),
        *(FusedDepthwise(block.conv_b), *middle),
        *(_PaddedPointwise(block.conv_c), FusedNorm(block.norm_c, nn.Identity())),
    )


def _fused_layer(layer: Any) -> nn.Module | None:
    if matching.is_x3d_block(layer):
        return _x3d_block(layer)
    if matching.is_excite(layer):
        return FusedExcite(layer.gate[1], layer.gate[3], nn.Identity())
    if matching.is_exactly(layer, FrameAverage):
        return FusedFrameAverage()
    if matching.is_depthwise(layer):
        return FusedDepthwise(layer)
    if matching.is_norm(layer):
        return FusedNorm(layer, nn.Identity())
    if matching.is_pool(layer):
        return FusedPool(layer)
    if matching.is_convolution(layer):
        return kernels_for(layer.weight).convolution(layer)
    return None


def _fused_neighbours(first: Any, second: Any = None, third: Any = None) -> list[Any]:
    """What stands in for as many layers in a row, if they fuse with each other."""
    if matching.is_norm(first) and matching.is_activation(second):
        return [FusedNorm(first, second), nn.Identity()]
    biased = matching.is_convolution(first) and first.bias is not None
    if biased and matching.is_exactly(second, nn.ReLU) and matching.is_pool(third):
        # A bias and ReLU keep the order of values, so they can wait until pooling has left fewer.
        unbiased = copy.copy(first)
        unbiased._parameters = first._parameters | {"bias": None}
        return [_fused_layer(unbiased), FusedPool(third), nn.Sequential(_Bias(first.bias), second)]
    return []


class _Swap(NamedTuple):
    slots: dict[str, Any]  # A module's children, by name.
    name: str
    plain: nn.Module
    fused: nn.Module


def _swaps(owner: nn.Module) -> Iterator[_Swap]:
    slots = owner._modules  # Unlike `named_children`, it lists a layer as often as it is used.
    names = [name for name, layer in slots.items() if layer is not None]
    if matching.is_exactly(owner, matching.ResNetBasicStem):
        names, in_a_row = [name for name in ("conv", "norm", "activation", "pool") if name in names], True
    else:
        in_a_row = matching.runs_as(owner, nn.Sequential)
    layers: list[Any] = [slots[name] for name in names]
    ahead: list[Any] = []
    for index, (name, layer) in enumerate(zip(names, layers, strict=True)):
        ahead = ahead or (_fused_neighbours(*layers[index : index + 3]) if in_a_row else []) or [_fused_layer(layer)]
        fused = ahead.pop(0)
        yield from _swaps(layer) if fused is None else [_Swap(slots, name, layer, fused)]


class FusedNetwork(nn.Module):
    """For bfloat16 autocast on CUDA, or float32 on a CPU. The network must be on its device already.

    All that is not fused is the network's own object, and the fused layers read the plain ones' weights and modes.
    So a layer that is frozen, or a dropout rate that is changed, in the middle of training has its effect.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.plain, self.training = nn.Sequential(network), network.training
        self._match()

    def _match(self) -> None:
        self._layers, self._swaps = list(self.plain.modules()), list(_swaps(self.plain))
        self.fused, self._matched = nn.ModuleList(swap.fused for swap in self._swaps), self._structure()

    def _structure(self) -> list[tuple[object, ...]]:
        return [(type(layer), matching.is_altered(layer), *layer._modules.values()) for layer in self._layers]

    def rematch(self) -> bool:
        """Match again if layers were replaced, hooked or parametrised. Returns whether the network has new layers."""
        before = self._layers
        if self._structure() != self._matched:
            self._match()
        return self._layers != before

    def train(self, mode: bool = True) -> Self:
        """Set the mode. A network that is in it already keeps its frozen layers."""
        self.training = mode
        if self.plain[0].training != mode:
            self.plain.train(mode)
        return self

    def forward(self, x: Tensor) -> Tensor:
        for slots, name, _, fused in self._swaps:
            slots[name] = fused
        try:
            return self.plain(x)
        finally:
            for slots, name, plain, _ in self._swaps:
                slots[name] = plain
