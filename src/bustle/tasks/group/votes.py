"""Labelling whole clips with a model that was trained on crops of groups."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bustle.data.cache.detections import for_each_clip
from bustle.data.cache.ingest import Clip
from bustle.support.parallel import one_torch_thread
from bustle.tasks.group.scorer import GroupScorer, clip_label
from bustle.training.classifier import Classifier

if TYPE_CHECKING:
    from bustle.video import Frame


def scores_by_vote(classifiers: Sequence[Classifier], clips: Sequence[Clip], device: str) -> np.ndarray:
    """(clips, classes). A clip's label, which comes from its groups' labels, scores 1."""
    scorer, labels = GroupScorer(classifiers, device), {}
    people, form = scorer.model_spec.people, scorer.model_spec.clip

    def label(clip: Clip, frames: Iterator["Frame"]) -> None:
        spans = people.finder.spans(clip, form.filled(frames), people.rules, form.fps)
        groups = (group for span in spans for group in scorer.label(span).values())
        labels[clip.source] = clip_label(groups, scorer.bystander)

    with one_torch_thread():
        for_each_clip("Labelling groups", clips, label)
    return np.eye(len(scorer.classes))[[labels[clip.source] for clip in clips]]
