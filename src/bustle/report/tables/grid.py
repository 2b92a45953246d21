"""The tables of a grid."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bustle.report.results import REPEATS, Result, Results
from bustle.report.tables.cautions import table_cautions
from bustle.report.tables.claims import Verdict, claims_table, judge
from bustle.report.tables.measures import (
    INTERVALS,
    NOT_APPLICABLE,
    UNKNOWN,
    figure,
    heading,
    leading_columns,
    units,
    value_of,
    with_interval,
)
from bustle.report.tables.text import TextTable


def _values(cells: Sequence[Result], metric: str) -> list[float]:
    return [value for cell in cells if cell.run and (value := value_of(cell.run, metric)) is not None]


def over_repeats(results: Results, cells: Sequence[Result], metric: str) -> tuple[float, float | None] | None:
    """The mean and the standard deviation of a metric, over cells that repeat one training."""
    groups = results.grouped([axis for axis in results.repeats if len(results.grouped([axis], cells)) > 1][:1], cells)
    means = [np.mean(values) for alike in groups.values() if (values := _values(alike, metric))]
    return (float(np.mean(means)), float(np.std(means, ddof=1)) if len(means) > 1 else None) if means else None


def _measured(results: Results, cells: Sequence[Result], metric: str) -> str:
    """The text for a metric of cells that repeat one training."""
    runs, values = [cell.run for cell in cells if cell.run], _values(cells, metric)
    if not (pooled := over_repeats(results, cells, metric)):
        return NOT_APPLICABLE if runs or not cells else cells[0].status
    if len(cells) > 1 and (metric != "chance" or len(set(values)) > 1):
        counted = REPEATS[results.repeats[0]] if len(results.repeats) == 1 else "runs"
        short = f" ({len(values)} of {len(cells)} {counted})" if len(values) < len(cells) else ""
        return f"{figure(metric, pooled[0])} ± {figure(metric, pooled[1])}{short}"
    return with_interval(next(run for run in runs if value_of(run, metric) is not None), metric)


def repeats_caption(results: Results, axes: Sequence[str]) -> str:
    first, *others = (f"{len(results.values(axis))} {REPEATS[axis]}" for axis in axes)
    return f"Mean ± standard deviation over {first}{''.join(f', each the mean over {more}' for more in others)}."


def published_text(results: Results, cells: Sequence[Result], across: list[str], metric: str) -> str:
    texts = []
    for alike in results.grouped(across, cells).values():
        value = results.published(alike[0], metric)
        text = UNKNOWN if value is None else figure(metric, value)
        if value is not None and (ours := _values([cell for cell in alike if cell.as_published], metric)):
            text += f" (ours {figure(metric, float(np.mean(ours)) - value, '+')})"
        texts.append(text)
    return UNKNOWN if set(texts) == {UNKNOWN} else " / ".join(texts)


def main_table(results: Results) -> TextTable | None:
    experiment, runs = results.experiment, [run for _, run in results.finished]
    if not experiment.metrics:
        return None
    if not experiment.quotes and experiment.metrics[0] == "accuracy":  # Only a paper's table has to start with it.
        experiment = replace(experiment, metrics=list(dict.fromkeys([*leading_columns(*runs), *experiment.metrics])))
        if not any("top5_accuracy" in run.metrics for run in runs):  # It takes more than five classes.
            experiment = replace(experiment, metrics=[name for name in experiment.metrics if name != "top5_accuracy"])
    across = [experiment.columns] if experiment.columns in results.axes else []
    protocols = ["protocol"] if "protocol" in results.axes else []
    down = [axis for axis in results.axes if axis not in {*across, *protocols, *REPEATS}]
    columns = list(results.grouped([*across, *protocols]))

    # With published values beside each, several metrics are too wide for one row. Each then gets its own.
    stacked = experiment.quotes and len(experiment.metrics) > 1
    names = [experiment.labels.get(axis, heading(axis)) for axis in down] + (["metric"] if stacked else [])
    header = list(names)
    for metric in experiment.metrics[:1] if stacked else experiment.metrics:
        own = [] if stacked or (across and len(experiment.metrics) == 1) else [heading(metric)]
        for column in columns:
            header.append(", ".join([*own, *map(results.label, [*across, *protocols], column)]) or "ours")
        header += [", ".join([*own, "published"])] if experiment.quotes else []

    rows = []
    for values, cells in results.grouped(down).items():
        by_column = results.grouped([*across, *protocols], cells)
        for metrics in [[metric] for metric in experiment.metrics] if stacked else [experiment.metrics]:
            row = [experiment.labels.get(value, value) for value in values] + ([heading(metrics[0])] if stacked else [])
            for metric in metrics:
                row += [_measured(results, by_column.get(column, []), metric) for column in columns]
                row += [published_text(results, cells, across, metric)] if experiment.quotes else []
            rows.append(row)
    for name, value in experiment.cited.items():
        first = experiment.metrics[0]
        row = [name, *[""] * (len(down) - 1), *([heading(first)] if stacked else [])]
        rows.append([*row, *["cited, not run"] * len(columns), figure(first, value)])

    caption = f"{units(experiment.metrics)}.".lstrip(".")
    if pooled := [axis for axis in results.repeats if axis not in across]:
        caption += f" {repeats_caption(results, pooled)}"
    elif any(f"{metric}_low" in run.metrics for run in runs for metric in experiment.metrics):
        caption += f" {INTERVALS}"
    caption += f" {table_cautions(runs, experiment.metrics)}"
    return TextTable(results.titled(experiment.title), header, rows, len(names), caption.strip())


def splits_table(results: Results) -> TextTable | None:
    """The figure on each of a dataset's official splits, beside their mean."""
    if (axis := "data.split") not in results.repeats or not (metrics := results.experiment.metrics):
        return None
    splits, rows = results.values(axis), []
    for cells in results.grouped([other for other in results.axes if other not in REPEATS]).values():
        each = results.grouped([axis], cells)
        columns = [*(each.get((split,), []) for split in splits), cells]
        name = results.name(cells[0], without=REPEATS) or cells[0].dataset
        rows.append([name, *(_measured(results, column, metrics[0]) for column in columns)])
    caption = f"{units(metrics[:1])}. {repeats_caption(results, results.repeats)}".lstrip(". ")
    caption += f" {INTERVALS}" * (results.repeats == [axis])
    header = ["run", *(f"split {split}" for split in splits), "mean"]
    return TextTable(results.titled(f"Each split's {heading(metrics[0])}"), header, rows, caption=caption)


