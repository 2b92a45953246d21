"""The least frame rate at which motion can be measured, and refusing footage that is slower."""

import statistics
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from bustle.support.errors import BustleError, UnreadableVideo

if TYPE_CHECKING:
    from bustle.video import Frame

LEAST_FPS = 4.0  # docs/frame-rates.md has the measurements.
_SLACK = 0.05  # For rounded stamps, and for a camera that just misses its setting.
_OTHER_RATE = 1.1
_STEPS = 9  # That make a rate, where the stated one is not to be trusted.


def least_fps(model_fps: float) -> float:
    """The slowest footage for a model of that rate. One that learned at a low rate works at it."""
    return min(model_fps, LEAST_FPS)


def too_slow(fps: float, model_fps: float) -> str:
    """Why footage of that rate is refused; empty if it is not."""
    if fps >= (least := least_fps(model_fps)) * (1 - _SLACK):
        return ""
    return f"its frame rate is {fps:.3g} fps, and this model needs at least {least:.3g} fps to measure motion"


def differ(*rates: float) -> bool:
    """Whether the same motion would look faster or slower at one of those rates than at another."""
    return max(rates) > _OTHER_RATE * min(rates)


def learned_from_repeats(model_fps: float, native_fps: float) -> bool:
    """Whether a run that made no frames, as earlier releases did not, learned mostly from repeated ones."""
    return native_fps < model_fps and differ(native_fps, model_fps)


def fast_enough(frames: Iterable["Frame"], model_fps: float, path: Path | None) -> Iterator["Frame"]:
    """The frames, until their rate shows to be too low.

    A file is judged by its usual rate, since some recorders slow down while nothing moves.
    """
    from bustle.video import survey

    def require(step: float) -> None:
        if cause := too_slow(1 / (survey(path).step if path else step), model_fps):
            raise UnreadableVideo(path, cause) if path else BustleError(f"The footage is too slow: {cause}.")

    steps: deque[float] = deque(maxlen=_STEPS)
    doubted: list[Frame] = []  # Held back until their rate is known, so that none is scored if it is too low.
    last, cleared = None, False
    for frame in frames:
        steps.extend([] if last is None else [frame.time - last])
        last = frame.time
        doubted.append(frame)
        if not cleared and steps and (step := statistics.median_low(steps)) and too_slow(1 / step, model_fps):
            if not path and len(steps) < _STEPS and not too_slow(1 / frame.duration, model_fps):
                continue
            require(step)
            cleared = True
        yield from doubted
        doubted.clear()
    if len(doubted) > 1:
        require(statistics.median_low(steps))
    yield from doubted
