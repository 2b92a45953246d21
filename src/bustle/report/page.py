"""One HTML file that opens offline."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jinja2
import numpy as np

from bustle import __version__
from bustle.files import write_text
from bustle.report.results import Results
from bustle.report.tables import figure as text
from bustle.report.tables import heading
from bustle.report.text_table import TextTable
from bustle.runs.experiment import Figure


@dataclass(frozen=True)
class Matrix:
    title: str
    classes: Sequence[str]
    counts: np.ndarray

    @property
    def ratios(self) -> np.ndarray:
        return self.counts / np.maximum(self.counts.sum(1, keepdims=True), 1)


@dataclass(frozen=True)
class Picture:
    title: str
    png: bytes = b""
    matrices: Sequence[Matrix] = ()


def draw(results: Results, figure: Figure) -> Picture | None:
    """None if no finished cell has what the figure shows."""
    from bustle.report import plots

    chosen = [(cell, run) for cell, run in results.finished if cell.matches(figure.where)]
    needs = {"tsne": "embedding.csv", "curves": "history.csv"}.get(figure.kind, "metrics.json")
    panels = [(results.name(cell), run) for cell, run in chosen if (run.folder / needs).exists()]
    if not panels:
        return None
    title, stamp = results.titled(figure.title), "Simulated footage" if results.simulated else ""
    if figure.kind == "confusion":
        return Picture(title, matrices=[Matrix(name, run.classes, run.confusion) for name, run in panels])
    if figure.kind == "bars":
        charts = {
            heading(metric): {name: (run.figures[metric], text(metric, run.figures[metric])) for name, run in panels}
            for metric in figure.metrics
        }
        return Picture(title, plots.bars(charts, stamp))
    if figure.kind == "grid":
        across = results.experiment.columns or results.axes[-1]
        series: dict[str, dict[str, float]] = {}
        for cell, run in chosen:
            series.setdefault(results.name(cell, without=[across]), {})[cell.axes[across]] = run.metrics["accuracy"]
        return Picture(title, plots.lines(series, across, stamp))
    return Picture(
        title, plots.tsne(panels, stamp) if figure.kind == "tsne" else plots.curves(panels, figure.value, stamp)
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bustle.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    return environment.get_template("page.html")


def write_page(
    path: Path,
    title: str,
    results: Results,
    tables: Sequence[TextTable | None],
    figures: Sequence[Figure],
    appendix: Sequence[TextTable | None],
) -> None:
    page = _template().render(
        title=title,
        results=results,
        tables=filter(None, tables),
        pictures=filter(None, (draw(results, figure) for figure in figures)),
        appendix=filter(None, appendix),
        version=__version__,
    )
    write_text(path, page)
