"""Where events go: `events.csv`, and for streams also JSON lines and a webhook."""

import json
import threading
from datetime import datetime
from pathlib import Path
from typing import Any

from bustle.evaluation.events import Event
from bustle.inference.sinks.webhook import Webhook
from bustle.support.errors import BustleError
from bustle.support.sheets import append_rows

_COLUMNS = ("path", "start", "end", "label", "confidence", "group")


def clock_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="milliseconds")


class Outbox:
    """Every line is on disk as soon as it is known. Several threads may share one."""

    def __init__(self, folder: Path, *, streams: bool, synthetic: bool, webhook: str | None = None) -> None:
        self.folder, self.sheet, self._lock = folder, folder / "events.csv", threading.Lock()
        self._columns = [*_COLUMNS, "time"] if streams else _COLUMNS
        self._about = {"trained_on_simulated_footage": True} if synthetic else {}
        if self.sheet.exists():
            raise BustleError(f"{folder} already holds an events.csv. Choose another --out.")
        self._webhook = Webhook(webhook) if webhook else None
        folder.mkdir(parents=True, exist_ok=True)
        append_rows(self.sheet, self._columns, [])

    def list(self, source: str, event: Event, **more: str) -> None:
        figures = {name: round(getattr(event, name), 3) for name in ("start", "end", "confidence")}
        row = {"path": source, "label": event.label, "group": " ".join(map(str, event.groups)), **figures, **more}
        with self._lock:
            append_rows(self.sheet, self._columns, [row])

    def announce(self, message: dict[str, Any]) -> None:
        line = json.dumps(message | self._about, ensure_ascii=False)
        with self._lock:
            print(line, flush=True)
            if self._webhook:
                self._webhook.send(message | self._about)
            with (self.folder / "events.jsonl").open("a", encoding="utf-8") as file:
                file.write(line + "\n")

    def close(self) -> None:
        if self._webhook:
            self._webhook.close()
