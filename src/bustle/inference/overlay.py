"""Drawing each group's box, identity and label."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bustle.people.spans import Span
from bustle.tasks.group.score import GroupLabel
from bustle.video import Resampler

_CALM, _ALERT = (20, 130, 70), (215, 30, 30)


@cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


class Overlay:
    def __init__(self, classes: Sequence[str], normal: int, fps: float, stamp: str = "") -> None:
        self._classes, self._normal, self._clock, self._stamp = classes, normal, Resampler(fps), stamp

    def frames(self, span: Span, labels: Mapping[int, GroupLabel]) -> Iterator[np.ndarray]:
        """At a steady rate, so that the video's clock agrees with the events' times."""
        for step in span.steps:
            for frame in step.shown:
                if repeats := self._clock.repeats(frame):
                    picture = Image.fromarray(frame.rgb())
                    pen, font = ImageDraw.Draw(picture), _font(max(picture.height // 28, 10))
                    # Alerts last, so that they lie on top.
                    for name in sorted(
                        step.groups.keys() & labels, key=lambda name: labels[name].label != self._normal
                    ):
                        found, box = labels[name], step.groups[name].box_xyxy.tolist()
                        colour = _CALM if found.label == self._normal else _ALERT
                        pen.rectangle(box, outline=colour, width=max(picture.height // 180, 1))
                        text = f"{name} {self._classes[found.label]} {found.confidence:.0%}"
                        left = max(min(box[0], picture.width - pen.textlength(text, font) - 4), 0)
                        self._tag(pen, text, left, max(box[1] - font.size - 4, 0), colour, font)
                    if self._stamp:
                        self._tag(pen, self._stamp, 0, picture.height - font.size - 4, (0, 0, 0), font)
                    yield from [np.asarray(picture)] * repeats

    @staticmethod
    def _tag(pen: ImageDraw.ImageDraw, text: str, x: float, y: float, colour: tuple[int, int, int], font: Any) -> None:
        pen.rectangle((x, y, x + pen.textlength(text, font) + 4, y + font.size + 4), colour)
        pen.text((x + 2, y + 1), text, "white", font)
