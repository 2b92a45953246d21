"""Plots as PDF and PNG files, drawn with Matplotlib."""

import io
import math
import re
import warnings
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

from bustle.report.figures.manuscript_matrix import draw_matrix
from bustle.report.figures.plot import LEVEL, MOST_LABELLED, SHADE, Panel, Plot, Series
from bustle.support.files import atomic, write_text
from bustle.support.progress import say

_MARKERS, _DASHES = "os^DvPX*p", ("-", "--", ":", "-.")
_MOST_PANELS, _MOST_LARGE_PANELS, _MOST_IN_LEGEND = 27, 2, 27
_WIDE_FONTS = re.compile("CJK|Nanum|Malgun|Apple SD Gothic|Arial Unicode|Noto Sans (KR|JP|SC)")
_DPI, _LETTER = 200, 0.062  # The second is a letter's usual width, in inches.
_WRITTEN = ".written"


@cache
def _style() -> Any:
    return {
        "text.parse_math": False,  # Class names are not formulas,
        "text.usetex": False,  # whatever a matplotlibrc says.
        "font.size": 8,
        "font.family": ["DejaVu Sans", *sorted(filter(_WIDE_FONTS.search, font_manager.get_font_names()))[:3]],
        "pdf.fonttype": 42,  # Publishers refuse Type 3.
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": 8.5,
        "axes.titley": 1.0,
    }


def _draw_series(axes: Axes, series: Series, position: int, panel: Panel) -> Any:
    if series.style == "row":
        axes.bar_label(bars := axes.barh(series.x, series.y, color=series.colour), series.texts, padding=3)
        return bars
    if series.style == "bar":
        named = isinstance(series.x[0], str)
        x = np.arange(len(series.x)) if named else np.array(series.x, float)
        width = 0.8 * (np.diff(np.unique(x)).min() if np.ptp(x) else 1) / len(panel.series)
        if named:
            axes.set_xticks(x, map(str, series.x))
        return axes.bar(x + (position - (len(panel.series) - 1) / 2) * width, series.y, width, color=series.colour)
    look: dict[str, Any] = {"ls": series.variant(_DASHES), "lw": 1.2, "marker": "." if len(series.x) < 10 else ""}
    if series.style == "scatter":
        few = sum(len(other.x) for other in panel.series) < 500
        look = {"ls": "", "marker": series.variant(_MARKERS), "ms": 4.5 if few else 2.5, "mew": 0}
    return axes.plot(series.x, series.y, color=series.colour, **look)[0]


def _draw_panel(axes: Axes, panel: Panel) -> dict[tuple[str, int], Any]:
    """Returns what a legend needs."""
    axes.set_title(panel.title if len(panel.title) < 56 else f"…{panel.title[-54:]}")
    if panel.matrix:
        draw_matrix(axes, panel.matrix)
    elif panel.image is not None:
        axes.imshow(panel.image, interpolation="none")
    if not panel.series:
        axes.set_axis_off()
        return {}
    if not isinstance(panel.series[0].x[0], str):
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=panel.whole_x and not panel.diagonal))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    elif _room_for([str(name) for name in panel.series[0].x]) * len(panel.series[0].x) > 3:
        axes.tick_params("x", labelrotation=30, labelsize=6)
    drawn = {(s.name, s.number): _draw_series(axes, s, position, panel) for position, s in enumerate(panel.series)}
    for start, end in panel.shaded:
        axes.axvspan(start, end, color=SHADE, lw=0.5, zorder=0)
    if panel.level is not None:
        axes.axhline(panel.level, color=LEVEL, ls="--", lw=0.8)
    if panel.diagonal:
        axes.plot([0, 1], [0, 1], color=LEVEL, ls="--", lw=0.8)
    axes.set(xlabel=panel.x_title, ylabel=panel.y_title, **({"ylim": panel.y_range} if panel.y_range else {}))
    if panel.series[0].style == "row":
        axes.set(xticks=[], xmargin=0.3)
        axes.invert_yaxis()
    elif panel.bare:
        axes.set(xticks=[], yticks=[])
    return drawn


def _room_for(names: Sequence[str]) -> float:
    return _LETTER * max(map(len, names), default=0)


