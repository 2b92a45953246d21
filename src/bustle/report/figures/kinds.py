"""From an experiment's figures to plots. Each kind is described here, once."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from bustle.report.figures.charts import chart_plots
from bustle.report.figures.frames import frame_plots
from bustle.report.figures.plot import Matrix, Panel, Plot, Series
from bustle.report.figures.roc import mean_curve, roc_curves
from bustle.report.results import Results
from bustle.report.tables.measures import figure as text
from bustle.report.tables.measures import heading, is_fraction, samples, scaled
from bustle.runs.folder import Run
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


def _value(run: Run, metric: str) -> float:
    return np.nan if (value := run.figures.get(metric)) is None else scaled(metric, value)


def _grid(results: Results, figure: Figure) -> Drawn:
    """One metric along one axis of a grid, with a line for each combination of the others."""
    if not results.axes:
        return [], ""
    across = results.experiment.columns if results.experiment.columns in results.axes else results.axes[-1]
    metric, lines = (figure.metrics or ["accuracy"])[0], defaultdict[str, dict[str, float]](dict)
    for cell, run in results.finished:
        if cell.matches(figure.where):
            lines[results.name(cell, without=[across])][cell.axes[across]] = _value(run, metric)
    series = [Series(name, list(line), list(line.values()), n) for n, (name, line) in enumerate(lines.items())]
    return [Panel("", series, across, heading(metric) + " (%)" * is_fraction(metric))] if series else [], ""


def _bars(results: Results, figure: Figure) -> Drawn:
    def row(name: str, run: Run, number: int, metric: str) -> Series:
        length = float(np.nan_to_num(_value(run, metric)))
        return Series("", [name], [length], number, "row", [text(metric, run.figures.get(metric))])

    runs = results.named(figure.where)
    return [
        Panel(heading(metric), [row(name, run, number, metric) for number, (name, run) in enumerate(runs)])
        for metric in (figure.metrics if runs else [])
    ], ""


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
    for figure in figures:
        if figure.kind == "charts":
            plots += chart_plots(results, figure)
        elif figure.kind == "frames":
            plots += frame_plots(results, figure, configs or Configs(None))
        elif (drawn := _KINDS[figure.kind](results, figure))[0]:
            plots.append(Plot(figure.title, figure.kind, *drawn))
    return plots
