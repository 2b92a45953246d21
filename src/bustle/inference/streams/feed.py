"""Reading one camera without pause: reconnecting, noticing outages, and shedding what the model has no time for."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from bustle import video
from bustle.evaluation.scoring import StreamScorer
from bustle.support.errors import StreamLost
from bustle.video import Frame

LOST, FROZEN = "video_lost", "video_frozen"
_STILL = 0.5  # Seconds of identical frames, after which the next change may be a jump and not motion.
_FIRST_RETRY, _LONGEST_RETRY = 0.5, 5.0


@dataclass(frozen=True)
class Patience:
    lost_seconds: float = 5.0
    frozen_seconds: float = 10.0


class Feed:
    """Times are seconds since `began`. `on_outage(kind, time, cause)` hears of a start, or with no kind an end."""

    def __init__(
        self,
        address: str,
        scorer: StreamScorer,
        patience: Patience,
        began: float,
        on_outage: Callable[[str | None, float, str], None],
        record: Callable[[], Path | None],
    ) -> None:
        self._address, self._scorer, self._patience, self._began = address, scorer, patience, began
        self._on_outage, self._record = on_outage, record
        self._queue: deque[Frame | None] = deque()  # None ends a run of frames.
        self._changed, self._stopped = threading.Condition(), threading.Event()
        self._clock: video.Resampler | None = None  # Of the run that is being queued.
        self._shed_since: float | None = None
        self._outage: str | None = None
        self._latest = 0.0
        self.epoch = time.time() - (time.monotonic() - began)  # The clock time at time 0.
        self.skipped = 0  # Windows.

    def stop(self) -> None:
        self._stopped.set()
        self._put(None)

    def _put(self, item: Frame | None) -> None:
        with self._changed:
            self._queue.append(item)
            self._changed.notify()

    def _take(self) -> Frame | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._stopped.is_set())
            return None if self._stopped.is_set() else self._queue.popleft()

    def runs(self) -> Iterator[Iterator[Frame]]:
        """Each has no gap, and must be read to its end."""
        while not self._stopped.is_set():
            yield iter(self._take, None)

    def _end_run(self) -> None:
        if self._clock:
            self._put(None)
        self._clock = None

    def _stop_shedding(self, now: float) -> None:
        if self._shed_since is not None:
            unseen = now - self._shed_since + self._scorer.window - self._scorer.hop
            self.skipped, self._shed_since = self.skipped + math.ceil(unseen / self._scorer.hop), None

    def _offer(self, frame: Frame) -> None:
        """When the model falls behind, it gets what is queued, which holds a whole window, and then the present."""
        with self._changed:
            oldest = next(filter(None, self._queue), None)
        if self._shed_since is not None and oldest:
            return
        self._stop_shedding(frame.time)
        if oldest and frame.time - oldest.time > self._scorer.window + self._scorer.delay + 1:
            self._end_run()
            self._shed_since = frame.time
            return
        self._clock = self._clock or video.Resampler(self._scorer.fps)
        if self._clock.repeats(frame):
            self._put(frame)

    def _report(self, outage: str | None, since: float, cause: str = "") -> None:
        if outage != self._outage:
            if self._outage:
                self._on_outage(None, since, "")
            if outage:
                self._on_outage(outage, since, cause)
            self._outage = outage

    def _connection(self) -> None:
        continuity, offset, newest = video.Continuity(), None, None
        with closing(video.live(self._address, self._patience.lost_seconds, self._record())) as frames:
            for frame in frames:
                if self._stopped.is_set():
                    return
                if offset is None:
                    offset = max(time.monotonic() - self._began, self._latest) - frame.time
                frame = replace(frame, time=frame.time + offset)
                self._latest, self.epoch = frame.time + frame.duration, time.time() - frame.time
                if newest is None or not frame.repeats(newest):
                    newest = frame
                still = frame.time - newest.time
                self._report(
                    FROZEN if still > self._patience.frozen_seconds else None, newest.time, "the picture is still"
                )
                if continuity.breaks_before(frame) or still > _STILL:
                    self._end_run()
                if still <= _STILL:
                    self._offer(frame)

    def read(self) -> None:
        """Until it is stopped."""
        wait = _FIRST_RETRY
        while not self._stopped.is_set():
            before = self._latest
            try:
                self._connection()
            except StreamLost as lost:
                if lost.refused and not self._latest:
                    raise  # Cameras lock an account that keeps trying a wrong password.
                self._report(LOST, self._latest, str(lost))
            finally:
                self._end_run()
                self._stop_shedding(self._latest)
            wait = _FIRST_RETRY if self._latest > before else min(2 * wait, _LONGEST_RETRY)
            self._stopped.wait(wait)
