"""The kernels for a CPU, in Numba. They take float32."""

from bustle.acceleration.cpu.affine import Passes
from bustle.acceleration.cpu.convolution import convolution
from bustle.acceleration.cpu.norm import norm_gradients, norm_statistics
from bustle.acceleration.cpu.pointwise import pointwise
from bustle.acceleration.cpu.sliding import depthwise, max_pool

__all__ = ["Passes", "convolution", "depthwise", "max_pool", "norm_gradients", "norm_statistics", "pointwise"]
