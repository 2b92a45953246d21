"""pytorchvideo's transforms, arranged so that clips stay whole numbers until they reach the device."""

import sys

import torch
from torch import Tensor, nn
from torchvision.transforms import _functional_tensor

from bustle.data.flow_codec import CODES_PER_PIXEL

# pytorchvideo 0.1.5 imports this module under the name it had before torchvision made it private.
sys.modules.setdefault("torchvision.transforms.functional_tensor", _functional_tensor)

from pytorchvideo.transforms import Normalize, UniformTemporalSubsample

CHANNELS = {"rgb": 3, "flow": 2}
# RGB as Kinetics models expect it. Flow stays companded: pixels up to 1, then 1 + ln(pixels).
MEAN_AND_STD = {"rgb": (0.45 * 255, 0.225 * 255), "flow": (0.0, float(CODES_PER_PIXEL))}


def kept_frames(window: int, keep: int) -> list[int]:
    """Which of a window's frames the network sees. Subsampling the indices spares reading the others."""
    return UniformTemporalSubsample(keep)(torch.arange(window).view(1, -1, 1, 1)).flatten().tolist()


class ToNetworkInput(nn.Module):
    """Whole numbers (N, T, H, W, C) -> normalised float32 (N, C, T, H, W), still channels-last in memory."""

    def __init__(self, modality: str) -> None:
        super().__init__()
        mean, std = MEAN_AND_STD[modality]
        self.normalize = Normalize([mean], [std], inplace=True)

    def forward(self, clips: Tensor) -> Tensor:
        # All channels share their statistics, so the batch passes as one contiguous single-channel clip.
        flat = self.normalize(clips.float().view(1, 1, len(clips), -1))
        return flat.view(clips.shape).permute(0, 4, 1, 2, 3)
