"""A channels-last volume as the kernels see it: a matrix with a row for each position."""

from typing import Any

import torch
from torch import Tensor, nn

OCTET = 8  # Channels in one vector. Counting in octets also tells Triton that loads align.
Window = tuple[int, ...]  # Nine numbers: size, stride and padding, each in time, height and width.


def suits(x: Tensor) -> bool:
    return x.ndim == 5 and x.shape[1] % OCTET == 0 and x.shape[1] < x.numel() < 2**31


def dense(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last_3d)


def as_rows(x: Tensor) -> Tensor:
    """(N, C, T, H, W) -> (N × T × H × W, C). A slice of channels, as `cat`'s gradient is, needs no copy."""
    rows = x.permute(0, 2, 3, 4, 1).flatten(0, -2)
    aligned = rows.stride(1) == 1 and rows.stride(0) % OCTET == 0 and rows.storage_offset() % OCTET == 0
    return rows if aligned else rows.clone(memory_format=torch.contiguous_format)


def empty_volume(like: Tensor, size: tuple[int, ...], dtype: torch.dtype | None = None, channels: int = 0) -> Tensor:
    shape, kind = (len(like), channels or like.shape[1], *size), dtype or like.dtype
    return torch.empty(shape, dtype=kind, device=like.device, memory_format=torch.channels_last_3d)


def window_of(layer: nn.Module) -> Window:
    settings: list[Any] = [layer.kernel_size, layer.stride, layer.padding]
    return tuple(value for setting in settings for value in ((setting,) * 3 if isinstance(setting, int) else setting))


def output_size(x: Tensor, window: Window) -> tuple[int, ...]:
    return tuple((x.shape[2 + axis] + 2 * window[6 + axis] - window[axis]) // window[3 + axis] + 1 for axis in range(3))
