"""Bringing slow footage up to a model's rate, so that a step of its clock is the same real time in any footage.

Frames are made between the footage's own. Repeating those would show things standing still and then leaping.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bustle.support.timeline import LONGEST_STILL
from bustle.video import Box, Continuity, Frame, Resampler
from bustle.video.retiming._interpolation import Interpolator

_FLOW_PIXELS = 360 * 240
_SLACK = 0.02  # Of a step. 29.97 frames a second are as good as 30.


@dataclass
class _Pair:
    earlier: Frame
    later: Frame

    @cached_property
    def interpolator(self) -> Interpolator:
        height, width = self.later.shape
        shrink = min(math.sqrt(_FLOW_PIXELS / (height * width)), 1)
        shape = max(round(height * shrink), 2), max(round(width * shrink), 2)
        return Interpolator(self.earlier.grey(shape), self.later.grey(shape))


@dataclass(frozen=True, kw_only=True)
class MadeFrame(Frame):
    """A frame between two of a video's own. It has the index of the nearer one, and is drawn only when asked for."""

    nearest: Frame
    pair: _Pair
    share: float

    def rgb(self, shape: tuple[int, int] | None = None, box_xywh: Box | None = None) -> np.ndarray:
        if box_xywh:
            return super().rgb(shape, box_xywh)
        return self.pair.interpolator.between(self.pair.earlier.rgb(shape), self.pair.later.rgb(shape), self.share)

    def grey(self, shape: tuple[int, int] | None = None, out: np.ndarray | None = None) -> np.ndarray:
        made = self.pair.interpolator.between(self.pair.earlier.grey(shape), self.pair.later.grey(shape), self.share)
        if out is not None:
            out[:] = made
        return made


class Filler:
    """Turns footage that is slower than `fps` into footage at that rate. Any other passes as it is."""

    def __init__(self, fps: float | None) -> None:
        self._step, self._clock, self._continuity = 1 / fps if fps else math.inf, Resampler(fps), Continuity()
        self._repeats: deque[int] = deque(maxlen=16)
        self._before: Frame | None = None
        self._given = -math.inf  # The time of the last frame that was given out.

    def _is_slow(self, frame: Frame) -> bool:
        """By its stated rate; or by its stamps, when a camera slows down. One late frame is not enough."""
        (repeats := self._repeats).append(self._clock.repeats(frame))
        lagging = sum(repeats) >= len(repeats) + 2 and sum(count > 1 for count in repeats) >= 2
        return lagging or frame.duration > self._step * (1 + _SLACK)

    def add(self, frame: Frame) -> Iterator[Frame]:
        """The frames up to and including the time of the next one. Nothing is made across a gap."""
        before, self._before, step = self._before, frame, self._step
        slow, broken = self._is_slow(frame), self._continuity.breaks_before(frame)
        if not slow or broken or before is None or frame.time - before.time > LONGEST_STILL:
            self._given = frame.time
            yield replace(frame, duration=step) if slow else frame
            return
        pair = _Pair(before, frame)
        while (time := self._given + step) <= frame.time + _SLACK * step:
            self._given, share = time, (time - before.time) / (frame.time - before.time)
            nearest = frame if share > 0.5 else before
            own = replace(nearest, time=time, duration=step)
            is_real = abs(time - nearest.time) <= _SLACK * step
            yield own if is_real else MadeFrame(**vars(own), nearest=nearest, pair=pair, share=share)


def filled_in(frames: Iterable[Frame], fps: float | None) -> Iterator[Frame]:
    """The frames, at `fps` wherever they are slower."""
    filler = Filler(fps)
    return (made for frame in frames for made in filler.add(frame))
