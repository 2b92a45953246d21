"""Max pooling and depthwise convolution, which slide a window over each channel apart."""

from torch import Tensor, nn
from torch.nn import functional as F

from bustle.acceleration.kernels import kernels_for
from bustle.acceleration.volumes import dense, suits, window_of


class FusedPool(nn.Module):
    def __init__(self, pool: nn.MaxPool3d) -> None:
        super().__init__()
        self.pool, self._window = pool, window_of(pool)

    def forward(self, x: Tensor) -> Tensor:
        window = self._window
        if not suits(x) or (
            self.pool.ceil_mode
            and any((x.shape[2 + i] + 2 * window[6 + i] - window[i]) % window[3 + i] for i in range(3))
        ):
            return self.pool(x)
        return kernels_for(x).max_pool(dense(x), window)


class FusedDepthwise(nn.Module):
    """Channels beyond the convolution's own are padding, and come out as zeros."""

    def __init__(self, conv: nn.Conv3d) -> None:
        super().__init__()
        self.conv, self._window = conv, window_of(conv)

    def forward(self, x: Tensor) -> Tensor:
        weight = F.pad(self.conv.weight, (0,) * 9 + (x.shape[1] - self.conv.in_channels,))
        if not suits(x):
            return F.conv3d(x, weight, None, self.conv.stride, self.conv.padding, groups=x.shape[1])
        return kernels_for(x).depthwise(dense(x), weight.flatten(1).T, self._window)
