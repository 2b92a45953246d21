"""Timing work that is too slow to repeat, and the row that sets it beside a peer's."""

import time
from collections.abc import Callable

from bustle.bench.common import Row


def timed[Result](work: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def faster(what: str, count: float, unit: str, ours: float, name: str, theirs: float, *, target: float | None) -> Row:
    """`ours` and `theirs` are the seconds for `count` units."""
    outcome, met = f"{theirs / ours:.1f}×", None
    if target:
        outcome, met = f"{outcome} (target {target}×)", theirs >= target * ours
    return Row(what, f"{count / ours:,.1f} {unit}/s", f"{name} {count / theirs:,.2f} {unit}/s", outcome, met)
