"""A report: one HTML file that opens offline, and the same tables and figures for a manuscript."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bustle.report.figures.interactive import plotly_spec
from bustle.report.figures.plot import Panel, Plot
from bustle.report.html.clips import Clips, mistakes_plot
from bustle.report.html.markup import packed, plotly_js, render
from bustle.report.results import Results
from bustle.report.tables.text import TextTable, latex_document, markdown_document
from bustle.support.files import write_text

PAGE, FIGURES = "report.html", "figures"
REPORT_FILES = (PAGE, FIGURES, "results.csv", "results.md", "results.tex")
_MOST_ROWS = 1000


def _panel_content(panel: Panel, clips: Clips, narrow: bool) -> dict[str, Any]:
    content = plotly_spec(panel, narrow=narrow) | {
        "title": panel.title,
        "series": [[series.name, series.number] for series in panel.series],
        "axes": [panel.x_title, panel.y_title],
    }
    if panel.run:
        content["run"], positions = clips.place_of(panel.run)
        content["clips"] = [[positions[one] for one in series.ids] for series in panel.series]
    return content


def _plot_content(plot: Plot, clips: Clips) -> dict[str, Any]:
    narrow = plot.columns > 1 or plot.small
    return {
        "kind": plot.kind,
        "columns": plot.columns,
        "small": plot.small,
        "legend": [[series.name, series.number, series.colour] for series in plot.legend],
        "panels": [_panel_content(panel, clips, narrow) for panel in plot.panels],
    }


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    results: Results
    tables: Sequence[TextTable]
    plots: Sequence[Plot]
    appendix: Sequence[TextTable] = ()

    def _written(self) -> list[TextTable]:
        return [table.cut(_MOST_ROWS) for table in (*self.tables, *self.appendix)]

    def write_page(self, folder: Path) -> None:
        clips, library = Clips(), plotly_js()
        for name, run in self.results.named():
            clips.add(name, run)
        content = clips.content() | {"plots": [_plot_content(plot, clips) for plot in self.plots if library]}
        content["stamp"], stills = self.results.stamp, []
        if not library:
            from bustle.report.figures.manuscript import png_of

            stills = [png_of(plot, self.results.stamp) for plot in self.plots]
        tables = self._written()
        page = render(
            "report.html",
            report=self,
            results=self.results,
            tables=tables[: len(self.tables)],
            appendix=tables[len(self.tables) :],
            stills=stills,
            library=library,
            content=packed(json.dumps(content, separators=(",", ":"), allow_nan=False).encode()),
        )
        write_text(folder / PAGE, page)

    def write_figures(self, folder: Path) -> None:
        from bustle.report.figures.manuscript import save_figures

        runs = self.results.finished
        mistakes = mistakes_plot(runs[0][1]) if len(runs) == 1 else None
        save_figures(folder / FIGURES, [*self.plots, *filter(None, [mistakes])], self.results.stamp)

    def write_texts(self, folder: Path) -> None:
        write_text(folder / "results.md", markdown_document(self._written(), self.results.notes))
        # A manuscript must not carry the paths of its author's machine.
        for_print = [table for table in self._written() if "path" not in table.header]
        write_text(folder / "results.tex", latex_document(for_print, self.results.notes))
