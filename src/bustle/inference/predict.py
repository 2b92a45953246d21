"""From a video to its events and its label, and to a copy with them drawn on it."""

import itertools
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bustle import video
from bustle.inference.overlay import Overlay
from bustle.tasks.events import Event, EventLog
from bustle.tasks.recipe import AlarmRule
from bustle.tasks.watch import Moment, Watcher
from bustle.video import Frame
from bustle.video._canvas import Canvas

ANNOTATED_CRF = 26


@dataclass(frozen=True)
class Prediction:
    label: str  # For the footage as a whole: that of its surest event, or else normal.
    scores: dict[str, float]  # By class, at the most suspect moment. Where no class is normal, the mean over time.
    events: list[Event]
    times: np.ndarray  # Where each moment starts, in seconds,
    curve: np.ndarray  # and its score, which raises an event above the run's threshold.


class Summary:
    """Gathers a prediction as the moments go by, and keeps none of them."""

    def __init__(self, watcher: Watcher, rule: AlarmRule) -> None:
        self._watcher, self._log = watcher, EventLog(watcher.classes, rule)
        self._events: list[Event] = []
        self._times, self._curve = array("d"), array("d")
        self._scores, self._peak, self._seconds = np.zeros(len(watcher.classes)), -1.0, 0.0

    def add(self, moment: Moment) -> None:
        self._events += self._log.add(moment.start, moment.end, moment.findings)[1]
        self._times.append(moment.start)
        self._curve.append(moment.score)
        if self._watcher.normal is None:
            self._seconds += (length := max(moment.end - moment.start, 1e-9))
            self._scores = self._scores + (moment.scores - self._scores) * length / self._seconds
        elif moment.score > self._peak:
            self._scores, self._peak = moment.scores, moment.score

    def finish(self) -> Prediction:
        classes, normal = self._watcher.classes, self._watcher.normal
        events = sorted([*self._events, *self._log.close()], key=lambda event: event.start)
        label = classes[int(self._scores.argmax()) if normal is None else normal]
        if events and normal is not None:
            label = max(events, key=lambda event: event.confidence).label
        scores = dict(zip(classes, self._scores.tolist(), strict=True))
        return Prediction(label, scores, events, np.array(self._times), np.array(self._curve))


def annotate(path: Path, frames: Iterable[Frame], moments: Iterator[Moment], overlay: Overlay, comment: str) -> None:
    """At a steady rate, so that the video's clock agrees with the events' times."""
    remaining = iter(frames)
    first = next(remaining)
    clock = video.Resampler(fps := 1 / first.duration)

    def pictures() -> Iterator[Canvas]:
        moment = next(moments, None)
        for frame in itertools.chain([first], remaining):
            while moment and moment.end <= frame.time + 1e-6 and (later := next(moments, None)):
                moment = later
            if repeats := clock.repeats(frame):
                yield from [overlay.draw(frame, moment)] * repeats

    video.write(path, pictures(), fps=fps, crf=ANNOTATED_CRF, comment=comment, quick=True)


def noting(moments: Iterable[Moment], *listeners: Callable[[Moment], None]) -> Iterator[Moment]:
    for moment in moments:
        for listener in listeners:
            listener(moment)
        yield moment
