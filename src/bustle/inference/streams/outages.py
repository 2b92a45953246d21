"""The times in which a camera is blind, as events."""

import threading
from collections.abc import Callable
from typing import Literal

from bustle.evaluation.events import Event

LOST, FROZEN = "video_lost", "video_frozen"


class Outages:
    """At most one is open, for as long as the video or the model has a fault. Any thread may report."""

    def __init__(self, on_start: Callable[[Event, str], None], on_end: Callable[[Event], None]) -> None:
        self._on_start, self._on_end, self._lock = on_start, on_end, threading.Lock()
        self._faults: dict[str, tuple[str, str]] = {}
        self._is_final = False
        self.open: Event | None = None

    def _end(self, when: float) -> None:
        if ended := self.open:
            ended.end, self.open = max(when, ended.start), None
            self._on_end(ended)

    def _start(self, kind: str, when: float, cause: str) -> None:
        self.open = Event(kind, when, when, 1.0)
        self._on_start(self.open, cause)

    def report(self, part: Literal["video", "model"], kind: str | None, when: float, cause: str = "") -> None:
        """With no kind, that part works."""
        with self._lock:
            self._faults.pop(part, None)
            self._faults |= {part: (kind, cause)} if kind else {}
            kind, cause = max(self._faults.values(), key=lambda fault: fault[0] == LOST, default=(None, ""))
            if not self._is_final and kind != (self.open and self.open.label):
                self._end(when)
                if kind:
                    self._start(kind, when, cause)

    def finish(self, when: float, cause: str = "") -> None:
        """End what is open, and take no more reports. With a cause, the camera is lost for good from then on."""
        with self._lock:
            self._is_final = True
            self._end(when)
            if cause:
                self._start(LOST, when, cause)
