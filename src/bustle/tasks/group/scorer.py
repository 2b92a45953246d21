"""Labelling each group in a stream of frames."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch

from bustle.data.datasets import windows_in
from bustle.evaluation.marks import MarkedFrame
from bustle.evaluation.scoring import LabelScore, ScoredInterval, ScoringOptions
from bustle.people.detector import Detector
from bustle.people.spans import Span, spans
from bustle.support.errors import BustleError
from bustle.support.parallel import thread_map
from bustle.tasks.ensemble import Ensemble
from bustle.tasks.group import marks
from bustle.tasks.group.model_spec import GroupModelSpec, windows
from bustle.training.classifier import Classifier

if TYPE_CHECKING:
    from bustle.video import Box, Frame


@dataclass(frozen=True)
class GroupLabel:
    label: int
    scores: np.ndarray  # For each class, the mean over the span.
    standing: np.ndarray  # The same where one window decides. Where frames vote, each class's share of the votes.

    @property
    def confidence(self) -> float:
        return float(self.scores[self.label])


def vote(scores: np.ndarray, normal: int, voters: int) -> GroupLabel:
    """The majority over a group's (windows, classes), out of `voters` in the span.

    Frames without the group count as normal, and normal wins a tie. Other ties go to the higher score.
    """
    votes, mean = np.bincount(scores.argmax(1), minlength=scores.shape[1]), scores.mean(0)
    votes[normal] += voters - len(scores)
    leaders = np.flatnonzero(votes == votes.max())
    label = normal if normal in leaders else int(leaders[mean[leaders].argmax()])
    return GroupLabel(label, mean, votes / voters if voters > 1 else mean)


def clip_label(groups: Iterable[GroupLabel], normal: int) -> int:
    """The label of the surest group that is not normal. With none, or nobody at all, normal."""
    acting = [group for group in groups if group.label != normal]
    return max(acting, key=lambda group: group.confidence).label if acting else normal


class GroupScorer(Ensemble):
    def __init__(self, classifiers: Sequence[Classifier], device: str, detector: Detector | None = None) -> None:
        """`detector` stands in for the run's own."""
        super().__init__(classifiers, device)
        model_spec = classifiers[0].model_spec
        assert isinstance(model_spec, GroupModelSpec) and self.fps
        self.model_spec, self._other_detector = model_spec, detector
        self.bystander = list(model_spec.classes).index(model_spec.people.normal)
        self.normal = [self.bystander]
        self.window = self.hop = model_spec.people.rules.span / self.fps
        self.delay, self.measures_motion = self.window / 2, model_spec.clip.frames > 1

    @property
    def detector(self) -> Detector:
        return self._other_detector or self.model_spec.people.finder.detector

    def files_beside(self, video: Path) -> list[Path]:
        return list(self.detector.files(video))

    def inputs(self, window: list[bytes], box_xywh: "Box") -> dict[str, np.ndarray]:
        if self.encoder:
            return {"rgb": self.model_spec.features(window, box_xywh, self.encoder)}
        return windows_in(window, self.model_spec.clip, self.modalities)

    def _window_scores(self, span: Span) -> dict[int, np.ndarray]:
        """Each group's (windows, classes)."""
        scores = {}
        for name, own in windows(span, self.model_spec.clip).items():
            each = [self.inputs(window, span.box_xywh(name)) for window in own]
            batches = {m: torch.from_numpy(np.stack([one[m] for one in each])) for m in self.modalities}
            scores[name] = self.scores(batches)
        return scores

    def label(self, span: Span) -> dict[int, GroupLabel]:
        voters = len(span.steps) if self.model_spec.clip.frames == 1 else 1
        return {name: vote(own, self.bystander, voters) for name, own in self._window_scores(span).items()}

    def marked(self, frames: Sequence["Frame"], options: ScoringOptions, step: str) -> list[MarkedFrame]:
        """The middle span of those frames, with its "people", its "groups" or its frames' "votes"."""
        rules, form = self.model_spec.people.rules, self.model_spec.clip
        rules = replace(rules, together=rules.together and step != "people")
        found = list(spans(frames, lambda frame: self.detector(frame, options.path or Path()), rules, form.fps))
        span = found[len(found) // 2]
        if step != "votes":
            return marks.boxes(span, together=rules.together)
        if form.frames > 1:
            raise BustleError("This model sees a span whole, so its frames cast no votes.")
        scores = self._window_scores(span)
        labels = {name: vote(own, self.bystander, len(span.steps)).label for name, own in scores.items()}
        return marks.votes(span, {n: own.argmax(1) for n, own in scores.items()}, labels, self.classes, self.bystander)

    def _interval(self, span: Span) -> ScoredInterval:
        labels = self.label(span)
        label_scores = [LabelScore.of(found.standing, self.normal, name) for name, found in labels.items()]
        suspect = max(label_scores, key=lambda label_score: label_score.score, default=None)
        scores = labels[suspect.group].standing if suspect and suspect.group is not None else None
        boxes = [
            (step.frame.time, {n: g.box_xyxy for n, g in step.groups.items() if n in labels}) for step in span.steps
        ]
        nobody = np.eye(len(self.classes))[self.bystander]
        return ScoredInterval(
            span.start, span.end, nobody if scores is None else scores, label_scores, boxes_xyxy=boxes
        )

    def _intervals(
        self, frames: Iterable["Frame"], options: ScoringOptions, fps: float | None
    ) -> Iterator[ScoredInterval]:
        """Detection and labelling run ahead on all threads, by a bounded number of frames."""
        rules, detector = self.model_spec.people.rules, self.detector
        found = spans(frames, lambda frame: detector(frame, options.path or Path()), rules, fps, options.threads)
        whole = (span for span in found if len(span.steps) >= rules.span or not options.live)
        return thread_map(self._interval, whole, options.threads, ahead=1)

    def score_unbroken(self, frames: Iterable["Frame"], options: ScoringOptions) -> Iterator[ScoredInterval]:
        return self._intervals(self.in_real_time(frames, options), options, self.fps)

    def score_clip(self, frames: Iterable["Frame"], options: ScoringOptions) -> Iterator[ScoredInterval]:
        frames, fps = self.clip_at_its_rate(frames, options, self.model_spec.clip.fps)
        return self._intervals(frames, options, fps)
