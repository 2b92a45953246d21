"""From an experiment's figures to plots. Each kind is described here, once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bustle.report.figures.charts import chart_plots
from bustle.report.figures.frames import frame_plots
from bustle.report.figures.plot import Matrix, Panel, Plot, Series
from bustle.report.figures.roc import mean_curve, roc_curves
from bustle.report.results import REPEATS, Result, Results
from bustle.report.tables.grid import over_repeats
from bustle.report.tables.measures import figure as text
from bustle.report.tables.measures import heading, is_fraction, samples, scaled
from bustle.sweep.config import Configs
from bustle.sweep.experiment import Figure

CONFUSION = Figure("Confusion matrix", "confusion")
TSNE = Figure("t-SNE of the test features", "tsne")
STANDARD = (
    Figure("", "charts"),
    CONFUSION,
    TSNE,
    Figure("ROC", "roc"),
    Figure("Loss by epoch", "curves"),
    Figure("Accuracy by epoch", "curves", value="accuracy"),
)
_MEASURES = {"bce": "binary cross-entropy", "accuracy": "accuracy (%)"}
_MOST_CLASS_CURVES = 12
Drawn = tuple[list[Panel], str]  # With a caption.


def _confusion(results: Results, figure: Figure) -> Drawn:
    panels = [
        Panel(name, x_title="predicted", y_title="true", matrix=Matrix(run.classes, run.confusion), run=run)
        for name, run in results.named(figure.where)
    ]
    return panels, "Rows are true classes and columns predicted ones. Colour gives each count's share of its row."


def _tsne(results: Results, figure: Figure) -> Drawn:
    panels: list[Panel] = []
    numbers: dict[str, int] = {}  # A class keeps its colour from panel to panel.
    for name, run in results.named(figure.where):
        by_class = defaultdict(list)
        for row in run.rows("embedding"):
            by_class[row["label"]].append(row)
        series = [
            Series(
                label,
                [round(float(row["x"]), 2) for row in rows],
                [round(float(row["y"]), 2) for row in rows],
                numbers.setdefault(label, len(numbers)),
                "scatter",
                ids=[row["id"] for row in rows],
            )
            for label in run.classes
            if (rows := by_class[label])
        ]
        panels += [Panel(name, series, run=run)] if series else []
    return panels, "Colour gives the true class. Distances between clusters mean little. With folds, the first one."


def _curves(results: Results, figure: Figure) -> Drawn:
    def part(rows: list[dict[str, str]], name: str, number: int) -> Series:
        epochs, members = np.unique([int(row["epoch"]) for row in rows], return_inverse=True)
        mean = np.bincount(members, [float(row[figure.value]) for row in rows]) / np.bincount(members)
        return Series(name, epochs.tolist(), (mean * (100 if share else 1)).round(4).tolist(), number)

    panels, share = [], figure.value == "accuracy"
    for name, run in results.named(figure.where):
        history = run.rows("history")
        series = [
            part(rows, side, number)
            for number, side in enumerate(("train", "test", "val"))
            if (rows := [row for row in history if row["part"] == side and row.get(figure.value)])
        ]
        y_title = _MEASURES.get(figure.value, figure.value)
        panels += [Panel(name, series, "epoch", y_title, (0, 102) if share else None)] if series else []
    return panels, "The test curve chooses nothing. With folds, the mean over them."


def _roc(results: Results, figure: Figure) -> Drawn:
    found = [(name, run, curves) for name, run in results.named(figure.where) if (curves := roc_curves(run))]
    lines = [
        (name + ", tested classes only" * (not run.confusion.sum(1).all()), *mean_curve(curves))
        for name, run, curves in found
    ]
    if len(found) == 1 and len(found[0][2]) <= _MOST_CLASS_CURVES:
        lines = [(curve.name, curve, curve.auc) for curve in found[0][2]]
        caption = "Each class against the rest." if len(lines) > 1 else ""
    else:
        many = any(len(run.classes) > 2 for _, run, _ in found)
        caption = "With more than two classes, the mean of each class's curve against the rest." * many
    if positive := sorted({curves[0].name for _, run, curves in found if len(run.classes) == 2}):
        caption += f" Positive: {', '.join(positive)} {samples(found[0][1])}."
    series = [
        Series(f"{name} (AUC {text('auc', auc)})", *curve.thinned(), number)
        for number, (name, curve, auc) in enumerate(lines)
    ]
    panel = Panel("", series, "false positive rate", "true positive rate", (0, 1.02), diagonal=True)
    return [panel] if series else [], caption.strip()


def _pooled(results: Results, figure: Figure, across: str = "") -> tuple[list[list[Result]], list[str]]:
    """The figure's cells, grouped where they repeat one training, and the axes along which they do."""
    cells = [cell for cell, _ in results.finished if cell.matches(figure.where)]
    pooled = [axis for axis in results.repeats if axis != across and len(results.grouped([axis], cells)) > 1]
    return list(results.grouped([axis for axis in results.axes if axis not in pooled], cells).values()), pooled


