"""The kernels for a CUDA GPU, in Triton. Convolutions other than depthwise ones are left to cuDNN."""

from torch.nn.functional import conv3d as pointwise

from bustle.acceleration.cuda.affine import Passes
from bustle.acceleration.cuda.depthwise import depthwise
from bustle.acceleration.cuda.norm import norm_gradients, norm_statistics
from bustle.acceleration.cuda.pool import max_pool
from bustle.acceleration.cuda.stem import convolution

__all__ = ["Passes", "convolution", "depthwise", "max_pool", "norm_gradients", "norm_statistics", "pointwise"]
