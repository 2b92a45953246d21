"""A classifier as one module from plain arrays to scores, for ONNX."""

import itertools
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from bustle import video
from bustle.data.cache import flow_codec
from bustle.data.cache.features import frames_in
from bustle.data.datasets import windows_in
from bustle.data.preprocessing import FrameEncoder
from bustle.data.transforms import companded
from bustle.flow import TVL1Settings
from bustle.losses import class_scores
from bustle.models.views import ClipViews, GroupViews
from bustle.tasks.ensemble import Ensemble
from bustle.tasks.graph import Example, Graph


class ClassifierGraph(Graph):
    """The mean of a run's folds and streams."""

    def __init__(self, scorer: Ensemble) -> None:
        super().__init__()
        self._scorer, self._form = scorer, scorer.classifiers[0].model_spec.clip
        self.encoder, self.heads = scorer.encoder, nn.ModuleList(scorer.heads)
        self.losses = nn.ModuleList(one.loss for one in scorer.classifiers)

    def _scores(self, inputs: dict[str, Tensor]) -> Tensor:
        """`inputs` has one network input for each modality."""
        members = zip(self._scorer.classifiers, self.heads, self.losses, strict=True)
        each = [class_scores(loss, head(inputs[one.model_spec.modality][None]))[0] for one, head, loss in members]
        return torch.stack(each).mean(0).float()

    def _blocks(self, path: Path) -> list[bytes]:
        """The first window of a video, encoded."""
        encoded = FrameEncoder(replace(self._form, fps=self._scorer.fps)).all_of(video.decode(path))
        wanted = max(self._form.frames + 1, self._length)
        return [block for _, block in itertools.islice(encoded, wanted)]

    @property
    def _length(self) -> int:
        """Of the window, in frames."""
        return max(round(self._scorer.window * (self._scorer.fps or 0)), 1)

    def about(self) -> dict[str, Any]:
        about: dict[str, Any] = {"fps": self._scorer.fps, "window_seconds": self._scorer.window}
        form = self._form
        about |= {"resize_to": form.frame_shape((1, 1))} if form.aspect else {"resize_shorter_side_to": form.size}
        about |= {"tvl1": asdict(TVL1Settings())}
        return about | self._scorer.classifiers[0].model_spec.about_window()


class NetworkGraph(ClassifierGraph):
    """A 3D network on a window of frames, flow, or both."""

    def __init__(self, scorer: Ensemble) -> None:
        super().__init__(scorer)
        self._to_inputs: dict[str, Any] = {
            one.model_spec.modality: one.model_spec.to_input() for one in scorer.classifiers
        }

    def forward(self, frames: Tensor | None = None, flow: Tensor | None = None) -> Tensor:
        cached = {} if frames is None else {"rgb": frames.float()}
        cached |= {} if flow is None else {"flow": companded(flow).round()}
        inputs = {name: self._to_inputs[name].normalized(own) for name, own in cached.items()}
        return self._scores({name: own.permute(3, 0, 1, 2) for name, own in inputs.items()})

    def example(self, path: Path) -> Example:
        windows = windows_in(self._blocks(path), self._form, self._scorer.modalities)
        expected = self._scorer.scores({modality: torch.from_numpy(own[None]) for modality, own in windows.items()})
        inputs = {"frames": windows["rgb"]} if "rgb" in windows else {}
        inputs |= {"flow": flow_codec.to_pixels(windows["flow"])} if "flow" in windows else {}
        return Example({name: torch.from_numpy(own) for name, own in inputs.items()}, expected[0])

    def about(self) -> dict[str, Any]:
        form = self._form
        return super().about() | {
            "window_frames": self._length,
            "frame_indices": form.frame_indices(self._length),
            "centre_crop": [form.crop] * 2,
            "frames": "uint8 RGB (T, H, W, 3), which are the window's frames at frame_indices",
            "flow": "TV-L1 (T, H, W, 2) in pixels, from each of those frames to the next, measured before the crop",
        }


class EncodedGraph(ClassifierGraph):
    """A frozen encoder with its classifier."""

    def forward(self, frames: Tensor, flow: Tensor | None = None, extent: Tensor | None = None) -> Tensor:
        encoder: Any = self.encoder
        context = [] if extent is None else [extent]
        return self._scores(
            {"rgb": encoder(frames) if flow is None else encoder.combine(*encoder.describe(frames, flow, *context))}
        )

    def example(self, path: Path) -> Example:
        encoder: Any = self.encoder
        blocks, extent = self._blocks(path), (0.5, 0.75)
        inputs = {"frames": frames_in(blocks, encoder.frames_wanted(len(blocks)), self._form.size)}
        inputs |= {"flow": encoder.flow_of(inputs["frames"])} if isinstance(encoder, ClipViews) else {}
        inputs |= {"extent": torch.tensor(extent)} if isinstance(encoder, GroupViews) else {}
        features = encoder(inputs["frames"], *[extent] * ("extent" in inputs))
        return Example(inputs, self._scorer.scores({"rgb": features[None]})[0])

    def about(self) -> dict[str, Any]:
        encoder: Any = self.encoder
        return super().about() | {
            "frame_indices": encoder.frames_wanted(self._length).tolist(),
            "centre_crop": [self._form.size] * 2,
            "frames": "uint8 RGB (..., H, W, 3): the window's frames at frame_indices",
            "flow": "TV-L1 (snippets, 4, H/2, W/2, 2) in pixels, between each snippet's grey frames at half size",
            "extent": "the crop's width and height, in fractions of the frame",
        }
