"""What is logged to W&B for a run, and for a table. It holds no frames."""

import importlib.util
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bustle.data.cache.entries import key_of
from bustle.report.curves import epochs
from bustle.report.figures.interactive import plotly_spec
from bustle.report.figures.kinds import TSNE, plots_of
from bustle.report.figures.roc import roc_curves
from bustle.report.results import Result, Results
from bustle.report.settings import config_of
from bustle.report.table_folder import Table
from bustle.report.tables.grid import leading_tables
from bustle.report.tables.run import own_tables
from bustle.report.tables.text import TextTable
from bustle.runs.folder import Run, inside
from bustle.sweep.experiment import Experiment

WANDB = "wandb"
TOKEN, ROWS = "token.txt", "curves.jsonl"  # In that folder, of a run that was logged while it trained.
RESULTS, CELLS, TSNE_BY_CLASS = "results", "cells", "tsne_by_class"
RUN_JOB, SUMMARY_JOB = "run", "summary"
_MOST_ROWS = 10_000  # W&B's charts read no more of a table.


@dataclass(frozen=True)
class Chart:
    """One of W&B's own presets, which need no pandas when they are filled directly."""

    key: str
    preset: str
    fields: Mapping[str, str]
    strings: Mapping[str, str]

    def titles(self, stamp: str, rows: int = 0) -> dict[str, str]:
        remarks = [stamp, f"{_MOST_ROWS:,} of {rows:,} rows" * (rows > _MOST_ROWS)]
        return {**self.strings, "title": self.strings["title"] + "".join(f" ({one})" for one in remarks if one)}


CONFUSION = Chart(
    "confusion_matrix",
    "wandb/confusion_matrix/v1",
    {name: name for name in ("Actual", "Predicted", "nPredictions")},
    {"title": "Confusion matrix"},
)
ROC = Chart(
    "roc",
    "wandb/area-under-curve/v0",
    {"class": "class", "x": "fpr", "y": "tpr"},
    {"title": "ROC", "x-axis-title": "False positive rate", "y-axis-title": "True positive rate"},
)
SCATTER = Chart("tsne", "wandb/scatter/v0", {"x": "x", "y": "y"}, {"title": "t-SNE"})


@dataclass(frozen=True)
class Content:
    about: dict[str, Any]  # Arguments of `wandb.init`.
    summary: Mapping[str, Any]
    steps: Callable[[Any], Sequence[dict[str, Any]]]  # Given the `wandb` module.


def _text_table(wandb: Any, table: TextTable) -> Any:
    header = [name + " " * table.header[:index].count(name) for index, name in enumerate(table.header)]
    return wandb.Table(header, [list(row) for row in table.rows[:_MOST_ROWS]])


def _uniform_table(wandb: Any, columns: list[str], rows: list[list[Any]]) -> Any:
    """W&B works out the columns' types anew for each row, which takes longer than all else. The first row tells."""
    table = wandb.Table(columns, rows[:1])
    table.data.extend(rows[1:])
    return table


