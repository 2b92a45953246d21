"""Handing each event to every sink, so that none holds up another, or a camera."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from bustle.inference.sinks.base import Alert, EventSink
from bustle.inference.sinks.terminal import Messages
from bustle.support.background import Background
from bustle.support.errors import reason

_MOST_WAITING, _CLOSING_SECONDS = 1000, 10


class Dispatcher:
    """`about` is added to every alert. A sink's fault is said when it begins, and what it cost at the end."""

    def __init__(self, sinks: Sequence[EventSink], about: Mapping[str, object] | None = None) -> None:
        self.messages, self._about = Messages(), about or {}
        self._senders = [(sink, Background(_MOST_WAITING)) for sink in sinks]
        self._faults: dict[str, str] = {}
        self._missed = Counter[str]()

    def _miss(self, sink: EventSink, cause: str) -> None:
        self._missed[sink.name] += 1
        if self._faults.get(sink.name) != cause:
            self._faults[sink.name] = cause
            self.messages.say(f"{sink.name} did not take an event: {cause}. Watching goes on.")

    def _deliver(self, sink: EventSink, alert: Alert) -> None:
        try:
            sink.send(alert)
        except Exception as error:
            self._miss(sink, reason(error))
        else:
            if alert.stage == "end":  # The only stage that every sink acts on.
                self._faults.pop(sink.name, None)

    def send(self, alert: Alert) -> None:
        alert = replace(alert, event=replace(alert.event), details={**alert.details, **self._about})
        for sink, sender in self._senders:
            if not sender.submit(partial(self._deliver, sink, alert)):
                self._miss(sink, f"it is {_MOST_WAITING:,} events behind")

    def close(self) -> None:
        deadline = time.monotonic() + _CLOSING_SECONDS
        for sink, sender in self._senders:
            if missed := sender.close(deadline - time.monotonic()) + self._missed[sink.name]:
                self.messages.say(f"{sink.name} missed {missed:,} of the events' starts and ends.")
        self.messages.close()
