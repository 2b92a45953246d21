"""A copy of a video with the model's answers drawn on it."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from bustle import video
from bustle.evaluation.scoring import ScoredInterval
from bustle.inference.overlay import Overlay
from bustle.video import Frame
from bustle.video._canvas import Canvas

ANNOTATED_CRF = 26


def annotate(
    path: Path, frames: Iterable[Frame], intervals: Iterator[ScoredInterval], overlay: Overlay, comment: str
) -> None:
    """Write each frame once, at its own time, so that the copy's clock agrees with the events' times."""
    remaining = iter(frames)
    first = next(remaining)
    # Players count from the first picture, so one stands in while only the sound had begun.
    lead = [replace(first, time=0.0)] * (first.time > 0)
    times: deque[float] = deque()

    def pictures() -> Iterator[Canvas]:
        interval = next(intervals, None)
        for frame in itertools.chain(lead, [first], remaining):
            while interval and interval.end <= frame.time + 1e-6 and (later := next(intervals, None)):
                interval = later
            times.append(frame.time)
            yield overlay.draw(frame, interval)

    fps, shown = 1 / first.duration, iter(times.popleft, None)
    video.write(path, pictures(), fps=fps, times=shown, crf=ANNOTATED_CRF, comment=comment, quick=True)
