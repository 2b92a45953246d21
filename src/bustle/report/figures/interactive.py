"""A panel as Plotly takes it. These are plain values, so Plotly itself need not be installed."""

import html
import math
from collections.abc import Sequence
from typing import Any

from bustle.report.figures.drawing import plotly_picture
from bustle.report.figures.plot import LEVEL, MATRIX_COLOURS, MOST_LABELLED, SHADE, Matrix, Panel, Series

Spec = dict[str, Any]
_MARKERS = ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "x", "star", "pentagon")
_DASHES = ("solid", "dash", "dot", "dashdot")
_LONGEST_TICK = 18


def _text(text: str) -> str:
    """Plotly reads a subset of HTML in all that it draws, links included."""
    return html.escape(text, quote=False)


def _values(values: Sequence[float] | Sequence[str]) -> list[float | str | None]:
    return [_text(v) if isinstance(v, str) else v if math.isfinite(v) else None for v in values]


def _trace(series: Series, points: int) -> Spec:
    trace: Spec = {"name": _text(series.name), "x": _values(series.x), "y": _values(series.y)}
    marker = {"color": series.colour}
    if series.style == "row":
        ends = {"text": _values(series.texts), "textposition": "outside", "cliponaxis": False}
        return trace | ends | {"type": "bar", "orientation": "h", "x": trace["y"], "y": trace["x"], "marker": marker}
    if series.style == "bar":
        return trace | {"type": "bar", "marker": marker}
    if series.style == "scatter":
        look = {"symbol": series.variant(_MARKERS), "size": 9 if points < 300 else 6 if points < 1500 else 5}
        return trace | {"type": "scatter", "mode": "markers", "marker": marker | look | {"opacity": 0.85}}
    line = marker | {"width": 2 if len(series.x) < 300 else 1.2, "dash": series.variant(_DASHES)}
    return trace | {"type": "scatter", "mode": "lines+markers" if len(series.x) < 10 else "lines", "line": line}


def _heatmap(matrix: Matrix, numbered: bool) -> tuple[Spec, Spec, Spec]:
    """With its two axes."""
    count = len(matrix.classes)
    trace = {
        "type": "heatmap",
        "z": matrix.shares.round(3).tolist(),
        "zmin": 0,
        "zmax": 1,
        "colorscale": MATRIX_COLOURS,
        "showscale": False,
    }
    if count <= MOST_LABELLED:
        counts = [[f"{value:,}" if value else "" for value in row] for row in matrix.counts.tolist()]
        trace |= {"text": counts, "texttemplate": "%{text}", "xgap": 2, "ygap": 2}
        trace["textfont"] = {"size": 16 if count < 5 else 11}
    names = [_text(n if len(n) <= _LONGEST_TICK else f"{n[: _LONGEST_TICK - 1]}…") for n in matrix.classes]
    x = {"tickvals": list(range(count)), "ticktext": names, "showgrid": False, "ticks": "", "constrain": "domain"}
    x |= {"tickfont": {"size": 11 if count <= 50 else 8}, "ticklabelstandoff": 3}
    y = x | {"autorange": "reversed", "scaleanchor": "x", "constraintoward": "top"}
    if numbered:
        x |= {"ticktext": [str(number) for number in range(1, count + 1)], "tickangle": 0, "title": {}}
        y |= {"ticktext": [f"{name} {number}" for number, name in enumerate(names, 1)], "title": {}}
    return trace, x, y


def _shapes(panel: Panel) -> list[Spec]:
    band = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "fillcolor": SHADE, "layer": "below"}
    shapes = [band | {"x0": start, "x1": end, "line": {"width": 0.5, "color": SHADE}} for start, end in panel.shaded]
    dashed = {"type": "line", "x0": 0, "x1": 1, "line": {"color": LEVEL, "width": 1, "dash": "dash"}}
    if panel.level is not None and math.isfinite(panel.level):
        shapes.append(dashed | {"xref": "paper", "y0": panel.level, "y1": panel.level})
    return shapes + [dashed | {"y0": 0, "y1": 1}] * panel.diagonal


def plotly_spec(panel: Panel, *, narrow: bool = False) -> Spec:
    if panel.image is not None:
        return plotly_picture(panel.image)
    x, y = (
        {"title": {"text": _text(title), "standoff": 8}, "automargin": True, "zeroline": False, "gridcolor": "#edf0f4"}
        for title in (panel.x_title, panel.y_title)
    )
    points = sum(len(series.x) for series in panel.series)
    data = [_trace(series, points) for series in panel.series]
    if panel.matrix:
        trace, across, down = _heatmap(panel.matrix, narrow and 2 < len(panel.matrix.classes) <= MOST_LABELLED)
        data, x, y = [trace], x | across, y | down
    elif panel.series[0].style == "row":
        longest = max(series.y[0] for series in panel.series) or 1
        x |= {"visible": False, "range": [0, 1.25 * longest]}
        y |= {"type": "category", "autorange": "reversed", "ticklabelstandoff": 6}
    elif panel.bare:
        x, y = {"visible": False}, {"visible": False}
    else:
        x |= {"type": "category"} if isinstance(panel.series[0].x[0], str) else {}
        x |= {"range": [-0.01, 1.01]} if panel.diagonal else {"dtick": 1} if panel.whole_x else {}
        y |= {"range": panel.y_range} if panel.y_range else {}
    return {"data": data, "layout": {"xaxis": x, "yaxis": y, "shapes": _shapes(panel)}}
