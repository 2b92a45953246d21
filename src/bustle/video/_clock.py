"""The clock of files and streams: from stamps, which may be wrong or missing, to the times at which frames are shown.

`mended` deals with strays and jumps, then `evened` with bursts. Sound stamps pass through both exactly, and at once.
"""

import math
import statistics
from collections import deque
from collections.abc import Iterable, Iterator

from bustle.support.timeline import DEFAULT_FPS
from bustle.video._bursts import BUNCHED, evened
from bustle.video._lookahead import Lookahead

LONGEST_PAUSE = 24 * 3600  # Seconds. After a longer one, the camera's clock was set.
FASTEST = 250  # Frames a second. A header that claims more gives the resolution of its clock.
_MOST_STRAYS = 24  # In a row.
_FEW = 3  # So few frames at either end of a video are strays if they lie this many seconds from the rest:
_BEFORE_THE_FIRST, _AFTER_THE_LAST = 60.0, 10.0
# Seconds by which the picture may start after the sound. Less is the encoders' delay, and more is another clock.
_LATE_START = 0.2, 3600.0


class _Mender[Item]:
    def __init__(self, stamps: Lookahead[tuple[float | None, Item]], step: float) -> None:
        self._stamps, self._claimed = stamps, step
        self._steps: deque[float] = deque(maxlen=32)
        self._origin = self._former_origin = math.nan  # The stamp of time 0, now and before the last jump.
        self._time, self._count = math.nan, 0

    def _step(self) -> float:
        """For a frame whose stamp tells nothing."""
        if self._claimed >= 1 / FASTEST:
            return self._claimed
        return (statistics.fmean(self._steps) if self._steps else 0) or 1 / DEFAULT_FPS

    def _ahead(self, most: int) -> Iterator[float]:
        return (stamp - self._origin for stamp, _ in self._stamps.ahead(most) if stamp is not None)

    def _toward(self, later: float, frames: int, reach: float) -> float:
        """A stray's time, when the stamps are back at `later` after so many frames."""
        step = (later - self._time) / (frames + 1)
        return self._time + (step if step <= reach else self._step())

    def _set(self, stamp: float) -> float:
        """The clock was set, so time goes on from the last frame."""
        time = self._time + self._step()
        self._former_origin, self._origin = self._origin, stamp - time
        return time

    def _backward(self, stamp: float, reach: float) -> float:
        before = stamp - self._origin
        for frames, later in enumerate(self._ahead(min(int((self._time - before) / self._step()) + 2, _MOST_STRAYS))):
            if later >= self._time:
                # Stamps leap back after strays. A clock that was set back a little gets there step by step.
                if not frames or later - before > 1.5 * self._step():
                    return self._toward(later, frames + 1, reach)
                break
            before = later
        return self._set(stamp)

    def _forward(self, stamp: float, reach: float) -> float:
        time = stamp - self._origin
        jump, seen = time - self._time, list[float]()
        for later in self._ahead(min(int(jump / self._step()), _MOST_STRAYS)):
            seen.append(later)
            if self._time <= later < time - BUNCHED and later - self._time <= (len(seen) + 1) * reach:
                return self._toward(later, len(seen), reach)
        if seen and max(seen[:_FEW]) < time - reach:  # A stray, just where the recording pauses or is joined.
            return self._time + self._step()
        steps = [b - a for a, b in zip([time, *seen], seen, strict=False)]
        alone = _BEFORE_THE_FIRST if self._count <= _FEW and steps else math.inf
        alone = _AFTER_THE_LAST if self._stamps.ended and len(seen) < _FEW else alone
        if jump > min(max(alone, 4 * reach, 10 * statistics.median_low(steps or [0])), LONGEST_PAUSE):
            return self._set(stamp)
        return time

    def _begin(self, stamp: float, start: float | None) -> float:
        self._origin, late = 0.0, stamp - (stamp if start is None else start)
        if start is not None and late > _LATE_START[0]:
            following = list(self._ahead(_FEW))
            if following and max(following) < stamp:  # The first stamp is a stray.
                late = following[0] - self._step() - start
        time = late if _LATE_START[0] < late < _LATE_START[1] else 0.0
        self._origin = stamp - time
        return time

    def time_of(self, stamp: float | None, start: float | None) -> float:
        if not self._count:
            time = 0.0 if stamp is None else self._begin(stamp, start)
        elif stamp is None:
            time = self._time + self._step()
        elif math.isnan(self._origin):
            time = self._set(stamp)
        else:
            time = stamp - self._origin
            if not 0 <= time - self._time <= 1.5 * (self._steps[-1] if self._steps else self._claimed):
                time = self._doubted(stamp)
            self._steps.append(min(time - self._time, max(1.0, 2.5 * self._steps[-1] if self._steps else 0)))
        self._time, self._count = time, self._count + 1
        return time

    def _doubted(self, stamp: float) -> float:
        time, reach = stamp - self._origin, 2.5 * max(self._step(), max(self._steps, default=0))
        if 0 <= time - self._time <= reach:
            return time
        if abs(stamp - self._former_origin - self._time) <= reach and time > self._time:
            return self._set(stamp)  # It is back from a long run of strays.
        return self._forward(stamp, reach) if time > self._time else self._backward(stamp, reach)


def mended[Item](
    stamps: Iterable[tuple[float | None, Item]], step: float, start: float | None = None, patience: float = math.inf
) -> Iterator[tuple[float, Item]]:
    """Times that never go back, with strays put in line and pauses kept.

    `step` is the header's time between frames. Time 0 is the container's `start`, or else the first frame.
    """
    ahead = Lookahead(stamps, patience)
    mender = _Mender(ahead, step)
    return ((mender.time_of(stamp, start), item) for stamp, item in ahead)


def timed[Item](
    stamps: Iterable[tuple[float | None, Item]],
    step: float,
    start: float | None = None,
    patience: float = math.inf,
    *,
    by_arrival: bool = False,
) -> Iterator[tuple[float, float, Item]]:
    """Each item with its time, which always grows, and its duration."""
    times = mended(stamps, step, start, 0 if by_arrival else patience)  # Arrival has no strays to wait for.
    return evened(times, step, patience, always=by_arrival)
