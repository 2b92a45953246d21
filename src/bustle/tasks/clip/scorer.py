"""Labelling a stream of frames with a clip classifier, in sliding windows."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from bustle.data.cache.features import encode_clip, frames_in
from bustle.data.cache.flow import flow_blocks
from bustle.data.datasets import windows_in
from bustle.data.preprocessing import FrameEncoder
from bustle.evaluation.scoring import LabelScore, ScoredInterval, ScoringOptions, sliding
from bustle.support.parallel import thread_map
from bustle.tasks.ensemble import Ensemble
from bustle.training.classifier import Classifier

if TYPE_CHECKING:
    from bustle.video import Frame


@dataclass(frozen=True)
class _Piece:
    """A frame, a snippet or a window."""

    start: float
    end: float
    content: Any


class ClipScorer(Ensemble):
    """Overlapping windows share their work: each frame's flow, and each snippet's features, are computed once."""

    def __init__(self, classifiers: Sequence[Classifier], device: str) -> None:
        from bustle.models.views import ClipViews  # With timm, which other tasks need not wait for.

        super().__init__(classifiers, device)
        model_spec = classifiers[0].model_spec
        assert self.fps
        self._gives_features = False
        self._form = form = model_spec.clip
        usual = max(round(model_spec.pace.seconds * self.fps), form.shape[0] if form.segments else form.frames)
        self._length = usual if model_spec.takes_any_length else form.frames
        self._snippets = self.encoder.snippets if isinstance(self.encoder, ClipViews) else 0
        self._stride = max(round(self._length / (self._snippets or 2)), 1)
        self.window, self.hop = self._length / self.fps, self._stride / self.fps
        self.delay, self.measures_motion = self.window / 2, form.frames > 1

    def give_features(self) -> None:
        self._gives_features = True

    def _output(self, inputs: Mapping[str, torch.Tensor]) -> np.ndarray:
        return self.features(inputs) if self._gives_features else self.scores(inputs)

    def _encoded(self, frames: Iterable["Frame"], fps: float | None) -> Iterator[_Piece]:
        """The frames at that rate, encoded as the cache would hold them."""
        # They are in real time already.
        for frame, block in FrameEncoder(replace(self._form, fps=fps, interpolated=False)).all_of(frames):
            yield _Piece(frame.time, frame.time + max(frame.duration, 1 / (fps or np.inf)), block)

    def _score(self, frames: list[bytes], flow: list[bytes] | None = None, threads: int = 1) -> np.ndarray:
        if self.encoder:
            inputs = {"rgb": encode_clip(frames, self._form, self.encoder)}
        else:
            inputs = windows_in(frames, self._form, self.modalities, flow, threads)
        return self._output({modality: torch.from_numpy(one[None]) for modality, one in inputs.items()})[0]

    def _interval(self, start: float, end: float, scores: np.ndarray) -> ScoredInterval:
        return ScoredInterval(start, end, scores, [LabelScore.of(scores, self.normal)])

    def score_clip(self, frames: Iterable["Frame"], options: ScoringOptions) -> Iterator[ScoredInterval]:
        pieces = list(self._encoded(*self.clip_at_its_rate(frames, options, self._form.fps)))
        scores = self._score([piece.content for piece in pieces], threads=options.threads)
        yield self._interval(pieces[0].start, pieces[-1].end, scores)

    def _by_snippets(self, frames: Iterator[_Piece], options: ScoringOptions) -> Iterator[_Piece]:
        from bustle.models.views import SNIPPET

        encoder: Any = self.encoder

        def describe(own: list[_Piece]) -> _Piece:
            wanted = np.minimum(max(len(own) - SNIPPET, 0) // 2 + np.arange(SNIPPET), len(own) - 1)
            with torch.inference_mode():
                snippet = frames_in([piece.content for piece in own], wanted[None], self._form.size)
                return _Piece(own[0].start, own[-1].end, encoder.describe(snippet, encoder.flow_of(snippet)))

        cuts = sliding(frames, max(self._stride, SNIPPET), self._stride, to_the_end=not options.live)
        snippets = thread_map(describe, cuts, options.threads, ahead=2)
        for own in sliding(snippets, encoder.snippets, 1, to_the_end=not options.live):
            features = encoder.combine(*map(torch.cat, zip(*(piece.content for piece in own), strict=True)))
            yield _Piece(own[0].start, own[-1].end, self._output({"rgb": features[None]})[0])

    def _by_windows(self, frames: Iterator[_Piece], options: ScoringOptions) -> Iterator[_Piece]:
        def with_flow(pair: tuple[_Piece, _Piece]) -> _Piece:
            flow = next(flow_blocks([piece.content for piece in pair], self._form.size))
            return _Piece(pair[0].start, pair[1].end, (pair[0].content, flow))

        def score(own: list[_Piece]) -> _Piece:
            frames, flow = map(list, zip(*(piece.content for piece in own), strict=True))
            return _Piece(own[0].start, own[-1].end, self._score(frames, flow))

        if "flow" in self.modalities:
            steps = thread_map(with_flow, itertools.pairwise(frames), options.threads)
        else:
            steps = (_Piece(piece.start, piece.end, (piece.content, b"")) for piece in frames)
        windows = sliding(steps, self._length, self._stride, to_the_end=not options.live)
        return thread_map(score, windows, options.threads, ahead=1)

    def score_unbroken(self, frames: Iterable["Frame"], options: ScoringOptions) -> Iterator[ScoredInterval]:
        """The time between two windows' middles gets the mean of their scores."""
        score = self._by_snippets if self._snippets else self._by_windows
        before, reached = None, 0.0
        for window in score(self._encoded(self.in_real_time(frames, options), self.fps), options):
            middle = (window.start + window.end) / 2
            if before is None:
                yield self._interval(window.start, middle, window.content)
            else:
                yield self._interval(reached, middle, (before.content + window.content) / 2)
            before, reached = window, middle
        if before and not options.live:
            yield self._interval(reached, before.end, before.content)
