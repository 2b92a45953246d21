"""A detector that has learned from normal footage, with all that is needed to use it."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from bustle.data.manifest import ABNORMAL, NORMAL
from bustle.evaluation.scoring import LabelScore, ScoredInterval, ScoringOptions, StreamScorer, with_context
from bustle.models.normality import Normality
from bustle.support.errors import BustleError
from bustle.tasks.anomaly.sampling import Described, Sampling
from bustle.training.building import SizedBy, build
from bustle.training.settings import Spec
from bustle.training.weights import write_weights

if TYPE_CHECKING:
    from bustle.video import Frame

Values = TypeVar("Values", float, np.ndarray, Tensor)
CHUNK, LIVE_CHUNK = 16, 2  # Frames that are worked on together.


@dataclass(frozen=True)
class Calibration:
    """The scale of a score, from held-out normal footage and never from the footage being scored."""

    threshold: float = 0.0
    spread: float = 1.0

    def __call__(self, raw: Values) -> Values:
        """Between 0 and 1, with the threshold at 0.5. Unlike a sigmoid it never rounds to 1, so ranks survive."""
        excess = (raw - self.threshold) / self.spread
        return 0.5 + 0.5 * excess / (abs(excess) + 2)


class Detector(StreamScorer):
    classes, normal = (NORMAL, ABNORMAL), (0,)

    def __init__(self, spec: Spec, sampling: Sampling, smoothing: int, device: str, **facts: Any) -> None:
        model = build(spec, shape=(sampling.height, sampling.width), classes=2, **facts)
        if not isinstance(model, Normality):
            raise BustleError(
                "task=anomaly takes model=default, cascade, fcnn or resnet50, or a Normality of your own."
            )
        self.spec, self.sampling, self.smoothing = spec, sampling, smoothing
        self.model, self.calibration = model.eval(), Calibration()
        self.to(device)
        self.fps, self.native_fps, self.hop = sampling.fps, sampling.native_fps, sampling.step
        self.interpolated = sampling.interpolated
        self.window = (model.history + 2 * (model.reach + smoothing) + 1) * self.hop
        self.delay = (model.reach + smoothing + LIVE_CHUNK + 1) * self.hop

    def to(self, device: str) -> None:
        self.device = device if self.model.suits_gpu else "cpu"
        self.model.to(self.device)

    def chunks(
        self, frames: Iterable["Frame"], options: ScoringOptions, *, assess: bool = False
    ) -> Iterator[list[Described]]:
        """Descriptions, as many at a time as the model's forward pass takes; or their assessments."""
        model, chunk = self.model, LIVE_CHUNK if options.live else CHUNK

        def describe(grey: Tensor, flow: Tensor | None) -> Tensor:
            values = model.describe(grey.to(self.device, non_blocking=self.device == "cuda"), flow)
            return model.assess(values) if assess else values

        described = self.sampling.described(
            frames,
            describe,
            history=model.history,
            flow=model.flow,
            chunk=chunk,
            threads=options.threads,
            pinned=self.device == "cuda",
        )
        return with_context(described, model.reach, 1 if options.live else chunk)

    def _heat(
        self, frames: Iterable["Frame"], options: ScoringOptions
    ) -> Iterator[tuple[float, float, np.ndarray, float]]:
        for chunk in self.chunks(frames, options, assess=True):
            with torch.no_grad():
                maps = self.model.judge(torch.stack([one.values for one in chunk])).cpu().double().numpy()
            for one, heat in zip(chunk[self.model.reach :], maps, strict=False):
                yield one.start, one.end, heat, float(heat.max())

    def raw(
        self, frames: Iterable["Frame"], options: ScoringOptions
    ) -> Iterator[tuple[float, float, np.ndarray, float]]:
        """Start, end, heat, and the score: the mean of the peaks around it in time.

        A map is lowered to its score but never raised, or a frame that misses the culprit would blame everyone.
        """
        for near in with_context(self._heat(frames, options), self.smoothing, 1):
            peaks = [peak for *_, peak in near]
            for at in range(self.smoothing, len(near) - self.smoothing):
                start, end, heat, peak = near[at]
                score = fmean(peaks[at - self.smoothing : at + self.smoothing + 1])
                yield start, end, heat + min(score - peak, 0), score

    def score_unbroken(self, frames: Iterable["Frame"], options: ScoringOptions) -> Iterator[ScoredInterval]:
        for start, end, heat, raw_score in self.raw(self.in_real_time(frames, options), options):
            score = self.calibration(raw_score)
            yield ScoredInterval(
                start, end, np.array([1 - score, score]), [LabelScore(1, score)], self.calibration(heat)
            )

    def save(self, path: Path) -> None:
        about = {"classes": self.classes, "model": self.spec, "smoothing": self.smoothing}
        write_weights(
            path, self.model, about | {"sampling": asdict(self.sampling), "calibration": asdict(self.calibration)}
        )

    @classmethod
    def load(cls, path: Path, about: dict[str, Any], device: str) -> "Detector":
        with SizedBy(path):
            detector = cls(about["model"], Sampling(**about["sampling"]), about["smoothing"], device, pretrained=False)
        detector.model.load_state_dict(load_file(path))
        detector.calibration = Calibration(**about["calibration"])
        return detector