def _figure(plot: Plot, stamp: str) -> Figure:
    """Margins are worked out here, in inches: Matplotlib's own layout takes longer than all the drawing."""
    first, columns = plot.panels[0], plot.columns
    large = bool(first.matrix and len(first.matrix.classes) > MOST_LABELLED)
    panels = plot.panels[: _MOST_LARGE_PANELS if large else _MOST_PANELS]
    side = 8 if large else 3.4 if len(panels) == 1 else 2.6 if columns < 3 else 2.1
    width, height = (side, side) if first.matrix or first.diagonal else (side * 1.25, side * 0.85)
    width, height, gap = (width, height, 0.8) if first.image is None else (6, 1, 0.35)
    names = [name[:24] for panel in panels if panel.matrix for name in panel.matrix.classes]
    names += [str(series.x[0]) for series in first.series if series.style == "row"]
    left, legend = (0.4 if names else 0.7) + _room_for(names), plot.legend[:_MOST_IN_LEGEND]
    if plot.kind == "frames":
        width, height, gap, left = 2.3, 1.5, 0.35, 0.1
    legend = legend if len(plot.legend) <= _MOST_IN_LEGEND else []
    right = 0.2 + (0.6 + _room_for([series.name for series in legend]) if legend else 0)
    rows = math.ceil(len(panels) / columns)
    total = columns * (left + width) + right, max(rows * (height + gap) + 0.3, 0.17 * len(legend) + 0.5)

    figure, handles = Figure(total, dpi=_DPI), dict[tuple[str, int], Any]()
    for index, panel in enumerate(panels):
        row, column = divmod(index, columns)
        x, y = column * (left + width) + left, total[1] - (row + 1) * (height + gap) + gap - 0.55
        axes = figure.add_axes((x / total[0], y / total[1], width / total[0], height / total[1]))
        handles |= _draw_panel(axes, panel)
    if shown := [series for series in legend if (series.name, series.number) in handles]:
        labels = [f"\u200b{series.name}" if series.name.startswith("_") else series.name for series in shown]
        figure.legend([handles[s.name, s.number] for s in shown], labels, loc="right", frameon=False)
    remarks = [
        stamp.capitalize(),
        "Rows: true class. Columns: predicted class" if first.matrix else "",
        f"The first {len(panels)} of {len(plot.panels)} panels" if len(panels) < len(plot.panels) else "",
    ]
    figure.text(0.01, 1 - 0.08 / total[1], ". ".join(filter(None, remarks)), va="top", size=7, color="#666")
    return figure


def _png(figure: Figure) -> bytes:
    (canvas := FigureCanvasAgg(figure)).draw()
    picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    picture.save(buffer := io.BytesIO(), "PNG", compress_level=2, dpi=(_DPI, _DPI))
    return buffer.getvalue()


def png_of(plot: Plot, stamp: str) -> bytes:
    with mpl.rc_context(_style()):
        return _png(_figure(plot, stamp))


def save_figures(folder: Path, plots: Sequence[Plot], stamp: str) -> None:
    """Named by their titles. Figures that an earlier call wrote here, and only those, are removed."""
    for name in (folder / _WRITTEN).read_text(encoding="utf-8").split() if (folder / _WRITTEN).exists() else []:
        (folder / Path(name).name).unlink(missing_ok=True)
    written: list[str] = []
    with mpl.rc_context(_style()), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for plot in plots:
            stem = "-".join(re.findall(r"\w+", plot.title.lower())[:8])[:70] or plot.kind
            while any((folder / f"{stem}.{suffix}").exists() for suffix in ("pdf", "png")):
                stem += "+"
            written += [f"{stem}.pdf", f"{stem}.png"]
            write_text(folder / _WRITTEN, "\n".join(written))
            figure = _figure(plot, stamp)
            with atomic(folder / f"{stem}.pdf") as pdf, atomic(folder / f"{stem}.png") as png:
                figure.savefig(pdf, metadata={"Title": plot.title, "Subject": stamp, "CreationDate": None})
                png.write_bytes(_png(figure))
    if any("missing from font" in str(warning.message) for warning in caught):
        say(f"No installed font has all the letters of the names in {folder}. Install one, such as Noto Sans CJK.")
