"""Scoring a stream of frames with a supervised classifier of motion-vector images."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import torch

from bustle.evaluation.scoring import LabelScore, ScoredInterval, ScoringOptions, with_context
from bustle.support.parallel import thread_map
from bustle.tasks.anomaly.detector import CHUNK, LIVE_CHUNK
from bustle.tasks.anomaly.sampling import Described
from bustle.tasks.anomaly.vectors import VectorModelSpec
from bustle.tasks.ensemble import Ensemble
from bustle.training.classifier import Classifier

if TYPE_CHECKING:
    from bustle.video import Frame


class VectorScorer(Ensemble):
    def __init__(self, classifiers: Sequence[Classifier], device: str) -> None:
        super().__init__(classifiers, device)
        model_spec = classifiers[0].model_spec
        assert isinstance(model_spec, VectorModelSpec)
        self.model_spec, sampling = model_spec, model_spec.sampling
        self.fps, self.native_fps, self.longest_clip = sampling.fps, sampling.native_fps, 0
        self.hop, self.window, self.delay = sampling.step, 2 * sampling.step, (LIVE_CHUNK + 1) * sampling.step
        self.interpolated = sampling.interpolated

    def _intervals(self, chunk: Sequence[Described]) -> list[ScoredInterval]:
        scores = self.scores({"rgb": torch.stack([one.values for one in chunk])})
        return [
            ScoredInterval(one.start, one.end, own, [LabelScore.of(own, [0])])
            for one, own in zip(chunk, scores, strict=True)
        ]

    def score_unbroken(self, frames: Iterable["Frame"], options: ScoringOptions) -> Iterator[ScoredInterval]:
        frames, chunk = self.in_real_time(frames, options), LIVE_CHUNK if options.live else CHUNK
        chunks = with_context(self.model_spec.vectors(frames, chunk, options.threads), 0, chunk)
        for intervals in thread_map(self._intervals, chunks, options.threads, ahead=1):
            yield from intervals
