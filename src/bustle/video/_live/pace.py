"""Setting a camera's frames against this machine's clock."""

import time
from collections import deque
from dataclasses import replace

from bustle.video._frame import Frame

_MEMORY = 15.0  # Seconds over which the least delay is taken. Longer than a segment, and short enough to follow drift.
_LONGEST_BURST = 30.0  # Seconds.
_DRAIN = 0.95  # Below 1, so that one burst is not allowed for for ever.


class Pace:
    """Frames' times run on from one connection to the next. Every other time here is by `time.monotonic`."""

    def __init__(self) -> None:
        self.origin = time.monotonic()  # When time 0 was, as the least delayed of the recent frames has it.
        self.decoded = self.origin  # When the last frame was decoded,
        self.due = self.origin  # and when a player would run out of frames.
        self.end = 0.0  # The last frame's, on the frames' own scale.
        self._last = 0.0
        self._offset: float | None = None
        self._origins: deque[tuple[float, float]] = deque()  # (when, origin), with the origins rising.

    def restart(self) -> None:
        """The next frame's time does not follow from the last one's."""
        self._offset = None
        self._origins.clear()

    def place(self, frame: Frame, happened: float) -> Frame:
        """The frame on the running scale. It was filmed at `happened` or before."""
        if self._offset is None:
            self._offset = max(happened - self.origin, self.end) - frame.time
            self._last = frame.time + self._offset
        frame, now = replace(frame, time=frame.time + self._offset), time.monotonic()
        step = min(frame.time - self._last, 2 * frame.duration)  # A gap is no footage in hand.
        self.decoded, self.due = now, min(max(self.due, now) + _DRAIN * step, now + _LONGEST_BURST)
        self._last, self.end = frame.time, frame.time + frame.duration

        while self._origins and self._origins[-1][1] >= happened - frame.time:
            self._origins.pop()
        self._origins.append((happened, happened - frame.time))
        while self._origins[0][0] < happened - _MEMORY:
            self._origins.popleft()
        self.origin = self._origins[0][1]
        return frame