def _panels(wandb: Any, run: Run) -> dict[str, Any]:
    alone, classes = Results(Experiment(), [Result({}, run)]), run.classes
    cells = np.argwhere(run.confusion >= (run.confusion.size > _MOST_ROWS))  # Without zeros, if they do not fit.
    if len(cells) > _MOST_ROWS:
        cells = cells[np.argsort(-run.confusion[tuple(cells.T)], kind="stable")]
    curves = roc_curves(run)
    most = max(min(200, _MOST_ROWS // max(len(curves), 1) - 2), 2)
    points = run.rows("embedding")
    if len(points) > _MOST_ROWS:  # They come class by class, so the first ones would not stand for all.
        points = [points[index] for index in np.random.default_rng(0).permutation(len(points))]
    rows = [
        (CONFUSION, [], [[classes[i], classes[j], int(run.confusion[i, j])] for i, j in cells]),
        (ROC, [], [[c.name, *point] for c in curves for point in zip(*c.thinned(most), strict=True)]),
        (SCATTER, ["label"], [[float(r["x"]), float(r["y"]), r["label"]] for r in points]),
    ]
    panels = {
        chart.key: wandb.plot_table(
            chart.preset,
            _uniform_table(wandb, [*chart.fields.values(), *more], data[:_MOST_ROWS]),
            chart.fields,
            chart.titles(alone.stamp, len(data)),
        )
        for chart, more, data in rows
        if data
    }
    # The preset colours points by run. Plotly's panel colours them by class.
    for plot in plots_of(alone, [TSNE]) if importlib.util.find_spec("plotly") else []:
        from plotly.graph_objects import Figure

        spec = plotly_spec(plot.panels[0])
        spec["layout"] |= {"title": {"text": alone.titled("t-SNE by class")}, "template": {}}
        panels[TSNE_BY_CLASS] = wandb.Plotly(Figure(spec, _validate=False))
    return panels | {f"tables/{n}": _text_table(wandb, t) for n, t in enumerate(own_tables(alone), 1)}


def _typed(value: str) -> object:
    """So that W&B sorts and plots an axis of numbers as numbers."""
    for kind in (int, float):
        try:
            return kind(value) if np.isfinite(float(value)) else value
        except ValueError:
            pass
    return value


def axis_field(axis: str) -> str:
    """W&B takes a dot in a config key for nesting."""
    return axis.replace(".", "_")


def _kept(run: Run, name: str) -> str:
    path = inside(run.folder, f"{WANDB}/{name}")
    return path.read_text(encoding="utf-8") if path.is_file() else ""


def _curves(run: Run) -> list[dict[str, float]]:
    """The rows that were logged live, or else those of `history.csv`."""
    rows = map(json.loads, _kept(run, ROWS).splitlines())
    return [{name: float(value) for name, value in row.items()} for row in rows] or epochs(run)


def about_run(run: Run, group: str, axes: Mapping[str, str]) -> dict[str, Any]:
    """The arguments of `wandb.init`. Each axis is a config field, at the top and under `axes`."""
    recipe = {name: value for name, value in config_of(run).items() if name != "wandb"}
    fields = {axis_field(axis): _typed(value) for axis, value in axes.items()}
    plain = {name: value for name, value in recipe.items() if not isinstance(value, dict) and value is not None}
    name = run.folder.name if axes else run.record["name"]
    return {
        # Two trainings with the same settings are two runs. One that is logged live has no metrics yet to show that.
        "id": key_of(run.record["identity"], group, axes, _kept(run, TOKEN) or run.metrics)[:16],
        "name": name,
        "group": group or None,
        "job_type": RUN_JOB,
        "notes": " ".join(run.record["notes"]),
        "config": plain | fields | {"axes": fields, "dataset": run.record["dataset"], "recipe": recipe},
    }


def of_run(run: Run, group: str, axes: Mapping[str, str]) -> Content:
    about = about_run(run, group, axes) | {"tags": ["simulated"] if run.metrics["synthetic"] else []}
    return Content(about, run.figures, lambda wandb: [*_curves(run), _panels(wandb, run)])


def of_table(table: Table) -> Content:
    """`results` is the table as printed. `cells` has its numbers, one row a cell."""
    results, experiment = table.results, table.results.experiment
    texts = [*leading_tables(results), *own_tables(results, experiment.tables)]
    metrics = list(
        dict.fromkeys(name for _, run in results.finished for name in run.metrics if name not in results.axes)
    )
    cells = [
        [*cell.axes.values(), cell.status, *(cell.run and cell.run.metrics.get(name) for name in metrics)]
        for cell in results.cells
    ]
    about = {
        "id": key_of(table.group, cells, [text.rows for text in texts])[:16],
        "name": results.titled(experiment.title),
        "group": table.group,
        "job_type": SUMMARY_JOB,
        "tags": [SUMMARY_JOB, *["simulated"] * results.simulated],
        "notes": " ".join(results.notes),
        "config": {"paper": experiment.paper, "grid": {axis_field(a): results.values(a) for a in results.axes}},
    }

    def steps(wandb: Any) -> list[dict[str, Any]]:
        printed = {f"{RESULTS}_{n + 1}" if n else RESULTS: _text_table(wandb, text) for n, text in enumerate(texts)}
        return [printed | {CELLS: wandb.Table([*results.axes, "status", *metrics], cells)}]

    return Content(about, {"n_cells": len(cells), "n_finished": len(results.finished)}, steps)
