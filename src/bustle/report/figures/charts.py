"""The charts that a run's record lists, drawn from files in its `tables/` folder."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bustle.report.figures.plot import Panel, Plot, Series
from bustle.report.results import Results
from bustle.report.tables.run import own_rows, stem_of
from bustle.runs.folder import Run
from bustle.support.errors import BustleError, unknown
from bustle.sweep.experiment import Figure

_KINDS = ("line", "bar", "scatter")
_BUCKETS = 600
Rows = Sequence[Mapping[str, str]]


def _numbers(rows: Rows, column: str) -> np.ndarray:
    values = np.array([row[column] or "nan" for row in rows], float)
    return np.where(np.isfinite(values), values, np.nan)


def thinned(values: np.ndarray) -> np.ndarray:
    """The indices of each stretch's lowest and highest value, so that no peak is lost."""
    if len(values) <= 2 * _BUCKETS:
        return np.arange(len(values))
    kept = {0, len(values) - 1}
    for bucket in np.array_split(np.arange(len(values)), _BUCKETS):
        own = values[bucket]
        kept |= {bucket[0]} if np.isnan(own).all() else {bucket[np.nanargmin(own)], bucket[np.nanargmax(own)]}
    return np.array(sorted(kept))


def _spans(x: np.ndarray, marked: np.ndarray) -> list[tuple[float, float]]:
    """Marked stretches. Those closer together than a chart can show are joined."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
    spans: list[list[int]] = []
    for start, end in edges.tolist():
        if spans and start - spans[-1][1] < len(x) // _BUCKETS:
            spans[-1][1] = end
        else:
            spans.append([start, end])
    return [(float(x[start]), float(x[min(end, len(x) - 1)])) for start, end in spans]


def _panel(title: str, chart: Mapping[str, Any], rows: Rows) -> Panel:
    kind, columns = chart.get("kind", "line"), [chart["y"]] if isinstance(chart["y"], str) else chart["y"]
    if kind not in _KINDS:
        raise unknown("kind of chart", kind, _KINDS)
    try:
        x = _numbers(rows, chart["x"])
    except ValueError:
        x = np.array([row[chart["x"]] for row in rows])
    series = []
    for number, column in enumerate(columns):
        keep = thinned(y := _numbers(rows, column))
        if kind == "scatter":  # Extremes alone would misstate where the points lie.
            keep = np.union1d(keep, np.linspace(0, len(y) - 1, 2 * _BUCKETS).astype(int))
        name = column.replace("_", " ") if len(columns) > 1 else ""
        series.append(Series(name, x[keep].tolist(), [float(f"{v:.5g}") for v in y[keep]], number, kind))
    shade = chart.get("shade") if x.dtype == float else None
    return Panel(
        title,
        series,
        chart["x"].replace("_", " "),
        columns[0].replace("_", " ") if len(columns) == 1 else "",
        level=None if chart.get("level") is None else float(chart["level"]),
        shaded=_spans(x, _numbers(rows, shade) > 0) if shade else (),
    )


def _panels(name: str, run: Run, chart: Mapping[str, Any]) -> list[Panel]:
    parts = defaultdict(list)
    try:
        for row in own_rows(run, chart["file"]):
            parts[row[chart["panel"]] if chart.get("panel") else ""].append(row)
        return [_panel(", ".join(filter(None, [name, part])), chart, rows) for part, rows in parts.items()]
    except (KeyError, ValueError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise BustleError(f"{run.folder}: cannot draw the chart of {chart['file']}: {problem}.") from error


def _caption(chart: Mapping[str, Any]) -> str:
    shade = f"Shaded: {str(chart['shade']).replace('_', ' ')}." if chart.get("shade") else ""
    level = "" if chart.get("level") is None else "Dashed: the level that the run gives, such as its threshold."
    return f"{shade} {level}".strip()


def chart_plots(results: Results, figure: Figure) -> list[Plot]:
    """Charts of one title share a figure. `figure.title`, if given, names it."""
    panels, captions = defaultdict[str, list[Panel]](list), {}
    for name, run in results.named(figure.where):
        for chart in run.record.get("charts", []):
            if not figure.file or stem_of(chart["file"]) == stem_of(figure.file):
                title = str(chart.get("title") or stem_of(chart["file"]))
                panels[title] += _panels(name if len(results.cells) > 1 else "", run, chart)
                captions[title] = _caption(chart)

    def titled(own: str) -> str:
        return figure.title if figure.title and len(panels) == 1 else ": ".join(filter(None, [figure.title, own]))

    return [Plot(titled(title), "charts", own, captions[title]) for title, own in panels.items() if own]
