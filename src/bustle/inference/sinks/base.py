"""What is told of a stream's event, and to whom."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

from bustle.evaluation.events import Event


@dataclass(frozen=True)
class Alert:
    """The start or the end of an event on a camera."""

    stage: Literal["start", "end"]
    camera: str
    event: Event
    time: str  # The clock time of its start, by which its two alerts match.
    details: Mapping[str, object] = field(default_factory=dict)

    def json(self, *, ensure_ascii: bool = False) -> str:
        message = {"event": self.stage, "label": self.event.label, "camera": self.camera, "time": self.time}
        figures = {"confidence": round(self.event.confidence, 3)}
        figures |= {"seconds": round(self.event.end - self.event.start, 3)} if self.stage == "end" else {}
        return json.dumps({**message, **figures, **self.details}, ensure_ascii=ensure_ascii)


class EventSink(Protocol):
    """A place where events go. It may wait and it may raise: each has a thread of its own."""

    name: str  # For messages.

    def send(self, alert: Alert) -> None: ...
