"""Each kind of model as one module from plain arrays to scores, with an example that checks it."""

import itertools
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bustle import video
from bustle.data.cache import flow_codec, frame_codec
from bustle.data.cache.features import frames_in
from bustle.data.cache.flow import flow_blocks
from bustle.data.datasets import window_of
from bustle.data.transforms import MEAN_AND_STD
from bustle.evaluation.scoring import StreamScorer
from bustle.flow import LucasKanadeSettings, TVL1Settings
from bustle.losses import class_scores
from bustle.models.views import ClipViews, GroupViews
from bustle.tasks.anomaly.detector import Detector
from bustle.tasks.anomaly.sampling import Sampling
from bustle.tasks.anomaly.scorer import VectorScorer
from bustle.tasks.anomaly.vectors import FLOW
from bustle.tasks.ensemble import Ensemble
from bustle.tasks.group.scorer import GroupScorer


@dataclass(frozen=True)
class Example:
    inputs: dict[str, Tensor]
    expected: np.ndarray  # By the path that training and prediction take.


class Graph(nn.Module):
    output = "scores"

    def example(self, path: Path) -> Example:
        raise NotImplementedError

    def about(self) -> dict[str, Any]:
        """How to make the inputs."""
        raise NotImplementedError


class _Classifying(Graph):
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
        if isinstance(self._scorer, GroupScorer):
            about |= {"people": asdict(self._scorer.model_spec.people.rules), "window": "cropped to one group"}
        return about


class _Network(_Classifying):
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


class _Encoded(_Classifying):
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


def _sampled(
    sampling: Sampling, path: Path, count: int, *, flow: LucasKanadeSettings | None
) -> tuple[Tensor, Tensor | None]:
    frames = [frame for frame, _ in itertools.islice(sampling.kept(video.decode(path)), count)]
    return sampling.inputs(frames[:1] * (count - len(frames)) + frames, flow=flow)


def _about_sampling(sampling: Sampling, flow: LucasKanadeSettings | None) -> dict[str, Any]:
    return {
        "fps": sampling.fps,
        "resize_to": [sampling.height, sampling.width],
        "lucas_kanade": flow and asdict(flow),
        "frames": "uint8 grey (T, H, W)",
        "flow": "bustle.flow.lucas_kanade of consecutive grey frames (T-1, H, W, 2), in pixels",
    }


class _Vectors(_Classifying):
    def __init__(self, scorer: VectorScorer) -> None:
        super().__init__(scorer)
        self._model_spec = scorer.model_spec

    def forward(self, flow: Tensor) -> Tensor:
        return self._scores({"rgb": self._model_spec.to_input()(self._model_spec.describe(flow, flow))[0]})

    def example(self, path: Path) -> Example:
        frames, flow = _sampled(self._model_spec.sampling, path, 2, flow=FLOW)
        assert flow is not None
        return Example({"flow": flow}, self._scorer.scores({"rgb": self._model_spec.describe(frames, flow)})[0])

    def about(self) -> dict[str, Any]:
        return _about_sampling(self._model_spec.sampling, FLOW)


class _Detecting(Graph):
    output = "heat"

    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self._detector, self.model = detector, detector.model

    def forward(self, frames: Tensor, flow: Tensor | None = None) -> Tensor:
        return self.model(self.model.describe(frames, flow))[0]

    def example(self, path: Path) -> Example:
        count = self.model.history + 2 * self.model.reach + 1
        frames, flow = _sampled(self._detector.sampling, path, count, flow=self.model.flow)
        return Example({"frames": frames} | ({} if flow is None else {"flow": flow}), self(frames, flow).numpy())

    def about(self) -> dict[str, Any]:
        detector = self._detector
        return _about_sampling(detector.sampling, self.model.flow) | {
            "heat": f"a coarse map of frame {self.model.history + self.model.reach} of those given, counting from 0",
            "score": f"with p the mean of the heat's peak over {detector.smoothing} frames on either side, "
            "and x = (p - threshold) / spread: 0.5 + 0.5 x / (|x| + 2)",
            "calibration": asdict(detector.calibration),
        }


def graph_of(scorer: StreamScorer) -> Graph:
    if isinstance(scorer, Detector):
        return _Detecting(scorer).eval()
    if isinstance(scorer, VectorScorer):
        return _Vectors(scorer).eval()
    assert isinstance(scorer, Ensemble)
    return (_Encoded if scorer.encoder else _Network)(scorer).eval()
