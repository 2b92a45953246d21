"""A network without its last layer, as a frozen encoder: what `freeze=true` caches the features of."""

from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from bustle.data.preprocessing import Preprocessing
from bustle.data.transforms import ToNetworkInput
from bustle.training.building import build
from bustle.training.pretrained import load_pretrained
from bustle.training.settings import Spec


class FrozenNetwork(nn.Module):
    """A clip's test window -> (1, D): what the network's classifier would have been given."""

    def __init__(self, *, network: Spec, clip: dict[str, Any]) -> None:
        super().__init__()
        self._form = form = Preprocessing(**clip)
        self._to_input = ToNetworkInput("rgb", form.mean_and_std)
        self.network = build(network, classes=2, channels=3, clip_shape=form.shape)
        layers = self.network.named_modules()
        *_, last = (name for name, layer in layers if isinstance(layer, nn.Linear | nn.Conv3d | nn.Conv2d))
        self.network.set_submodule(last, nn.Identity())
        self._classifier = f"{last}."

    def start_from(self, pretrained: Path) -> None:
        load_pretrained(self.network, pretrained, self._classifier)

    def frames_wanted(self, length: int) -> np.ndarray:
        return np.array(self._form.frame_indices(length))

    def forward(self, frames: Tensor, *context: Any) -> Tensor:
        """`frames` is uint8 RGB (T, size, size, 3)."""
        crop = slice(edge := (self._form.size - self._form.crop) // 2, edge + self._form.crop)
        clip = self._to_input.normalized(frames[:, crop, crop].float()).permute(3, 0, 1, 2)
        return self.network(clip[None].to(next(self.parameters()).device)).flatten(1).cpu()
