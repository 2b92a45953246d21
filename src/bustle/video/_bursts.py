"""Spreading out frames that were stamped as they arrived, in bursts, and not as they were filmed."""

import itertools
import math
import statistics
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from bustle.support.timeline import DEFAULT_FPS, SHORTEST_GAP
from bustle.video._lookahead import Lookahead

BUNCHED = 0.0105  # Seconds. Stamps that are closer may be of one burst.
_STUCK = 0.0005  # A clock that gains less than this a frame has stopped.
_SLOW = 0.1  # Seconds a frame.
_LONGEST_BURST = 64  # Frames. A longer one is a fast camera.
_CONTEXT = 24  # Frames that show the pace before the clock first has to spread any.
_CATCH_UP = 8  # Frames over which the spread times close in on the stamps.


def _bursts(times: Sequence[float]) -> list[tuple[float, int]]:
    """The last time of each burst, and its number of frames. A frame by itself is a burst of one."""
    ends = [at for at, (time, later) in enumerate(itertools.pairwise([*times, math.inf])) if later - time >= BUNCHED]
    return [(times[end], end - before) for before, end in itertools.pairwise([-1, *ends])]


def _pace(times: Sequence[float]) -> float | None:
    """The mean time between frames, without pauses. The first and the last burst may be cut short."""
    bursts = _bursts(times)
    bursts = bursts[:-1] if len(bursts) > 2 else bursts
    gaps = [(end - before, frames) for (before, _), (end, frames) in itertools.pairwise(bursts)]
    if not gaps:
        return None
    longest = 4 * statistics.median_low(gap for gap, _ in gaps)
    slowest = 4 * statistics.median_low(gap / frames for gap, frames in gaps)
    usual = [(gap, frames) for gap, frames in gaps if gap <= max(longest, slowest * frames, SHORTEST_GAP)]
    return sum(gap for gap, _ in usual) / sum(frames for _, frames in usual)


class _Spreader[Item]:
    """Steps on at the mean pace, and steers so that each burst's stamp falls among its frames' times."""

    def __init__(self, times: Lookahead[tuple[float, Item]], step: float, always: bool) -> None:
        self._times, self._always = times, always
        self._past: deque[float] = deque(maxlen=2 * _LONGEST_BURST)
        self._planned: deque[float] = deque()  # For the rest of a burst.
        self._time, self._shift, self._step = -math.inf, 0.0, math.inf
        self._spreading = 0  # For how many more frames, unless another burst comes.
        self._fast = False
        self.duration = step

    def _burst(self, time: float) -> tuple[list[float], float | None]:
        """The stamps of the burst that starts here, and the one after it."""
        burst = [time]
        if self._past and self.duration > _SLOW and 0.5 < (time - self._past[-1]) / self.duration < 1.5:
            return burst, math.inf  # It is on time, and the next one would be long in coming.
        for later, _ in self._times.ahead(_LONGEST_BURST):
            if later - burst[-1] >= BUNCHED:
                return burst, later
            burst.append(later)
        return burst, None

    def _context(self, time: float, burst: int) -> list[float]:
        """Recent stamps, and as many later ones as it takes to see the pace."""
        settled = self._spreading or (self._always and self._past)
        most = self._times.held if settled else min(max(2 * burst + 1, _CONTEXT), 2 * _LONGEST_BURST)
        # On a stream, too, the first frame may wait longer: the pace is not known yet.
        return [*self._past, time, *(later for later, _ in self._times.ahead(most, 1 if self._past else 3))]

    def _is_bursty(self, burst: list[float], around: list[float], pace: float) -> bool:
        """At a variable rate, two or three frames may be close by chance."""
        if len(burst) == 1 or burst[-1] - burst[0] > (len(burst) - 1) * pace / 2:
            return False
        close = len(around) - len(_bursts(around))
        return len(burst) > 3 or close >= max(len(around) / 4, 3)

    def _plan(self, time: float) -> list[float]:
        burst, following = self._burst(time)
        count, shared = len(burst), len(set(burst)) < len(burst) or time + self._shift <= self._time
        must = self._spreading or self._always or shared
        if count == 1 and not must:
            return [time + self._shift]
        around = self._context(time, count) if count <= _LONGEST_BURST else burst
        pace = _pace(around if following is not None or len(_bursts(around)) > 2 else list(self._past))
        if count > _LONGEST_BURST or (pace is None and count > 1):
            pace = (burst[-1] - time) / (count - 1)
            if pace >= _STUCK and not self._always:
                self._fast = True
                return [max(time + self._shift, self._time + _STUCK)]
            return self._unstamped(burst)
        if pace and self._is_bursty(burst, around[-2 * _CONTEXT :], pace):
            self._spreading = count + _CONTEXT
        elif not must:
            return [stamp + self._shift for stamp in burst]
        self.duration = pace or self.duration
        return self._spread(time, count, following)

    def _unstamped(self, burst: list[float]) -> list[float]:
        self.duration = self.duration if self.duration >= BUNCHED else 1 / DEFAULT_FPS
        first = self._time + self.duration if self._past else burst[0]
        times = [first + frame * self.duration for frame in range(len(burst))]
        self._shift, self._spreading = times[-1] - burst[-1], len(burst) + _CONTEXT
        return times

    def _spread(self, time: float, count: int, following: float | None) -> list[float]:
        pace, length = self.duration, (count - 1) * self.duration
        if not self._past:  # A burst that the next frame follows closely had been waiting.
            self._shift = min(max(count * pace - ((following or math.inf) - time), 0), length)
            return [time + frame * pace for frame in range(count)]
        due, stamp = self._time + pace, time + self._shift
        behind = stamp - min(max(stamp, due), due + length)
        if min(behind, time - self._past[-1] - count * pace) > max(SHORTEST_GAP, 2 * pace, length):
            return [stamp + frame * pace for frame in range(count)]  # A pause.
        if abs(behind) > pace / 4:  # The stamps take over again only once they agree.
            self._spreading = max(self._spreading, count + 1)
        step = max(pace + behind / max(_CATCH_UP, 2 * count), pace / 4)
        return [self._time + (frame + 1) * step for frame in range(count)]

    def time_of(self, time: float) -> float:
        step = time - self._past[-1] if self._past else math.inf
        self._fast &= _STUCK <= step < BUNCHED
        steady = self._fast or (BUNCHED <= step <= 2.5 * self._step < math.inf)
        if not self._planned and steady and not (self._spreading or self._always) and time + self._shift > self._time:
            self._time = time + self._shift
        else:
            self._planned = self._planned or deque(self._plan(time))
            self._time = self._planned.popleft()
        self._past.append(time)
        self._step, self._spreading = step if step < math.inf else self.duration, max(self._spreading - 1, 0)
        return self._time


def evened[Item](
    times: Iterable[tuple[float, Item]], step: float, patience: float = math.inf, *, always: bool = False
) -> Iterator[tuple[float, float, Item]]:
    """Each item with its time and its duration. Times change only around bursts, unless `always`."""
    ahead = Lookahead(times, patience)
    spreader = _Spreader(ahead, step, always)
    return ((spreader.time_of(time), spreader.duration, item) for time, item in ahead)
