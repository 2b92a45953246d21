"""A first convolution, whose two or three input channels would leave the tensor cores idle, as a wider one.

Blocks of neighbouring pixels become channels, and so do two neighbouring outputs. The weights are rearranged
to match at each step, so the saved ones keep their shape.
"""

import math

import torch
import triton.language as tl
from torch import Tensor, nn
from torch.nn import functional as F
from triton.language import constexpr, tensor

from bustle.acceleration.cuda import windows
from bustle.acceleration.cuda.windows import own_tile, position, source, windowed
from bustle.acceleration.volumes import OCTET, dense, output_size, window_of

# cuDNN is fastest on multiples of 32 channels. Above 128, writing the copies costs more than it saves.
_MULTIPLE, _MOST_CHANNELS = 32, 128


@windowed
def _fold(
    Y: tensor, X: tensor, rows: tensor, octets: tensor, t_in: tensor, h_in: tensor, w_in: tensor,
    t_out: tensor, h_out: tensor, w_out: tensor, W: constexpr, ROWS: constexpr, COLUMNS: constexpr,
) -> None:  # fmt: skip
    """The window has a tenth number: the input's channels."""
    row, column, exists = own_tile(rows, octets, ROWS, COLUMNS)
    seen, inside = source(position(row, t_out, h_out, w_out), column // W[9], (t_in, h_in, w_in), W)
    x = tl.load(X + seen * W[9] + column % W[9], exists & inside & (column < W[0] * W[1] * W[2] * W[9]), 0)
    tl.store(Y + row * (octets * 8) + column, x, exists)


class FoldedStem(nn.Module):
    def __init__(self, conv: nn.Conv3d) -> None:
        super().__init__()
        self.conv, self._window = conv, window_of(conv)

    def _block(self, reach: tuple[int, ...], step: tuple[int, ...]) -> tuple[int, ...]:
        """The kernel's whole reach along as many of the last axes as fit, and one step along the others."""
        blocks = [(*step[:axis], *reach[axis:]) for axis in range(3)]
        return next((b for b in blocks if math.prod(b) * self.conv.in_channels <= _MOST_CHANNELS), blocks[-1])

    def _weight(self, block: tuple[int, ...], taps: list[int], together: int, channels: int) -> Tensor:
        conv = self.conv
        spare = [count * side - length for count, side, length in zip(taps, block, conv.kernel_size, strict=True)]
        shifts = [index * conv.stride[2] for index in range(together)]
        weight = torch.cat(
            [F.pad(conv.weight, (shift, spare[2] - shift, 0, spare[1], 0, spare[0])) for shift in shifts]
        )
        weight = weight.reshape(*weight.shape[:2], taps[0], block[0], taps[1], block[1], taps[2], block[2])
        weight = weight.permute(0, 2, 4, 6, 3, 5, 7, 1).flatten(4)
        return F.pad(weight, (0, channels - weight.shape[4])).movedim(-1, 1)

    def forward(self, x: Tensor) -> Tensor:
        conv, size = self.conv, output_size(x, self._window)
        together = math.gcd(2, size[2])
        reach = (*conv.kernel_size[:2], conv.kernel_size[2] + (together - 1) * conv.stride[2])
        step = (*conv.stride[:2], together * conv.stride[2])
        block = self._block(reach, step)
        taps = [math.ceil(length / side) for length, side in zip(reach, block, strict=True)]
        channels = math.ceil(math.prod(block) * conv.in_channels / _MULTIPLE) * _MULTIPLE
        folded_size = [length + count - 1 for length, count in zip((*size[:2], size[2] // together), taps, strict=True)]
        if x.requires_grad or max(x.numel(), len(x) * math.prod(folded_size) * channels) >= 2**31:
            return conv(x)

        dtype = torch.get_autocast_dtype("cuda") if torch.is_autocast_enabled("cuda") else x.dtype
        folded = x.new_empty((len(x), *folded_size, channels), dtype=dtype).movedim(-1, 1)
        window = (*block, *step, *self._window[6:], conv.in_channels)
        windows.launch(_fold, folded, x.shape[2:], folded_size, window, dense(x))
        bias = None if conv.bias is None else conv.bias.repeat(together)
        y = F.conv3d(folded, self._weight(block, taps, together, channels), bias)
        return y.movedim(1, -1).reshape(len(x), *size, conv.out_channels).movedim(-1, 1)


def convolution(conv: nn.Conv3d) -> nn.Module:
    return FoldedStem(conv) if conv.in_channels < OCTET and conv.dilation == (1, 1, 1) else conv
