"""What a run will cost, and timing a stage on a few of its own clips."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bustle.support.parallel import cores

DECODE_SECONDS_A_FRAME = 1e-3  # On one core, typical of real footage; `bustle bench` measures it.
_ENOUGH_SECONDS = 3.0


@dataclass(frozen=True)
class Cost:
    """One stage of a run."""

    seconds: float
    bytes: float = 0.0  # Added to the cache.
    shared_as: str | None = None  # Cells whose stages have the same name pay for it once.


def seconds_each[Item](work: Callable[[Sequence[Item]], object], items: Sequence[Item]) -> float:
    """The time that each further item adds to `work`, whose results must be cached, so that none is wasted.

    A first call pays for loading and compiling, and every call for setting up: so it compares two later ones.
    The items are drawn at random, since an interrupted run has cached the first ones.
    """
    left, count, timings = random.sample(list(items), len(items)), cores(), list[tuple[int, float]]()
    while left and (len(timings) < 3 or (timings[-1][1] < _ENOUGH_SECONDS and count <= len(items) / 8)):
        taken, left, start = left[:count], left[count:], time.perf_counter()
        work(taken)
        timings.append((len(taken), time.perf_counter() - start))
        count *= 3 if len(timings) > 1 else 1
    if len(timings) < 3 or timings[-1][0] <= timings[1][0]:
        return min((seconds / count for count, seconds in timings), default=0.0)
    (few, short), (many, long) = timings[1], timings[-1]
    return max(long - short, long / 4) / (many - few)
