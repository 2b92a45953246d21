"""Whether a layer does exactly what a fused kernel does. Any doubt leaves it to PyTorch."""

import ast
import inspect
import math
import textwrap
import zlib
from functools import cache
from types import CodeType
from typing import Any

from torch import nn

from bustle.acceleration.norm import ACTIVATIONS
from bustle.acceleration.volumes import OCTET, window_of
from bustle.models.aim import FrameAverage, SqueezeExcite
from bustle.models.depthwise import DepthwiseConv3d
from bustle.models.layers import GlobalAverage
from bustle.support.pytorchvideo import pytorchvideo

BottleneckBlock = pytorchvideo("models.resnet").BottleneckBlock
ResNetBasicStem = pytorchvideo("models.stem").ResNetBasicStem
SqueezeExcitation = pytorchvideo("models.x3d").SqueezeExcitation

# The `checksum` of each `forward` that the kernels were written for. One that has been edited is not fused.
_FORWARDS = {
    SqueezeExcite: 0x7C80C5E7,
    GlobalAverage: 0x56C5152B,
    FrameAverage: 0x0DC0E94F,
    DepthwiseConv3d: 0x38B92904,
    BottleneckBlock: 0x45081E3E,
    ResNetBasicStem: 0xB4BABFF9,
    SqueezeExcitation: 0x86A5A1A2,
}
_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


@cache
def checksum(code: CodeType) -> int | None:
    """A checksum of a function's source, without its comments and layout. None if the source cannot be read."""
    try:
        return zlib.crc32(ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(code)))).encode())
    except (OSError, SyntaxError):
        return None


def is_altered(layer: nn.Module) -> bool:
    """Whether this one layer has hooks, or a `forward` of its own."""
    own = vars(layer)
    return "forward" in own or "_conv_forward" in own or any(map(own.get, _HOOKS))


def runs_as(layer: Any, kind: type[nn.Module]) -> bool:
    """Whether calling it runs the original `forward` of `kind` and nothing else. It may be of a subclass."""
    if not isinstance(layer, kind) or is_altered(layer) or type(layer).__call__ is not nn.Module.__call__:
        return False
    if any(getattr(nn.modules.module, f"_global{name}") for name in _HOOKS):
        return False
    if (forward := type(layer).forward) is not kind.forward or not inspect.isfunction(forward):
        return False
    if kind in _FORWARDS:
        return checksum(forward.__code__) == _FORWARDS[kind]
    return bool(forward.__globals__["__name__"].startswith("torch.nn."))


def is_exactly(layer: Any, *kinds: type[nn.Module]) -> bool:
    """Whether it is one of `kinds` as that was written. A subclass, such as a parametrised layer, is not."""
    return type(layer) in kinds and runs_as(layer, type(layer))


def is_activation(layer: Any) -> bool:
    return is_exactly(layer, *ACTIVATIONS)


def is_norm(layer: Any) -> bool:
    if not is_exactly(layer, nn.BatchNorm3d):
        return False
    tensors = layer.weight, layer.bias, layer.running_mean, layer.running_var, layer.num_batches_tracked
    return all(one is not None for one in tensors) and layer.track_running_stats and bool(layer.momentum)


def is_pool(layer: Any) -> bool:
    if not runs_as(layer, nn.MaxPool3d) or layer.dilation != 1 or layer.return_indices:
        return False
    return len(window := window_of(layer)) == 9 and math.prod(window[:3]) <= 27


def is_convolution(layer: Any) -> bool:
    if not is_exactly(layer, nn.Conv3d):
        return False
    return layer.groups == 1 and layer.padding_mode == "zeros" and not isinstance(layer.padding, str)


def is_depthwise(layer: Any) -> bool:
    return is_exactly(layer, DepthwiseConv3d) and layer.is_regular()


def _is_pointwise(layer: Any) -> bool:
    return is_convolution(layer) and window_of(layer) == (1, 1, 1, 1, 1, 1, 0, 0, 0)


def _members(layers: Any, count: int) -> list[Any]:
    """The layers of a plain `nn.Sequential` of that length; for anything else, as many Nones."""
    return list(layers) if is_exactly(layers, nn.Sequential) and len(layers) == count else [None] * count


def _is_gate(squeeze: Any, between: Any, expand: Any, last: Any) -> bool:
    activations = is_exactly(between, nn.ReLU) and is_exactly(last, nn.Sigmoid)
    return activations and all(map(_is_pointwise, (squeeze, expand))) and expand.out_channels == squeeze.in_channels


def is_excite(layer: Any) -> bool:
    """3D-AIM's squeeze-and-excitation."""
    average, *gate = _members(getattr(layer, "gate", None), 5)
    return is_exactly(layer, SqueezeExcite) and is_exactly(average, GlobalAverage) and _is_gate(*gate)


def is_x3d_block(block: Any) -> bool:
    if not is_exactly(block, BottleneckBlock):
        return False
    norm, excite = _members(block.norm_b, 2)
    gated = is_exactly(excite, SqueezeExcitation) and excite.is_3d and _is_gate(*_members(excite.block, 4))
    return (
        (gated or is_exactly(excite, nn.Identity))
        and all(_is_pointwise(conv) and conv.bias is None for conv in (block.conv_a, block.conv_c))
        and block.conv_a.in_channels % OCTET == block.conv_c.out_channels % OCTET == 0
        and is_depthwise(block.conv_b)
        and all(map(is_norm, (block.norm_a, norm, block.norm_c)))
        and all(map(is_activation, (block.act_a, block.act_b)))
    )
