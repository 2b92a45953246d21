"""The kernels for a CPU, in Numba. They take float32."""

from bustle.models.fused.cpu.affine import Passes
from bustle.models.fused.cpu.convolution import convolution
from bustle.models.fused.cpu.norm import norm_gradients, norm_statistics
from bustle.models.fused.cpu.pointwise import pointwise
from bustle.models.fused.cpu.sliding import depthwise, max_pool

__all__ = ["Passes", "convolution", "depthwise", "max_pool", "norm_gradients", "norm_statistics", "pointwise"]
