"""Joining the labels of consecutive spans into events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bustle.people.spans import Span
from bustle.tasks.group.score import GroupLabel

COLUMNS = ("path", "start", "end", "label", "confidence", "group")


@dataclass
class Event:
    group: int
    label: str
    start: float
    end: float = 0.0
    _confidences: list[float] = field(default_factory=list, repr=False)

    @property
    def confidence(self) -> float:
        return sum(self._confidences) / len(self._confidences)


class EventLog:
    """An event lasts while one group keeps one label other than normal."""

    def __init__(self, classes: Sequence[str], normal: int) -> None:
        self._classes, self._normal = classes, normal
        self._open: dict[tuple[int, int], Event] = {}
        self.events: list[Event] = []

    def add(self, span: Span, labels: Mapping[int, GroupLabel]) -> None:
        still_open = {}
        for group, found in labels.items():
            if found.label != self._normal:
                if (event := self._open.get((group, found.label))) is None:
                    self.events.append(event := Event(group, self._classes[found.label], span.start))
                event.end = span.end
                event._confidences.append(found.confidence)
                still_open[group, found.label] = event
        self._open = still_open
