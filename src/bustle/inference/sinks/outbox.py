"""Where events go: `events.csv`, and for streams also JSON lines and a webhook."""

import json
import threading
from datetime import datetime
from pathlib import Path
from typing import Any

from bustle.inference.sinks.sheet import EventSheet
from bustle.inference.sinks.webhook import Webhook


def clock_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="milliseconds")


class Outbox:
    """Every line is on disk as soon as it is known. Several threads may share one."""

    def __init__(self, folder: Path, *, streams: bool, synthetic: bool, webhook: str | None = None) -> None:
        self.folder, self._lock = folder, threading.Lock()
        self._about = {"trained_on_simulated_footage": True} if synthetic else {}
        self._webhook = Webhook(webhook) if webhook else None
        self.sheet = EventSheet(folder, clock_times=streams)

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