def leakage_table(results: Results) -> TextTable | None:
    rows = [
        [
            results.name(cell),
            *(figure(name, run.metrics.get(name)) for name in ("accuracy", "seen_scene_share", "unseen_accuracy")),
            str(run.metrics["n_unseen"]),
        ]
        for cell, run in results.finished
        if "n_unseen" in run.metrics and (run.metrics["protocol"] == "paper" or run.metrics["seen_scene_share"])
    ]
    header = ["run", "accuracy", "tested with its scene in training", "accuracy on the others", "others"]
    return TextTable(results.titled("Leakage"), header, rows, caption="Percentages, and a count.") if rows else None


def sizes_table(results: Results) -> TextTable | None:
    rows = {}
    for cell, run in results.finished:
        if "input" in run.record and "cost" in run.record:
            network = run.record["cost"]
            name = results.name(cell, without=("loss", "protocol", *REPEATS))
            shape = "×".join(map(str, run.record["input"]))
            rows[name] = [name, shape, f"{network['parameters']:,}", f"{network['gflops']:.3g}", UNKNOWN]
    if not rows or not results.experiment.model_sizes:
        return None
    header = ["network", "input (C×T×H×W)", "parameters", "GFLOPs a clip", "published"]
    caption = "The networks as trained here. A multiplication and an addition count as two operations."
    return TextTable(results.experiment.model_sizes, header, list(rows.values()), caption=caption)


def counts_table(title: str, classes: Sequence[str], counts: np.ndarray) -> TextTable:
    rows = [[f"{i}. {name}", *map(str, row)] for i, (name, row) in enumerate(zip(classes, counts, strict=True), 1)]
    caption = f"Rows are true classes and columns predicted ones. Right: {np.trace(counts)} of {counts.sum()}."
    return TextTable(title, ["class", *map(str, range(1, len(classes) + 1))], rows, caption=caption)


def skipped_table(results: Results) -> TextTable | None:
    rows = {(row["path"], row["cause"]): None for _, run in results.finished for row in run.rows("skipped")}
    return TextTable("Clips left out", ["path", "cause"], list(rows), 2) if rows else None


def _confusion_tables(results: Results) -> list[TextTable]:
    published = results.experiment.published_confusion
    if not published:
        return []
    ours = [
        counts_table(results.titled(f"Ours: {results.name(cell)}"), run.classes, run.confusion)
        for cell, run in results.finished
    ]
    return [*ours, counts_table("Published", list(published), np.array(list(published.values())))]


def leading_tables(results: Results, verdicts: Sequence[Verdict] | None = None) -> list[TextTable]:
    """The paper's table, and the tests of its claims."""
    claims = claims_table(results, judge(results) if verdicts is None else verdicts)
    return list(filter(None, [main_table(results), splits_table(results), *_confusion_tables(results), claims]))
