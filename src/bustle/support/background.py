"""Work that may hang, such as writing to a disk or a pipe, kept away from threads that must not wait."""

import threading
from collections import deque
from collections.abc import Callable


class Background:
    """Does jobs in order on a thread that never holds up the process's exit. A job handles its own errors."""

    def __init__(self, most: int) -> None:
        self._most, self._load, self._closed = most, 0, False
        self._jobs: deque[tuple[Callable[[], object], int]] = deque()
        self._changed = threading.Condition()
        threading.Thread(target=self._work, daemon=True).start()

    def submit(self, job: Callable[[], object], weight: int = 1) -> bool:
        """False if it was dropped, because the unfinished jobs would weigh more than `most`."""
        with self._changed:
            if self._closed or self._load + weight > self._most:
                return False
            self._load += weight
            self._jobs.append((job, weight))
            self._changed.notify_all()
            return True

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._jobs or self._closed)
                if not self._jobs:
                    return
            self._jobs[0][0]()
            with self._changed:
                self._load -= self._jobs.popleft()[1]
                self._changed.notify_all()

    def close(self, timeout: float) -> int:
        """Wait for the jobs, and return how many are still unfinished."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._jobs, timeout)
            return len(self._jobs)
