"""An anomaly model as one module from plain arrays to scores or heat, for ONNX."""

import itertools
from dataclasses import asdict
from pathlib import Path
from typing import Any

from torch import Tensor

from bustle import video
from bustle.flow import LucasKanadeSettings
from bustle.tasks.anomaly.detector import Detector
from bustle.tasks.anomaly.sampling import Sampling
from bustle.tasks.anomaly.scorer import VectorScorer
from bustle.tasks.clip.graphs import ClassifierGraph
from bustle.tasks.graph import Example, Graph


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


class VectorGraph(ClassifierGraph):
    """A classifier of the motion vectors between two frames."""

    def __init__(self, scorer: VectorScorer) -> None:
        super().__init__(scorer)
        self._model_spec = scorer.model_spec

    def forward(self, flow: Tensor) -> Tensor:
        return self._scores({"rgb": self._model_spec.to_input()(self._model_spec.describe(flow, flow))[0]})

    def example(self, path: Path) -> Example:
        frames, flow = _sampled(self._model_spec.sampling, path, 2, flow=self._model_spec.drawing.flow)
        assert flow is not None
        return Example({"flow": flow}, self._scorer.scores({"rgb": self._model_spec.describe(frames, flow)})[0])

    def about(self) -> dict[str, Any]:
        return _about_sampling(self._model_spec.sampling, self._model_spec.drawing.flow)


class HeatGraph(Graph):
    """A detector that gives one frame's heat map."""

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
