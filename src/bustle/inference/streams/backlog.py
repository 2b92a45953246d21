"""The frames that wait for the model, and shedding those that it has no time for."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator

from bustle import video
from bustle.evaluation.scoring import StreamScorer
from bustle.video import Frame


class Backlog:
    """One thread offers frames, and another takes them in runs that have no gap."""

    def __init__(self, scorer: StreamScorer) -> None:
        self._scorer, self._queue = scorer, deque[Frame | None]()  # None ends a run.
        self._changed, self._closed = threading.Condition(), False
        self._clock: video.Resampler | None = None  # Of the run that is being queued.
        self._shed_since: float | None = None
        self._latest, self._moved = 0.0, time.monotonic()
        self._skipped = 0

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._queue.clear()
            self._changed.notify()

    def _put(self, item: Frame | None) -> None:
        with self._changed:
            self._moved = self._moved if self._queue else time.monotonic()
            self._queue.append(item)
            self._changed.notify()

    def _take(self) -> Frame | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closed)
            self._moved = time.monotonic()
            return None if self._closed else self._queue.popleft()

    def runs(self) -> Iterator[Iterator[Frame]]:
        while not self._closed:
            yield iter(self._take, None)

    @property
    def stalled(self) -> float:
        """The seconds for which frames have waited, and the model has taken none."""
        with self._changed:
            return time.monotonic() - self._moved if self._queue else 0.0

    @property
    def skipped(self) -> int:
        """The windows that shedding has cost."""
        if (since := self._shed_since) is None:
            return self._skipped
        unseen = self._latest - since + self._scorer.window - self._scorer.hop
        return self._skipped + math.ceil(unseen / self._scorer.hop)

    def _stop_shedding(self) -> None:
        self._shed_since, self._skipped = None, self.skipped

    def end_run(self) -> None:
        if self._clock:
            self._put(None)
        self._clock = None
        self._stop_shedding()

    def offer(self, frame: Frame, early: float) -> None:
        """When the model falls behind, it gets what is queued, which holds a whole window, and then the present.

        A frame in a burst comes `early` by some seconds, and the model has that much longer for it.
        """
        with self._changed:
            oldest, self._latest = next(filter(None, self._queue), None), frame.time
        if self._shed_since is not None and oldest:
            return
        self._stop_shedding()
        if oldest and frame.time - oldest.time > self._scorer.window + self._scorer.delay + 1 + early:
            self.end_run()
            self._shed_since = frame.time
            return
        self._clock = self._clock or video.Resampler(self._scorer.fps)
        if self._clock.repeats(frame):
            self._put(frame)
