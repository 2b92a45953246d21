"""From a stream of frames to spans of a few frames, each with its groups. Memory does not grow with the stream."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bustle.people.group import Group, GroupIdentities, cluster, union
from bustle.people.rules import Rules
from bustle.people.track import CentroidTracker
from bustle.support.parallel import thread_map

if TYPE_CHECKING:
    from bustle.video import Box, Frame

Detect = Callable[["Frame"], np.ndarray]


@dataclass(frozen=True)
class Step:
    frame: "Frame"
    end: float  # Of its time, which covers the frames dropped after it.
    groups: dict[int, Group]


@dataclass(frozen=True)
class Span:
    steps: Sequence[Step]
    margin: float

    @property
    def start(self) -> float:
        return self.steps[0].frame.time

    @property
    def end(self) -> float:
        return self.steps[-1].end

    @cached_property
    def groups(self) -> dict[int, dict[int, Group]]:
        """For each identity, the group at each step that has it.

        Only groups that are there for most of the span. The others could not win its vote, and are mostly false.
        """
        found: dict[int, dict[int, Group]] = defaultdict(dict)
        for index, step in enumerate(self.steps):
            for identity, group in step.groups.items():
                found[identity][index] = group
        return {identity: steps for identity, steps in found.items() if 2 * len(steps) > len(self.steps)}

    def box_xywh(self, identity: int, step: int | None = None) -> "Box":
        """In fractions of the frame. With no step, one box for the whole span, so that only people move in it."""
        present = self.groups[identity]
        box = union(np.stack([present[index].box_xyxy for index in (present if step is None else [step])]))
        extra, size = self.margin * (box[3] - box[1]), np.tile(self.steps[0].frame.shape[::-1], 2)
        left, top, right, bottom = np.clip((box + extra * np.array([-1, -1, 1, 1])) / size, 0, 1).tolist()
        return left, top, right - left, bottom - top


def _sampled(frames: Iterable["Frame"], fps: float | None) -> Iterator[tuple["Frame", float]]:
    from bustle.video import Resampler

    clock, held = Resampler(fps), None
    for frame in frames:
        for _ in range(clock.repeats(frame)):
            if held:
                yield held, frame.time
            held = frame
    if held:
        yield held, frame.time + frame.duration


def people_in(found: np.ndarray, shape: tuple[int, int], confidence: float) -> np.ndarray:
    """The confident boxes, cut to the frame."""
    boxes = np.clip(found[found[:, 4] >= confidence, :4], 0, np.tile(shape[::-1], 2)).astype(float)
    return boxes[(boxes[:, 2:] - boxes[:, :2] >= 2).all(1)]


class Follower:
    """Tracking, then grouping."""

    def __init__(self, rules: Rules) -> None:
        self._rules, self._identities = rules, GroupIdentities()
        self._tracker = CentroidTracker(rules.gate, rules.patience)

    def update(self, found: np.ndarray, shape: tuple[int, int]) -> dict[int, Group]:
        rules = self._rules
        people, boxes = self._tracker.update(people_in(found, shape, rules.confidence))
        clusters = cluster(boxes, rules.reach, own_size=rules.own_size) if rules.together else np.arange(len(people))
        return self._identities.update(people, boxes, clusters)


def spans(
    frames: Iterable["Frame"], detect: Detect, rules: Rules, fps: float | None, threads: int = 1
) -> Iterator[Span]:
    """The frames at `fps`, in spans with their groups. A last piece of under half a span joins the span before it."""
    from bustle.video.retiming import MadeFrame

    def look(item: tuple[int, tuple["Frame", float]]) -> tuple["Frame", float, np.ndarray | None]:
        position, (frame, end) = item
        filmed = frame.nearest if isinstance(frame, MadeFrame) else frame  # Boxes are cached and filed by its index.
        return frame, end, None if position % rules.detect_every else detect(filmed)

    follower, groups = Follower(rules), {}
    steps: list[Step] = []
    for frame, end, found in thread_map(look, enumerate(_sampled(frames, fps)), threads, ahead=rules.detect_every):
        if found is not None:
            groups = follower.update(found, frame.shape)
        steps.append(Step(frame, end, groups))
        if len(steps) >= rules.span * 1.5:
            yield Span(steps[: rules.span], rules.margin)
            steps = steps[rules.span :]
    if steps:
        yield Span(steps, rules.margin)
