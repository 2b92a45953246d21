"""GLBRF's steps as marks on frames: the people, their groups, and each frame's vote."""

from collections.abc import Mapping, Sequence

import numpy as np

from bustle.evaluation.marks import Mark, MarkedFrame
from bustle.people.spans import Span


def boxes(span: Span, *, together: bool) -> list[MarkedFrame]:
    """Each frame's groups or, in a span that was not grouped, its people."""
    kind = "group " * together  # People stand too close for more than a number.
    return [
        MarkedFrame(step.frame, [Mark(group.box_xyxy, f"{kind}{name}") for name, group in step.groups.items()])
        for step in span.steps
    ]


def votes(
    span: Span, cast: Mapping[int, np.ndarray], labels: Mapping[int, int], classes: Sequence[str], normal: int
) -> list[MarkedFrame]:
    """Each frame's own answers, under a running count for the group with the most votes against normal.

    `cast` has each group's class in every frame that shows it, and `labels` the outcome.
    """
    answers = {name: dict(zip(span.groups[name], own.tolist(), strict=True)) for name, own in cast.items()}
    suspect = max(cast, key=lambda name: (cast[name] != normal).sum(), default=None)
    marked, count = [], 0
    for index, step in enumerate(span.steps):
        here = {name: own[index] for name, own in answers.items() if index in own}
        marks = [Mark(step.groups[n].box_xyxy, f"{n} {classes[c]}", c != normal) for n, c in here.items()]
        title = "no group"
        if suspect is not None:
            count += here.get(suspect, normal) != normal
            title = f"group {suspect}, {count} of {index + 1}"
            title += f": {classes[labels[suspect]]}" * (step is span.steps[-1])
        marked.append(MarkedFrame(step.frame, marks, title))
    return marked
