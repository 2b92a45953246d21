"""`events.csv`, which files and streams share."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bustle.evaluation.events import Event
from bustle.support.errors import BustleError
from bustle.support.sheets import append_rows

_COLUMNS = ("path", "start", "end", "label", "confidence", "group")


@contextmanager
def whole_lines(path: Path) -> Iterator[None]:
    """If appending to the file fails, take back what fitted, so that it does not run into the next line."""
    size = path.stat().st_size if path.exists() else 0
    try:
        yield
    except OSError:
        with suppress(OSError):
            os.truncate(path, size)
        raise


class EventSheet:
    """A row for each finished event, on disk as soon as it is known. Several threads may share one."""

    def __init__(self, folder: Path, *, clock_times: bool = False) -> None:
        self.folder, self.path, self._lock = folder, folder / "events.csv", threading.Lock()
        self._columns = [*_COLUMNS, "time"] if clock_times else _COLUMNS
        if self.path.exists():
            raise BustleError(f"{folder} already holds an events.csv. Choose another --out.")
        folder.mkdir(parents=True, exist_ok=True)
        append_rows(self.path, self._columns, [])

    def add(self, source: str, event: Event, time: str = "") -> None:
        figures = {name: round(getattr(event, name), 3) for name in ("start", "end", "confidence")}
        row = {"path": source, "label": event.label, "group": " ".join(map(str, event.groups)), "time": time, **figures}
        with self._lock, whole_lines(self.path):
            append_rows(self.path, self._columns, [row])
