"""A twin of a network that shares its parameters and buffers, with fused layers wherever they fit.

The network itself stays plain, so it is what gets saved, tested and exported.
"""

import copy
import itertools
from typing import Any

from pytorchvideo.models.resnet import BottleneckBlock
from pytorchvideo.models.stem import ResNetBasicStem
from torch import Tensor, nn
from torch.nn import functional as F

from bustle.acceleration.average import FusedFrameAverage
from bustle.acceleration.excite import FusedExcite
from bustle.acceleration.kernels import kernels_for
from bustle.acceleration.norm import ACTIVATIONS, FusedNorm
from bustle.acceleration.sliding import FusedDepthwise, FusedPool
from bustle.acceleration.volumes import OCTET
from bustle.models.aim import FrameAverage, SqueezeExcite
from bustle.models.depthwise import DepthwiseConv3d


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


def _is_plain_convolution(layer: nn.Module) -> bool:
    if type(layer) is not nn.Conv3d:
        return False
    return layer.groups == 1 and layer.padding_mode == "zeros" and not isinstance(layer.padding, str)


def _is_x3d_block(block: Any) -> bool:
    if type(block) is not BottleneckBlock or type(block.conv_b) is not DepthwiseConv3d:
        return False
    norms = block.norm_a, block.norm_b[0], block.norm_c
    return block.conv_c.out_channels % OCTET == 0 and all(map(FusedNorm.takes, norms))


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


def _merge_neighbours(layers: Any) -> None:
    for index in range(len(layers) - 1):
        first, second, third, *_ = [*list(layers)[index:], nn.Identity()]
        if FusedNorm.takes(first) and type(second) in ACTIVATIONS:
            layers[index], layers[index + 1] = FusedNorm(first, second), nn.Identity()
        elif type(first) is nn.Conv3d and first.bias is not None and type(second) is nn.ReLU and FusedPool.takes(third):
            # A bias and ReLU keep the order of values, so they can wait until pooling has left fewer.
            layers[index + 1], layers[index + 2] = third, nn.Sequential(_Bias(first.bias), second)
            first.bias = None


def _rewritten(layer: Any) -> nn.Module:
    if _is_x3d_block(layer):
        return _x3d_block(layer)
    if type(layer) is SqueezeExcite:
        gate: Any = layer.gate
        return FusedExcite(gate[1], gate[3], nn.Identity())
    if type(layer) is FrameAverage:
        return FusedFrameAverage()
    if type(layer) is DepthwiseConv3d:
        return FusedDepthwise(layer)
    if FusedNorm.takes(layer):
        return FusedNorm(layer, nn.Identity())
    if FusedPool.takes(layer):
        return FusedPool(layer)
    if _is_plain_convolution(layer):
        return kernels_for(layer.weight).convolution(layer)
    if type(layer) is ResNetBasicStem:
        layer = nn.Sequential(*filter(None, (layer.conv, layer.norm, layer.activation, layer.pool)))
    if type(layer).forward is nn.Sequential.forward:
        _merge_neighbours(layer)
    for name, child in layer.named_children():
        setattr(layer, name, child if isinstance(child, FusedNorm) else _rewritten(child))
    return layer


def fused_copy(network: nn.Module) -> nn.Module:
    """For bfloat16 autocast on CUDA, or float32 on a CPU. The network must be on its device already."""
    shared = {id(tensor): tensor for tensor in itertools.chain(network.parameters(), network.buffers())}
    return _rewritten(copy.deepcopy(network, shared))
