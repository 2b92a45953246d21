"""Scoring a stream of frames with a supervised classifier of motion-vector images."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import torch

from bustle.parallel import thread_map
from bustle.tasks.anomaly.detector import CHUNK, LIVE_CHUNK
from bustle.tasks.anomaly.sampling import Described
from bustle.tasks.anomaly.vectors import VectorBlueprint
from bustle.tasks.classifier import Classifier
from bustle.tasks.ensemble import Ensemble
from bustle.tasks.watch import Finding, Moment, Viewing, with_context

if TYPE_CHECKING:
    from bustle.video import Frame


class VectorScorer(Ensemble):
    def __init__(self, classifiers: Sequence[Classifier], device: str) -> None:
        super().__init__(classifiers, device)
        blueprint = classifiers[0].blueprint
        assert isinstance(blueprint, VectorBlueprint)
        self.blueprint, sampling = blueprint, blueprint.sampling
        self.fps, self.native_fps, self.longest_clip = sampling.fps, sampling.native_fps, 0
        self.hop, self.window, self.delay = sampling.step, 2 * sampling.step, (LIVE_CHUNK + 1) * sampling.step

    def _moments(self, chunk: Sequence[Described]) -> list[Moment]:
        scores = self.scores({"rgb": torch.stack([one.values for one in chunk])})
        return [Moment(one.start, one.end, own, [Finding.of(own, 0)]) for one, own in zip(chunk, scores, strict=True)]

    def watch(self, frames: Iterable["Frame"], viewing: Viewing) -> Iterator[Moment]:
        chunk = LIVE_CHUNK if viewing.live else CHUNK
        chunks = with_context(self.blueprint.vectors(frames, chunk, viewing.threads), 0, chunk)
        for moments in thread_map(self._moments, chunks, viewing.threads, ahead=1):
            yield from moments
