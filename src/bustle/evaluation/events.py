"""Joining scored intervals into events. Files, streams and evaluation all use this one rule."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields

from bustle.evaluation.scoring import LabelScore
from bustle.support.errors import BustleError, require_at_least


@dataclass(frozen=True)
class AlarmRule:
    """How scores become events."""

    threshold: float = 0.5
    min_seconds: float = 0.0
    cool_down_seconds: float = 3.0

    def __post_init__(self) -> None:
        for one in fields(AlarmRule):
            require_at_least(f"alarm.{one.name}", getattr(self, one.name), 0)
        if self.threshold > 1:
            raise BustleError(f"alarm.threshold must lie between 0 and 1, not {self.threshold}.")


@dataclass
class Event:
    """A stretch of footage in which one label stays above the threshold. Times are in seconds."""

    label: str
    start: float
    end: float
    confidence: float = 0.0  # The highest score in it.
    groups: list[int] = field(default_factory=list)
    raised: float | None = field(default=None, repr=False)  # When it had lasted long enough to count.
    seconds: float = field(default=0.0, repr=False)  # Spent above the threshold.


class EventLog:
    """An event is raised once its label has been above the threshold for the least duration.

    It ends when the label has stayed below for the cool-down, so a fight with pauses raises one alarm.
    """

    def __init__(self, classes: Sequence[str], rule: AlarmRule) -> None:
        self._classes, self._rule = classes, rule
        self._open: dict[int, Event] = {}

    def add(self, start: float, end: float, label_scores: Iterable[LabelScore]) -> tuple[list[Event], list[Event]]:
        """The events that this interval raises, and those that it ends."""
        above = [label_score for label_score in label_scores if label_score.score > self._rule.threshold]
        labels = {label_score.label for label_score in above}
        quiet_until = {label: start if label in labels else end for label in self._open}
        cooled = [
            n for n, event in self._open.items() if quiet_until[n] - event.end > self._rule.cool_down_seconds + 1e-6
        ]
        ended, raised = self._end(cooled), []
        for label in sorted(labels):
            event = self._open.setdefault(label, Event(self._classes[label], start, end))
            own = [label_score for label_score in above if label_score.label == label]
            event.end, event.seconds = end, event.seconds + end - start
            event.confidence = max(event.confidence, *(label_score.score for label_score in own))
            event.groups += [f.group for f in own if f.group is not None and f.group not in event.groups]
            if event.raised is None and event.seconds >= self._rule.min_seconds - 1e-6:
                event.raised = end
                raised.append(event)
        return raised, ended

    def close(self) -> list[Event]:
        return self._end(list(self._open))

    def _end(self, labels: Sequence[int]) -> list[Event]:
        return [event for event in map(self._open.pop, labels) if event.raised is not None]
