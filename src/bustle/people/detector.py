"""The interface of a person detector."""

from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

if TYPE_CHECKING:
    from bustle.video import Frame

LEAST_CONFIDENCE = 0.05  # Detectors report down to this, so that a run's own threshold needs no new detections.


class Detector(Protocol):
    def __call__(self, frame: "Frame", video: Path) -> np.ndarray:
        """(N, 5): x1, y1, x2, y2 and confidence. It is called from several threads."""

    def files(self, video: Path) -> list[Path]:
        """What its answers depend on, besides the video and its config."""


def without_overlaps(boxes: np.ndarray, most_overlap: float = 0.5) -> np.ndarray:
    """Non-maximum suppression of (N, 5), by intersection over union."""
    import torch
    from torchvision.ops import nms

    tensor = torch.from_numpy(boxes)
    return boxes[nms(tensor[:, :4], tensor[:, 4], most_overlap).numpy()]
