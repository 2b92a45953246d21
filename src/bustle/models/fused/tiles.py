"""A channels-last volume as the kernels see it: a matrix with a row for each position, cut into tiles."""

import torch
import triton
from torch import Tensor

OCTET = 8  # Channels in one 16-byte load. Kernels count channels in octets, which tells Triton that loads align.


def suits(x: Tensor) -> bool:
    return x.ndim == 5 and x.shape[1] % OCTET == 0 and 0 < x.numel() < 2**31


def dense(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last_3d)


def as_rows(x: Tensor) -> Tensor:
    """(N, C, T, H, W) -> (N × T × H × W, C). A slice of channels, as `cat`'s gradient is, needs no copy."""
    rows = x.movedim(1, -1).flatten(0, -2)
    aligned = rows.stride(1) == 1 and rows.stride(0) % OCTET == 0 and rows.storage_offset() % OCTET == 0
    return rows if aligned else rows.clone(memory_format=torch.contiguous_format)


def empty_volume(like: Tensor, size: tuple[int, ...], dtype: torch.dtype | None = None) -> Tensor:
    shape, kind = (*like.shape[:2], *size), dtype or like.dtype
    return torch.empty(shape, dtype=kind, device=like.device, memory_format=torch.channels_last_3d)


def tile(channels: int, values: int) -> tuple[int, int]:
    """Rows and columns. There are only two widths, since each is compiled apart."""
    columns = 32 if triton.cdiv(channels, 32) % 2 and channels < 128 else 64
    return values // columns, columns
