"""pytorchvideo's RandAugment, MixUp and CutMix, made to work together and to keep flow true to the picture."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from bustle.data.datasets import Batch
from bustle.support.pytorchvideo import pytorchvideo


def _rotation(degrees: float) -> list[list[float]]:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return [[cos, sin], [-sin, cos]]  # Anticlockwise, with y pointing down.


# How each of RandAugment's geometric steps turns a vector. All its other steps change colours.
_TURNS = {
    "Rotate": _rotation,
    "ShearX": lambda factor: [[1, -factor], [0, 1]],
    "ShearY": lambda factor: [[1, 0], [-factor, 1]],
    "TranslateX": lambda factor: [[1, 0], [0, 1]],
    "TranslateY": lambda factor: [[1, 0], [0, 1]],
}


def _on_flow(name: str, move: Any, flow: Tensor, *strength: float, **_: Any) -> Tensor:
    """One step, on flow (T, 2, H, W). Nothing moves in the border that it uncovers."""
    if name not in _TURNS:
        return flow
    turn = flow.new_tensor(_TURNS[name](*strength))
    return torch.einsum("ij,tjhw->tihw", turn, move(flow, *strength, fill=(0.0, 0.0)))


class RandAugment:
    """Cubuk et al., 2020: `num_layers` random steps for each clip, the same for all its frames."""

    def __init__(self, modality: str, magnitude: int = 9, num_layers: int = 2, prob: float = 0.5) -> None:
        if not (0 <= magnitude <= 10 and 0 <= prob <= 1):
            raise ValueError("magnitude goes from 0 to 10, and prob from 0 to 1.")
        self._augment = pytorchvideo("transforms").RandAugment(magnitude, num_layers, prob)
        for step in self._augment.randaug_fn.transforms_list if modality == "flow" else []:
            step.transform_fn = partial(_on_flow, step.transform_name, step.transform_fn)

    def __call__(self, clip: Tensor) -> Tensor:
        return self._augment(clip.transpose(0, 1)).transpose(0, 1)


class _Mix:
    """Mixes each clip with another of its batch, and their labels alike. Flow is mixed as vectors."""

    kind: str

    def __init__(self, classes: int, alpha: float = 1.0, prob: float = 1.0) -> None:
        if not (alpha > 0 and 0 <= prob <= 1):
            raise ValueError("alpha must be above 0, and prob between 0 and 1.")
        self._classes, self._alpha, self._prob = classes, float(alpha), prob

    def __call__(self, clips: Tensor, labels: Tensor) -> Batch:
        if torch.rand(()) >= self._prob:
            return clips, labels
        # pytorchvideo takes no soft labels. With each clip as a class of its own, it says how much of which it used.
        mix = getattr(pytorchvideo("transforms"), self.kind)(self._alpha, num_classes=len(clips))
        clips, shares = mix(clips, torch.arange(len(clips), device=clips.device))
        soft = labels if labels.is_floating_point() else nn.functional.one_hot(labels, self._classes)
        return clips, shares.float() @ soft.float()


class MixUp(_Mix):
    """Zhang et al., 2018: a blend of two clips."""

    kind = "MixUp"


class CutMix(_Mix):
    """Yun et al., 2019: a box of one clip in another, at the same place in all frames."""

    kind = "CutMix"
