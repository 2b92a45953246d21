"""pytorchvideo's transforms, arranged so that clips stay whole numbers until they reach the device."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bustle.data.cache.flow_codec import CODES_PER_PIXEL
from bustle.support.compiled import kernel
from bustle.support.pytorchvideo import pytorchvideo

CHANNELS = {"rgb": 3, "flow": 2}
# RGB as Kinetics models expect it. Flow stays companded: pixels up to 1, then 1 + ln(pixels).
MEAN_AND_STD = {"rgb": (0.45 * 255, 0.225 * 255), "flow": (0.0, float(CODES_PER_PIXEL))}


@cache
def kept_frames(window: int, keep: int) -> list[int]:
    """Which of a window's frames the network sees. Subsampling the indices spares reading the others."""
    subsample = pytorchvideo("transforms").UniformTemporalSubsample(keep)
    return subsample(torch.arange(window).view(1, -1, 1, 1)).flatten().tolist()


def companded(flow: Tensor) -> Tensor:
    """Flow in pixels -> the cache's scale, not rounded: `flow_codec.to_codes` for tensors."""
    return flow.sign() * (flow.abs().clamp(max=1) + flow.abs().clamp(min=1).log()) * CODES_PER_PIXEL


@kernel
def _affine(rows: np.ndarray, scale: np.ndarray, offset: np.ndarray, out: np.ndarray) -> None:
    for y in range(len(rows)):
        for x in range(len(scale)):
            out[y, x] = np.float32(rows[y, x]) * scale[x] + offset[x]


class ToNetworkInput(nn.Module):
    """Cached clips (N, T, H, W, C) -> normalised float32 (N, C, T, H, W), still channels-last in memory.

    The mean and the standard deviation are each one number, or one for each channel.
    """

    def __init__(self, modality: str, mean_and_std: Sequence[Any] | None = None) -> None:
        super().__init__()
        channels = CHANNELS[modality]
        mean, std = (np.broadcast_to(own, channels).tolist() for own in mean_and_std or MEAN_AND_STD[modality])
        # For each channel the transform is a line, which two values give.
        ends = torch.tensor([0, 1], dtype=torch.float64).repeat(channels, 1, 1, 1)
        zero, one = pytorchvideo("transforms").Normalize(mean, std)(ends).view(channels, 2).T
        self._scale, self._offset = (one - zero).float(), zero.float().contiguous()
        self._is_uniform = len({*mean}) == len({*std}) == 1
        self._on_gpu: dict[torch.device, tuple[Tensor, Tensor]] = {}  # A CUDA graph cannot record their copying.

    def normalized(self, values: Tensor) -> Tensor:
        """Floats (..., C) on the cache's scale -> the network's."""
        return values * self._scale.to(values.device) + self._offset.to(values.device)

    def _on_cuda(self, clips: Tensor) -> Tensor:
        if self._is_uniform:
            return torch.add(self._offset[0], clips, alpha=float(self._scale[0]))
        if (device := clips.device) not in self._on_gpu:
            self._on_gpu[device] = self._scale.to(device), self._offset.to(device)
        scale, offset = self._on_gpu[device]
        return (clips * scale).add_(offset)

    def forward(self, clips: Tensor) -> Tensor:
        """The map of `normalized`, in one pass. Augmented clips come as floats on the same scale."""
        if not clips.is_cpu:
            return (self._on_cuda(clips) if clips.is_cuda else self.normalized(clips.float())).permute(0, 4, 1, 2, 3)
        # Into NumPy's memory, whose huge pages are quick to get.
        out = np.empty(clips.shape, np.float32)
        scale, offset = (np.tile(own.numpy(), clips.shape[3]) for own in (self._scale, self._offset))
        _affine(clips.numpy().reshape(-1, len(scale)), scale, offset, out.reshape(-1, len(scale)))
        return torch.from_numpy(out).permute(0, 4, 1, 2, 3)
