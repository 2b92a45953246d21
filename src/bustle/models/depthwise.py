"""Depthwise 3D convolution as 2D convolutions, which PyTorch's CPU kernels run several times faster."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class DepthwiseConv3d(nn.Conv3d):
    """A drop-in for a grouped `nn.Conv3d`, which is faster where that is depthwise and keeps the clip's length."""

    @classmethod
    def sharing(cls, conv: nn.Conv3d) -> "DepthwiseConv3d":
        names = ("kernel_size", "stride", "padding", "dilation", "groups", "padding_mode")
        own = cls(conv.in_channels, conv.out_channels, bias=False, **{name: getattr(conv, name) for name in names})
        own.weight, own.bias = conv.weight, conv.bias
        return own

    def is_regular(self) -> bool:
        """Whether it has one filter for each channel, keeps the clip's length, and has no bias or dilation."""
        return (
            self.groups == self.in_channels == self.out_channels
            and self.bias is None
            and (self.dilation, self.padding_mode, self.stride[0]) == ((1, 1, 1), "zeros", 1)
            and self.kernel_size == tuple(2 * reach + 1 for reach in self.padding if isinstance(reach, int))
        )

    def forward(self, x: Tensor) -> Tensor:
        if x.device.type != "cpu" or not self.is_regular():
            return super().forward(x)
        batch, channels, length, height, width = x.shape
        reach, *padding = map(int, self.padding)
        if self.kernel_size[1:] == self.stride[1:] == (1, 1):
            lines = F.conv2d(x.flatten(3), self.weight[..., 0], padding=(reach, 0), groups=channels)
            return lines.unflatten(3, (height, width))

        frames = x.transpose(1, 2).flatten(0, 1).contiguous(memory_format=torch.channels_last)

        def tap(offset: int) -> Tensor:
            kernel = self.weight[:, :, reach + offset]
            filtered = F.conv2d(frames, kernel, None, self.stride[1:], padding, groups=channels)
            return filtered.permute(0, 2, 3, 1).unflatten(0, (batch, length))

        total = tap(0)
        for offset in range(1, min(reach, length - 1) + 1):
            total = total + F.pad(tap(-offset), (0, 0, 0, 0, 0, 0, offset, -offset))
            total = total + F.pad(tap(offset), (0, 0, 0, 0, 0, 0, -offset, offset))
        return total.permute(0, 4, 1, 2, 3)
