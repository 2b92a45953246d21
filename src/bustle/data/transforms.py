"""pytorchvideo's transforms, arranged so that clips stay whole numbers until they reach the device."""

from collections.abc import Sequence
from functools import cache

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
def _affine(values: np.ndarray, scale: np.float32, offset: np.float32, out: np.ndarray) -> None:
    for i in range(len(values)):
        out[i] = np.float32(values[i]) * scale + offset


class ToNetworkInput(nn.Module):
    """Cached clips (N, T, H, W, C) -> normalised float32 (N, C, T, H, W), still channels-last in memory."""

    def __init__(self, modality: str, mean_and_std: Sequence[float] | None = None) -> None:
        super().__init__()
        mean, std = mean_and_std or MEAN_AND_STD[modality]
        # All channels share their statistics, so the transform is a line, which two values give.
        normalize = pytorchvideo("transforms").Normalize([mean], [std])
        zero, one = normalize(torch.tensor([[[[0, 1]]]], dtype=torch.float64)).flatten().tolist()
        self._line = np.float32(one - zero), np.float32(zero)

    def normalized(self, values: Tensor) -> Tensor:
        """Floats on the cache's scale -> the network's, in any shape."""
        scale, offset = self._line
        return values * float(scale) + float(offset)

    def forward(self, clips: Tensor) -> Tensor:
        """The map of `normalized`, in one pass. Augmented clips come as floats on the same scale."""
        if clips.is_cuda:
            scale, offset = self._line
            return torch.add(torch.tensor(offset), clips, alpha=float(scale)).permute(0, 4, 1, 2, 3)
        if not clips.is_cpu:
            return self.normalized(clips.float()).permute(0, 4, 1, 2, 3)
        # Into NumPy's memory, whose huge pages are quick to get.
        out = np.empty(clips.shape, np.float32)
        _affine(clips.numpy().ravel(), *self._line, out.ravel())
        return torch.from_numpy(out).permute(0, 4, 1, 2, 3)
