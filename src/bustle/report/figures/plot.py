"""What a figure shows, whoever draws it: `interactive` for the page and W&B, `manuscript` for PDF and PNG."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bustle.runs.folder import Run

_COLOURS = (
    *("#2563c9", "#e8790c", "#16966b", "#d6364f", "#8456ce", "#8a5a3c"),
    *("#e377c2", "#647084", "#a6a818", "#17b0cf", "#172a52", "#f2bd2c"),
)
SHADE, LEVEL = "#fbd9dc", "#7b8494"
# Steep at first, so that a single mistake among many classes shows.
MATRIX_COLOURS = ((0, "#f5f7fb"), (0.02, "#dbe8fa"), (0.35, "#a3c4f0"), (0.65, "#3572ca"), (1, "#123a7d"))
MOST_LABELLED = 16  # Classes, for a matrix whose cells hold their counts.


@dataclass(frozen=True)
class Series:
    name: str
    x: Sequence[float] | Sequence[str]
    y: Sequence[float]  # NaN leaves a gap.
    number: int = 0  # Decides the colour and, when the colours run out, the marker or the dashes.
    style: Literal["line", "scatter", "bar", "row"] = "line"  # A row is a horizontal bar of length y.
    texts: Sequence[str] = ()  # Written at the ends of rows.
    ids: Sequence[str] = ()  # The sample behind each point.

    @property
    def colour(self) -> str:
        return _COLOURS[self.number % len(_COLOURS)]

    def variant(self, choices: Sequence[str]) -> str:
        return choices[self.number // len(_COLOURS) % len(choices)]


@dataclass(frozen=True)
class Matrix:
    classes: Sequence[str]
    counts: np.ndarray

    @property
    def shares(self) -> np.ndarray:
        return self.counts / np.maximum(self.counts.sum(1, keepdims=True), 1)


@dataclass(frozen=True)
class Panel:
    title: str
    series: Sequence[Series] = ()
    x_title: str = ""  # With neither title, the axes mean nothing and are hidden.
    y_title: str = ""
    y_range: tuple[float, float] | None = None
    level: float | None = None
    shaded: Sequence[tuple[float, float]] = ()
    diagonal: bool = False
    matrix: Matrix | None = None
    image: np.ndarray | None = None  # uint8 RGB
    run: Run | None = None  # Whose samples the cells or points stand for.

    @property
    def bare(self) -> bool:
        return not (self.x_title or self.y_title)

    @property
    def whole_x(self) -> bool:
        """So few whole numbers that an axis would put ticks between them."""
        values = {value for series in self.series for value in series.x[:9]}
        return len(values) <= 8 and all(isinstance(v, int | float) and v in range(9) for v in values)


@dataclass(frozen=True)
class Plot:
    title: str
    kind: str
    panels: Sequence[Panel]
    caption: str = ""

    @property
    def legend(self) -> list[Series]:
        """One series for each name and look."""
        named = {(s.name, s.number): s for panel in self.panels for s in panel.series if s.name}
        return list(named.values())

    @property
    def small(self) -> bool:
        """Half a page's width is enough."""
        matrix = self.panels[0].matrix
        crowded = len(self.legend) > len(_COLOURS) or bool(matrix and len(matrix.classes) > 11)
        return len(self.panels) == 1 and self.kind != "charts" and not crowded

    @property
    def columns(self) -> int:
        classes = max(len(panel.matrix.classes) if panel.matrix else 0 for panel in self.panels)
        longest = max((len(series.x) for panel in self.panels for series in panel.series), default=0)
        if classes > MOST_LABELLED or len(self.panels) == 1 or self.kind == "mistakes":
            return 1
        if self.kind == "frames" and len(self.panels) > 9:
            return 5
        return 2 if len(self.panels) in {2, 4} or classes > 11 or (self.kind == "charts" and longest > 99) else 3
