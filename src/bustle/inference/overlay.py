"""Drawing what a model found on a frame: its label, the groups' boxes, or a heat map."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from bustle.evaluation.scoring import LabelScore, ScoredInterval
from bustle.video import Frame
from bustle.video._canvas import Canvas, Colour, Patch, Tint

_CALM, _ALERT, _WARM = (20, 130, 70), (215, 30, 30), (255, 210, 0)


@cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


@lru_cache(maxsize=1024)
def _tag(text: str, size: int, colour: Colour) -> Patch:
    """Text is slow to draw, and mostly the same from frame to frame."""
    tag = Image.new("RGB", (round(_font(size).getlength(text)) + 4, size + 5), colour)
    ImageDraw.Draw(tag).text((2, 1), text, "white", _font(size))
    return Patch(np.asarray(tag))


class Overlay:
    def __init__(self, classes: Sequence[str], normal: Sequence[int], threshold: float, stamp: str = "") -> None:
        self._classes, self._normal, self._threshold, self._stamp = classes, normal, threshold, stamp
        self._last: tuple[np.ndarray, Tint] | None = None  # Several frames share a heat map.

    def _caption(self, label_score: LabelScore, scores: np.ndarray) -> tuple[str, Colour]:
        if self._normal and label_score.score <= self._threshold:
            return f"{self._classes[max(self._normal, key=scores.__getitem__)]} {1 - label_score.score:.0%}", _CALM
        return f"{self._classes[label_score.label]} {label_score.score:.0%}", _ALERT if self._normal else _CALM

    def _heat(self, canvas: Canvas, heat: np.ndarray) -> None:
        """Yellow a little under the threshold, and red from there up."""
        if heat.max() <= self._threshold - 0.2:
            return
        if not (last := self._last) or last[0] is not heat:
            excess = ndimage.maximum_filter(heat, 3) - self._threshold  # A single cell would be easy to miss.
            opacity, redness = 0.6 * np.clip(1 + excess / 0.2, 0, 1), np.clip(1 + excess / 0.05, 0, 1)[..., None]
            last = self._last = heat, Tint(redness * _ALERT + (1 - redness) * _WARM, opacity)
        canvas.tint(last[1])

    def draw(self, frame: Frame, interval: ScoredInterval | None) -> Canvas:
        canvas = frame.canvas()
        size = max(canvas.height // 28, 10)
        if interval and interval.heat is not None:
            self._heat(canvas, interval.heat)
        shown = [boxes for since, boxes in interval.boxes_xyxy if since <= frame.time] if interval else []
        # Alerts last, so that they lie on top.
        for label_score in sorted(interval.label_scores if interval else [], key=lambda label_score: label_score.score):
            text, colour = self._caption(label_score, interval.scores if interval else np.empty(0))
            if label_score.group is None:
                canvas.paste(_tag(text, size, colour), 0, 0)
            elif shown and label_score.group in shown[-1]:
                box, tag = shown[-1][label_score.group], _tag(f"{label_score.group} {text}", size, colour)
                canvas.outline(box, colour, canvas.height // 180)
                canvas.paste(tag, box[0], box[1] - tag.height)
        if self._stamp:
            canvas.paste(_tag(self._stamp, size, (0, 0, 0)), 0, canvas.height)
        return canvas
