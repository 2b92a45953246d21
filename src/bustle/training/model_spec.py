"""A classifier's specification: its classes, network, loss, and what the network is given."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from torch import Tensor, nn

from bustle.data.cache.features import CachedFeatures, fill_features
from bustle.data.cache.flow import fill_flow
from bustle.data.cache.ingest import Clip
from bustle.data.datasets import CachedClips, Labelled
from bustle.data.preprocessing import Preprocessing
from bustle.data.transforms import MEAN_AND_STD, ToNetworkInput
from bustle.support.files import copy_file
from bustle.support.timeline import DEFAULT_FPS
from bustle.training.building import build
from bustle.training.encoder import FrozenEncoder
from bustle.training.freezing import takes_any_length
from bustle.training.settings import Spec
from bustle.training.weights import ENCODER_FILE


@dataclass(frozen=True)
class Pace:
    """What the clips of a run were like, which says how to cut new footage for it."""

    fps: float = DEFAULT_FPS
    seconds: float = 2.0
    longest_seconds: float = 0.0

    @classmethod
    def of(cls, clips: Sequence[Clip]) -> "Pace":
        seconds = [clip.length.seconds for clip in clips]
        fps = statistics.median(clip.length.frames / clip.length.seconds for clip in clips)
        return cls(fps, statistics.median(seconds), max(seconds))


@dataclass(frozen=True)
class ModelSpec:
    """Everything about a classifier but its weights."""

    classes: Sequence[str]
    modality: str
    clip: Preprocessing
    model: Spec
    loss: Spec
    encoder: FrozenEncoder | None = None  # If given, the network sees its features instead of the clip.
    pace: Pace = Pace()
    mean_and_std: Sequence[Any] | None = None  # Of the input. None takes `clip`'s, or the modality's usual ones.

    in_bags: ClassVar[bool] = False  # Whether a sample is a bag of several inputs.

    @classmethod
    def of(cls, recipe: Any, classes: Sequence[str], clips: Sequence[Clip] = (), **more: Any) -> Self:
        """For training on those clips. It fetches a frozen encoder's weights."""
        encoder = FrozenEncoder.of(recipe) if recipe.encoder else None
        pace = Pace.of(clips) if clips else Pace()
        return cls(list(classes), recipe.modality, recipe.clip, recipe.model, recipe.loss, encoder, pace, **more)

    @classmethod
    def from_header(cls, header: dict[str, Any], folder: Path, **more: Any) -> Self:
        """From the checked header of a weights file in that folder."""
        encoder = FrozenEncoder(header["encoder"], folder / ENCODER_FILE) if header["encoder"] else None
        form, pace = Preprocessing.stored(header["clip"]), Pace(**header["pace"])
        more |= {"mean_and_std": header.get("mean_and_std")}
        return cls(header["classes"], header["modality"], form, header["model"], header["loss"], encoder, pace, **more)

    @property
    def _normalisation(self) -> Sequence[Any]:
        return self.mean_and_std or self.clip.mean_and_std or MEAN_AND_STD[self.modality]

    @property
    def takes_any_length(self) -> bool:
        return takes_any_length(self.clip, self.encoder.spec if self.encoder else None)

    def header(self, folder: Path) -> dict[str, Any]:
        """What a weights file in that folder stores of it. The files that it needs are copied there."""
        if not self.encoder:
            return asdict(self) | {"mean_and_std": self._normalisation}
        copy_file(self.encoder.weights, folder / ENCODER_FILE)
        return asdict(self) | {"encoder": self.encoder.spec}

    def about_window(self) -> dict[str, Any]:
        """What an ONNX file should say of how its window is cut, besides the preprocessing."""
        return {}

    def fill_cache(self, clips: Sequence[Clip], device: str) -> None:
        """The stages after the frames."""
        sources = [clip.source for clip in clips]
        if encoder := self.encoder:
            fill_features(sources, self.clip, encoder.key(), lambda: encoder.load(device))
        elif self.modality == "flow":
            fill_flow(sources, self.clip, device)

    def dataset(self, clips: Sequence[Clip], labels: Sequence[int]) -> Labelled:
        sources = [clip.source for clip in clips]
        if self.encoder:
            return CachedFeatures(sources, labels, self.clip, self.encoder.key())
        return CachedClips(sources, labels, self.clip, self.modality)

    def to_input(self) -> Callable[[Tensor], Tensor]:
        return nn.Identity() if self.encoder else ToNetworkInput(self.modality, self._normalisation)

    def input_shape(self, batch: Tensor) -> list[int]:
        """Of one input: (C, T, H, W), or that of the features."""
        return list(batch.shape[1:])

    def head(self, network: nn.Module) -> nn.Module:
        """The part of the network that scores one window."""
        return network

    def network(self, input_shape: Sequence[int]) -> nn.Module:
        channels, *rest = input_shape
        return build(self.model, classes=len(self.classes), channels=channels, clip_shape=tuple(rest))
