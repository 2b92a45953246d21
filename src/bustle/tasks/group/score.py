"""Labelling each group in a stream of frames."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch

from bustle.data.loading import window_of
from bustle.losses import class_scores
from bustle.parallel import cores, one_torch_thread, thread_map
from bustle.people.spans import Detect, Span, spans
from bustle.tasks.classifier import Classifier
from bustle.tasks.group.blueprint import GroupBlueprint, windows
from bustle.tasks.machine import place

if TYPE_CHECKING:
    from bustle.video import Box, Frame

_MOST_THREADS = 8  # Each holds a span of frames.


@dataclass(frozen=True)
class GroupLabel:
    label: int
    scores: np.ndarray  # For each class, the mean over the span.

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
    return GroupLabel(normal if normal in leaders else int(leaders[mean[leaders].argmax()]), mean)


def clip_label(groups: Iterable[GroupLabel], normal: int) -> int:
    """The label of the surest group that is not normal. With none, or nobody at all, normal."""
    acting = [group for group in groups if group.label != normal]
    return max(acting, key=lambda group: group.confidence).label if acting else normal


class GroupScorer:
    """Averages the scores of a run's networks: its folds, or its two streams."""

    def __init__(self, classifiers: Sequence[Classifier], device: str) -> None:
        blueprint = classifiers[0].blueprint
        assert isinstance(blueprint, GroupBlueprint)
        self.blueprint, self._classifiers, self._device = blueprint, classifiers, device
        self.normal = list(blueprint.classes).index(blueprint.people.normal)
        self.encoder = blueprint.encoder.load(device) if blueprint.encoder else None
        self._heads = [place(blueprint.head(one.network), device).eval() for one in classifiers]

    @torch.no_grad()
    def scores(self, inputs: dict[str, torch.Tensor]) -> np.ndarray:
        """`inputs` has a batch for each modality."""
        each = []
        for one, head in zip(self._classifiers, self._heads, strict=True):
            batch = one.blueprint.to_input()(inputs[one.blueprint.modality].to(self._device))
            each.append(class_scores(one.loss, head(batch).cpu()).numpy())
        return np.mean(each, axis=0)

    def _input(self, window: list[bytes], box_xywh: "Box", modality: str) -> np.ndarray:
        if self.encoder:
            return self.blueprint.features(window, box_xywh, self.encoder)
        return window_of(window, self.blueprint.clip, modality)

    def label(self, span: Span) -> dict[int, GroupLabel]:
        modalities, labels = {one.blueprint.modality for one in self._classifiers}, {}
        voters = len(span.steps) if self.blueprint.clip.frames == 1 else 1
        for name, own in windows(span, self.blueprint.clip).items():
            box = span.box_xywh(name)
            inputs = {
                m: torch.from_numpy(np.stack([self._input(window, box, m) for window in own])) for m in modalities
            }
            labels[name] = vote(self.scores(inputs), self.normal, voters)
        return labels

    def stream(self, frames: Iterable["Frame"], detect: Detect) -> Iterator[tuple[Span, dict[int, GroupLabel]]]:
        """Detection and labelling run ahead on all cores, by a bounded number of frames."""
        threads = min(cores(), _MOST_THREADS)
        found = spans(frames, detect, self.blueprint.people.rules, self.blueprint.clip.fps, threads)
        with one_torch_thread():
            yield from thread_map(lambda span: (span, self.label(span)), found, threads, ahead=1)
