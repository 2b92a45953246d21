"""The folder in the cache where workers say that a job has started, and how it ended."""

import json
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bustle.data.cache.upkeep import LAUNCHES
from bustle.support.files import cache_root
from bustle.sweep.launch.worker import ENDED, STARTED, Ending

Listener = Callable[[int, Ending], None]
_POLL_SECONDS = 0.5


class Board:
    """Tells `listener` once of each job's ending."""

    def __init__(self, listener: Listener) -> None:
        self.folder = cache_root() / LAUNCHES / uuid.uuid4().hex
        self.folder.mkdir(parents=True)
        self.ended: set[int] = set()
        self._listener = listener

    def end(self, number: int, ending: Ending) -> None:
        if number not in self.ended:
            self.ended.add(number)
            self._listener(number, ending)

    def _read(self) -> None:
        for file in self.folder.glob(f"[0-9]*.{ENDED}"):
            if int(file.stem) not in self.ended:
                self.end(int(file.stem), Ending(**json.loads(file.read_text())))

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Reads the folder meanwhile, so that each ending is told when it happens."""
        over = threading.Event()

        def watch() -> None:
            while not over.wait(_POLL_SECONDS):
                self._read()

        (thread := threading.Thread(target=watch, daemon=True)).start()
        try:
            yield
        finally:
            over.set()
            thread.join()
        self._read()

    def take_started(self) -> set[int]:
        files = list(self.folder.glob(f"*.{STARTED}"))
        for file in files:
            file.unlink()
        return {int(file.stem) for file in files}
