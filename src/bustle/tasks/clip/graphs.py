"""A classifier as one module from plain arrays to scores, for ONNX."""

import itertools
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from bustle import video
from bustle.data.cache import flow_codec, frame_codec
from bustle.data.cache.features import frames_in
from bustle.data.cache.flow import flow_blocks
from bustle.data.datasets import window_of
from bustle.data.transforms import MEAN_AND_STD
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
        clock, size = video.Resampler(self._scorer.fps), self._form.size
        sampled = (frame for frame in video.decode(path) for _ in range(clock.repeats(frame)))
        wanted = max(self._form.frames + 1, round(self._scorer.window * (self._scorer.fps or 0)))
        return [frame_codec.encode(frame.rgb((size, size))) for frame in itertools.islice(sampled, wanted)]

    def about(self) -> dict[str, Any]:
        about: dict[str, Any] = {"fps": self._scorer.fps, "window_seconds": self._scorer.window}
        about |= {"resize_to": [self._form.size] * 2, "tvl1": asdict(TVL1Settings())}
        return about | self._scorer.classifiers[0].model_spec.about_window()


class NetworkGraph(ClassifierGraph):
    """A 3D network on a window of frames, flow, or both."""

    def forward(self, frames: Tensor | None = None, flow: Tensor | None = None) -> Tensor:
        whole_numbers = {} if frames is None else {"rgb": frames.float()}
        if flow is not None:
            companded = flow.abs().clamp(max=1) + flow.abs().clamp_min(1).log()
            whole_numbers["flow"] = (flow.sign() * companded * flow_codec.CODES_PER_PIXEL).round()
        normalised = {m: (own - MEAN_AND_STD[m][0]) / MEAN_AND_STD[m][1] for m, own in whole_numbers.items()}
        return self._scores({modality: own.permute(3, 0, 1, 2) for modality, own in normalised.items()})

    def example(self, path: Path) -> Example:
        blocks = {"rgb": self._blocks(path)}
        blocks["flow"] = list(flow_blocks(blocks["rgb"], self._form.size)) if "flow" in self._scorer.modalities else []
        windows = {modality: window_of(blocks[modality], self._form, modality) for modality in self._scorer.modalities}
        expected = self._scorer.scores({modality: torch.from_numpy(own[None]) for modality, own in windows.items()})
        inputs = {"frames": windows["rgb"]} if "rgb" in windows else {}
        inputs |= {"flow": flow_codec.to_pixels(windows["flow"])} if "flow" in windows else {}
        return Example({name: torch.from_numpy(own) for name, own in inputs.items()}, expected[0])

    def about(self) -> dict[str, Any]:
        form = self._form
        return super().about() | {
            "window_frames": form.frames,
            "centre_crop": [form.crop] * 2,
            "frames": "uint8 RGB (T, H, W, 3), spread evenly over the window",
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
        length = max(round(self._scorer.window * (self._scorer.fps or 0)), 1)
        return super().about() | {
            "frame_indices": encoder.frames_wanted(length).tolist(),
            "frames": "uint8 RGB (..., H, W, 3): the window's frames at frame_indices",
            "flow": "TV-L1 (snippets, 4, H/2, W/2, 2) in pixels, between each snippet's grey frames at half size",
            "extent": "the crop's width and height, in fractions of the frame",
        }
