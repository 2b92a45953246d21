"""Reading one camera without pause: reconnecting, and noticing when its picture is lost or frozen."""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from bustle import video
from bustle.evaluation.scoring import StreamScorer
from bustle.inference.streams.backlog import Backlog
from bustle.inference.streams.outages import FROZEN, LOST, Outages
from bustle.support.addresses import without_secrets
from bustle.support.errors import StreamLost, reason

MOST_FAULTS = 3  # In a row, of the reader or the model, after which a camera is given up.
_HEALTHY = 100  # Frames, after which a fault of the reader is not the last one over again.
_STILL = 0.5  # Seconds of identical frames, after which the next change may be a jump and not motion.
_FIRST_RETRY, _LONGEST_RETRY, _GUARD_STEP = 0.5, 5.0, 0.1


@dataclass(frozen=True)
class StreamSettings:
    """Times are in seconds."""

    lost_after: float = 5.0
    frozen_after: float = 10.0
    stalled_after: float = 60.0  # In which the model takes no frame.
    record: bool = False
    certificates: tuple[Path, ...] = ()


class Feed:
    """Fills `backlog`. Times are seconds since it was made. `record` names a new recording."""

    def __init__(
        self,
        address: str,
        scorer: StreamScorer,
        settings: StreamSettings,
        outages: Outages,
        record: Callable[[], Path],
        warn: Callable[[str], None],
    ) -> None:
        self._settings, self._outages, self._warn = settings, outages, warn
        self._record, self._stopped = record if settings.record else None, threading.Event()
        unbroken = scorer.window + scorer.hop + scorer.delay
        self.source = video.LiveSource(
            address, settings.lost_after, unbroken=unbroken, certificates=settings.certificates
        )
        self.backlog, self._pace = Backlog(scorer), self.source.pace
        self._count = 0  # Of this connection's frames.

    def now(self) -> float:
        return max(time.monotonic() - self._pace.origin, self._pace.end)

    def clock_time(self, seconds: float) -> float:
        """When that time was, as `time.time` counts."""
        return time.time() - time.monotonic() + self._pace.origin + seconds

    def stop(self) -> None:
        self._stopped.set()
        self.backlog.close()

    def _on_recording_trouble(self, cause: str) -> None:
        self._warn(f"the recording has a gap: {cause}. Watching goes on")

    def _connection(self) -> None:
        continuity, newest = video.Continuity(), None
        with closing(self.source.frames(self._stopped, self._record, self._on_recording_trouble)) as frames:
            for frame in frames:
                if frame is None:
                    self.backlog.end_run()
                    continue
                self._count += 1
                if newest is None or not frame.repeats(newest):
                    newest = frame
                still = frame.time - newest.time
                kind = FROZEN if still > self._settings.frozen_after else None
                self._outages.report("video", kind, newest.time, "the picture is still")
                if continuity.breaks_before(frame) or still > _STILL:
                    self.backlog.end_run()
                if still <= _STILL:
                    self.backlog.offer(frame, early=self._pace.due - self._pace.decoded)

    def read(self) -> None:
        """Until it is stopped. Raises if trying again is useless."""
        wait, faults = _FIRST_RETRY, 0
        while not self._stopped.is_set():
            before, self._count = self._pace.end, 0
            try:
                self._connection()
            except Exception as error:
                faults = 0 if isinstance(error, StreamLost) else 1 if self._count > _HEALTHY else faults + 1
                # Cameras lock an account that keeps trying a wrong password.
                if faults == MOST_FAULTS or (isinstance(error, StreamLost) and error.lasting and not self._pace.end):
                    raise
                if not self._stopped.is_set():
                    self._outages.report("video", LOST, self._pace.end, cause := without_secrets(reason(error)))
                    self._warn(f"{cause}. Trying again")
            finally:
                self.backlog.end_run()
            wait = _FIRST_RETRY if self._pace.end > before else min(2 * wait, _LONGEST_RETRY)
            self._stopped.wait(wait)

    def guard(self) -> None:
        """Until it is stopped, report a silence, which a thread that hangs cannot do itself."""
        while not self._stopped.wait(_GUARD_STEP):
            if self.source.is_overdue():
                self._outages.report("video", LOST, self._pace.end, "no video arrived in time")
            if (stalled := self.backlog.stalled) > self._settings.stalled_after:
                self._outages.report("model", LOST, max(self.now() - stalled, 0), "the model does not answer")
