"""From a video to its events and its label."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from bustle.evaluation.events import AlarmRule, Event, EventLog
from bustle.evaluation.scoring import ScoredInterval, StreamScorer


@dataclass(frozen=True)
class Prediction:
    label: str  # For the footage as a whole: that of its surest event, or else normal.
    scores: dict[str, float]  # By class, at the most suspect interval. Where no class is normal, the mean over time.
    events: list[Event]
    times: np.ndarray  # Where each interval starts, in seconds,
    curve: np.ndarray  # and its score, which raises an event above the run's threshold.


class Summary:
    """Gathers a prediction as the intervals go by, and keeps none of them."""

    def __init__(self, scorer: StreamScorer, rule: AlarmRule) -> None:
        self._scorer, self._log = scorer, EventLog(scorer.classes, rule)
        self._events: list[Event] = []
        self._times, self._curve = array("d"), array("d")
        self._scores, self._peak, self._seconds = np.zeros(len(scorer.classes)), -1.0, 0.0

    def add(self, interval: ScoredInterval) -> None:
        self._events += self._log.add(interval.start, interval.end, interval.label_scores)[1]
        self._times.append(interval.start)
        self._curve.append(interval.score)
        if not self._scorer.normal:
            self._seconds += (length := max(interval.end - interval.start, 1e-9))
            self._scores = self._scores + (interval.scores - self._scores) * length / self._seconds
        elif interval.score > self._peak:
            self._scores, self._peak = interval.scores, interval.score

    def finish(self) -> Prediction:
        classes, normal = self._scorer.classes, self._scorer.normal
        events = sorted([*self._events, *self._log.close()], key=lambda event: event.start)
        label = classes[max(normal or range(len(classes)), key=self._scores.__getitem__)]
        if events and normal:
            label = max(events, key=lambda event: event.confidence).label
        scores = dict(zip(classes, self._scores.tolist(), strict=True))
        return Prediction(label, scores, events, np.array(self._times), np.array(self._curve))


def noting(
    intervals: Iterable[ScoredInterval], *listeners: Callable[[ScoredInterval], None]
) -> Iterator[ScoredInterval]:
    for interval in intervals:
        for listener in listeners:
            listener(interval)
        yield interval
