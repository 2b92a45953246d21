"""A copy of a video with the model's answers drawn on it."""

import itertools
from collections.abc import Iterable, Iterator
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
    """At a steady rate, so that the video's clock agrees with the events' times."""
    remaining = iter(frames)
    first = next(remaining)
    clock = video.Resampler(fps := 1 / first.duration)

    def pictures() -> Iterator[Canvas]:
        interval = next(intervals, None)
        for frame in itertools.chain([first], remaining):
            while interval and interval.end <= frame.time + 1e-6 and (later := next(intervals, None)):
                interval = later
            if repeats := clock.repeats(frame):
                yield from [overlay.draw(frame, interval)] * repeats

    video.write(path, pictures(), fps=fps, crf=ANNOTATED_CRF, comment=comment, quick=True)
