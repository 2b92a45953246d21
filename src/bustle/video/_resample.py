"""Frames in time: resampling them to a steady rate, and noticing where time breaks."""

import itertools
import math
import statistics
from collections import deque
from collections.abc import Iterable, Iterator

from bustle.support.timeline import LONGEST_STILL, SHORTEST_GAP
from bustle.video._frame import Frame


class Resampler:
    """Maps frames onto a steady clock of `fps` ticks a second. With no rate, each frame is one tick.

    A pause is cut out, so that the ticks grow with the number of frames and not with the length of a jump.
    """

    def __init__(self, fps: float | None) -> None:
        self._fps = fps
        self._origin, self._last = 0.0, -math.inf
        self._ticks = 0

    def repeats(self, frame: Frame) -> int:
        """How many ticks the next frame fills: 0 to drop it."""
        if self._fps is None:
            return 1
        if frame.time - self._last > LONGEST_STILL:
            self._origin, self._ticks = frame.time, 0
        self._last = frame.time
        # Short of one half, so that a tick midway between two frames does not turn on rounding.
        reach = frame.time - self._origin + 0.45 * frame.duration
        repeats = max(math.floor(reach * self._fps) + 1 - self._ticks, 0)
        self._ticks += repeats
        return repeats


class Continuity:
    """Tells a gap from a camera's ordinary pace, which its header may not state truly."""

    def __init__(self) -> None:
        self._last: float | None = None
        self._steps: deque[float] = deque(maxlen=15)

    def breaks_before(self, frame: Frame) -> bool:
        last, self._last = self._last, frame.time
        if last is None:
            return False
        usual = statistics.median_low(self._steps or [frame.duration])
        self._steps.append(frame.time - last)
        return frame.time - last > max(SHORTEST_GAP, 2.5 * usual)


def unbroken(frames: Iterable[Frame]) -> Iterator[Iterator[Frame]]:
    """The runs of frames between gaps. Motion may be measured only inside one."""
    continuity, gaps = Continuity(), 0

    def run_of(frame: Frame) -> int:
        nonlocal gaps
        gaps += continuity.breaks_before(frame)
        return gaps

    return (run for _, run in itertools.groupby(frames, run_of))
