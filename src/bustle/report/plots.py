"""Figures, drawn with Matplotlib and returned as PNG bytes."""

import io
import math
from collections.abc import Callable, Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bustle.runs.folder import Run

Panel = tuple[str, Run]
_STYLE = {
    "text.parse_math": False,  # Class names are not formulas.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_COLOURS = [*mpl.colormaps["tab20"](range(0, 20, 2)), (0, 0, 0, 1)]
_MARKERS = "os^Dv<>PX*"
_MOST_IN_LEGEND = 22
_MEASURES = {"bce": "binary cross-entropy", "loss": "loss", "accuracy": "accuracy"}


def _png(draw: Callable[[Figure], None], size: tuple[float, float], stamp: str) -> bytes:
    with mpl.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(size, layout="constrained")
        draw(figure)
        if stamp:
            figure.suptitle(stamp, color="#a33", x=0.01, ha="left", size=9)
        figure.savefig(buffer := io.BytesIO(), format="png", dpi=110)
    return buffer.getvalue()


def _panels(panels: Sequence[Panel], draw: Callable[[Axes, Run], None], columns: int, stamp: str) -> bytes:
    columns = min(columns, len(panels))
    rows, side = math.ceil(len(panels) / columns), 4.2 if len(panels) == 1 else 2.9

    def draw_all(figure: Figure) -> None:
        for position, (title, run) in enumerate(panels, 1):
            draw(axes := figure.add_subplot(rows, columns, position), run)
            axes.set_title(title, size=9)
        if 0 < len(lines := [*axes.lines]) <= _MOST_IN_LEGEND:
            figure.legend(lines, [str(line.get_gid()) for line in lines], loc="outside right center", frameon=False)

    return _png(draw_all, (side * columns + 1.8, side * rows * 0.9 + 0.3), stamp)


def tsne(panels: Sequence[Panel], stamp: str) -> bytes:
    def draw(axes: Axes, run: Run) -> None:
        rows = run.rows("embedding")
        labels, points = (
            np.array([row["label"] for row in rows]),
            np.array([[row["x"], row["y"]] for row in rows], float),
        )
        for index, name in enumerate(run.classes):
            shape, colour = divmod(index, len(_COLOURS))
            marker, size = _MARKERS[shape % len(_MARKERS)], 4 if len(rows) < 500 else 2
            axes.plot(*points[labels == name].T, marker, color=_COLOURS[colour], ms=size, gid=name)
        axes.set(xticks=[], yticks=[])

    return _panels(panels, draw, 3, stamp)


def curves(panels: Sequence[Panel], measure: str, stamp: str) -> bytes:
    """With folds, the mean over them."""

    def draw(axes: Axes, run: Run) -> None:
        rows = run.rows("history")
        for part, colour in zip(("train", "test", "val"), _COLOURS, strict=False):
            if own := [row for row in rows if row["part"] == part]:
                epochs = np.array([int(row["epoch"]) - 1 for row in own])
                mean = np.bincount(epochs, [float(row[measure]) for row in own]) / np.bincount(epochs)
                axes.plot(np.arange(len(mean)) + 1, mean, ".-" if len(mean) < 20 else "-", color=colour, gid=part)
        axes.set(xlabel="epoch", ylabel=_MEASURES[measure])
        axes.set_ylim(0, 1.02 if measure == "accuracy" else None)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, nbins=6))

    return _panels(panels, draw, 4 if len(panels) % 4 == 0 else 3, stamp)


def lines(series: dict[str, dict[str, float]], across: str, stamp: str) -> bytes:
    """Accuracy along one axis of a grid, with a line for each combination of the others."""

    def draw(figure: Figure) -> None:
        axes = figure.add_subplot(xlabel=across, ylabel="accuracy")
        drawn = [axes.plot(list(points), list(points.values()), "o-")[0] for points in series.values()]
        figure.legend(drawn, list(series), loc="outside right center", frameon=False)

    return _png(draw, (7.5, 3.8), stamp)


def bars(charts: dict[str, dict[str, tuple[float, str]]], stamp: str) -> bytes:
    """For each chart's title, each bar's name with its length and its label."""

    def draw(figure: Figure) -> None:
        for position, (title, entries) in enumerate(charts.items(), 1):
            axes = figure.add_subplot(1, len(charts), position, title=title, xticks=[], xmargin=0.3)
            lengths, labels = zip(*entries.values(), strict=True)
            axes.bar_label(axes.barh(list(entries), lengths, color=_COLOURS[: len(entries)]), labels, padding=3)
            axes.tick_params(labelleft=position == 1)
            axes.invert_yaxis()

    return _png(draw, (2.4 * len(charts) + 1.5, 1.2 + 0.4 * max(map(len, charts.values()))), stamp)
