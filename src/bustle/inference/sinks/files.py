"""A stream's events in `events.jsonl` and `events.csv`."""

from pathlib import Path

from bustle.inference.sinks.base import Alert
from bustle.inference.sinks.sheet import EventSheet, whole_lines


class JsonLinesSink:
    def __init__(self, path: Path) -> None:
        self.name, self._path = path.name, path

    def send(self, alert: Alert) -> None:
        with whole_lines(self._path), self._path.open("a", encoding="utf-8") as file:
            file.write(alert.json() + "\n")


class SheetSink:
    def __init__(self, sheet: EventSheet) -> None:
        self.name, self._sheet = sheet.path.name, sheet

    def send(self, alert: Alert) -> None:
        if alert.stage == "end":
            self._sheet.add(alert.camera, alert.event, alert.time)