def _mean(results: Results, cells: Sequence[Result], metric: str) -> float:
    return scaled(metric, found[0]) if (found := over_repeats(results, cells, metric)) else np.nan


def _grid(results: Results, figure: Figure) -> Drawn:
    """One metric along one axis of a grid, with a line for each combination of the others."""
    if not results.axes:
        return [], ""
    last = ([axis for axis in results.axes if axis not in REPEATS] or results.axes)[-1]
    across = results.experiment.columns if results.experiment.columns in results.axes else last
    metric, lines = (figure.metrics or ["accuracy"])[0], defaultdict[str, dict[str, float]](dict)
    groups, pooled = _pooled(results, figure, across)
    for cells in groups:
        lines[results.name(cells[0], without=[across, *pooled])][cells[0].axes[across]] = _mean(results, cells, metric)
    series = [Series(name, list(line), list(line.values()), n) for n, (name, line) in enumerate(lines.items())]
    caption = f"The mean over the {REPEATS[pooled[0]]}." if pooled else ""
    return [Panel("", series, across, heading(metric) + " (%)" * is_fraction(metric))] if series else [], caption


def _bars(results: Results, figure: Figure) -> Drawn:
    def row(cells: list[Result], number: int, metric: str) -> Series:
        mean, spread = over_repeats(results, cells, metric) or (None, None)
        label = text(metric, mean) + f" ± {text(metric, spread)}" * (spread is not None)
        length = scaled(metric, mean or 0.0)
        return Series("", [results.name(cells[0], without=pooled)], [length], number, "row", [label])

    groups, pooled = _pooled(results, figure)
    return [
        Panel(heading(metric), [row(cells, number, metric) for number, cells in enumerate(groups)])
        for metric in (figure.metrics if groups else [])
    ], f"Mean ± standard deviation over the {REPEATS[pooled[0]]}." if pooled else ""


def _of_one_repeat(results: Results, figure: Figure) -> Figure:
    """A table's file lays out a panel for each method, so of several seeds it gets the first."""
    if not (results.experiment.grid or results.experiment.paper) or figure.kind in {"grid", "bars"}:
        return figure
    first = [cell.axes for cell, _ in results.finished[:1]]
    return replace(figure, where={axis: [axes[axis]] for axes in first for axis in results.repeats} | figure.where)


_KINDS: dict[str, Callable[[Results, Figure], Drawn]] = {
    "confusion": _confusion,
    "tsne": _tsne,
    "curves": _curves,
    "roc": _roc,
    "grid": _grid,
    "bars": _bars,
}


def plots_of(results: Results, figures: Sequence[Figure], configs: Configs | None = None) -> list[Plot]:
    """A figure is left out if no finished run has what it shows."""
    plots = []
    for figure in (_of_one_repeat(results, one) for one in figures):
        if figure.kind == "charts":
            plots += chart_plots(results, figure)
        elif figure.kind == "frames":
            plots += frame_plots(results, figure, configs or Configs(None))
        elif (drawn := _KINDS[figure.kind](results, figure))[0]:
            plots.append(Plot(figure.title, figure.kind, *drawn))
    return plots
