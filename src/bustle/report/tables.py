"""The tables of a report."""

from collections.abc import Sequence

import numpy as np

from bustle.report.claims import Verdict
from bustle.report.results import Result, Results
from bustle.report.text_table import TextTable
from bustle.runs.folder import Run

UNKNOWN, NOT_APPLICABLE = "unknown", "–"
_COSTS = {
    "parameters": ("parameters (M)", 1e-6),
    "gflops": ("GFLOPs", 1),
    "dataset_mb": ("dataset (MB)", 1),
    "milliseconds": ("ms a sample", 1),
}


def figure(metric: str, value: float | None, sign: str = "") -> str:
    if value is None:
        return NOT_APPLICABLE
    if metric in _COSTS:
        return f"{value * _COSTS[metric][1]:{sign},.{1 if metric != 'gflops' else 2}f}"
    return f"{value:{sign}.2f}" if metric.endswith("loss") else f"{100 * value:{sign}.1f}"


def heading(name: str) -> str:
    if name in _COSTS:
        return _COSTS[name][0]
    return {"f1": "F1", "auc": "AUC", "eer": "EER"}.get(name, name.replace("_", " "))


def samples(run: Run) -> str:
    return "crops" if run.record["crops"] else "clips"


def _values(cells: Sequence[Result], metric: str) -> list[float]:
    return [value for cell in cells if cell.run and (value := cell.run.figures.get(metric)) is not None]


def _measured(cells: Sequence[Result], metric: str) -> str:
    """`cells` differ only in their seed."""
    runs, values = [cell.run for cell in cells if cell.run], _values(cells, metric)
    if not values:
        return NOT_APPLICABLE if runs or not cells else cells[0].status
    if len(cells) > 1:
        spread = figure(metric, float(np.std(values, ddof=1)) if len(values) > 1 else None)
        short = f" ({len(values)} of {len(cells)} seeds)" if len(values) < len(cells) else ""
        return f"{figure(metric, float(np.mean(values)))} ± {spread}{short}"
    if metric != "accuracy":
        return figure(metric, values[0])
    low, high = (100 * runs[0].metrics[f"accuracy_{end}"] for end in ("low", "high"))
    return f"{figure(metric, values[0])} ({low:.0f}–{high:.0f})"


def _published(results: Results, cells: Sequence[Result], across: list[str], metric: str) -> str:
    texts = []
    for alike in results.grouped(across, cells).values():
        value = results.published(alike[0], metric)
        text = UNKNOWN if value is None else figure(metric, value)
        if value is not None and (ours := _values([cell for cell in alike if cell.as_published], metric)):
            text += f" (ours {figure(metric, float(np.mean(ours)) - value, '+')})"
        texts.append(text)
    return UNKNOWN if set(texts) == {UNKNOWN} else " / ".join(texts)


def main_table(results: Results) -> TextTable:
    experiment = results.experiment
    across = [experiment.columns] if experiment.columns in results.axes else []
    protocols = ["protocol"] if "protocol" in results.axes else []
    down = [axis for axis in results.axes if axis not in {*across, *protocols, "seed"}]
    columns = list(results.grouped([*across, *protocols]))

    # With published values beside each, several metrics are too wide for one row. Each then gets its own.
    stacked = bool(experiment.paper) and len(experiment.metrics) > 1
    names = [experiment.labels.get(axis, heading(axis)) for axis in down] + (["metric"] if stacked else [])
    header = list(names)
    for metric in experiment.metrics[:1] if stacked else experiment.metrics:
        own = [] if stacked or (across and len(experiment.metrics) == 1) else [heading(metric)]
        for column in columns:
            header.append(", ".join([*own, *map(results.label, [*across, *protocols], column)]) or "ours")
        header += [", ".join([*own, "published"])] if experiment.paper else []

    rows = []
    for values, cells in results.grouped(down).items():
        by_column = results.grouped([*across, *protocols], cells)
        for metrics in [[metric] for metric in experiment.metrics] if stacked else [experiment.metrics]:
            row = [experiment.labels.get(value, value) for value in values] + ([heading(metrics[0])] if stacked else [])
            for metric in metrics:
                row += [_measured(by_column.get(column, []), metric) for column in columns]
                row += [_published(results, cells, across, metric)] if experiment.paper else []
            rows.append(row)
    for name, value in experiment.cited.items():
        rows.append([name, *[""] * (len(down) - 1), *["cited, not run"] * len(columns), figure("accuracy", value)])

    caption = (
        "Percentages."
        if not any(m.endswith("loss") or m in _COSTS for m in experiment.metrics)
        else "Accuracies are percentages."
    )
    if "seed" in results.axes:
        caption += " Mean ± standard deviation over seeds."
    else:
        caption += " In brackets, the 95% interval from resampling scenes."
    return TextTable(results.titled(experiment.title), header, rows, len(names), caption)


def leakage_table(results: Results) -> TextTable | None:
    rows = [
        [
            results.name(cell),
            *(figure(name, run.metrics[name]) for name in ("accuracy", "seen_scene_share", "unseen_accuracy")),
            str(run.metrics["n_unseen"]),
        ]
        for cell, run in results.finished
        if run.metrics["protocol"] == "paper" or run.metrics["seen_scene_share"]
    ]
    header = ["cell", "accuracy", "tested with its scene in training", "accuracy on the others", "others"]
    return TextTable(results.titled("Leakage"), header, rows, caption="Percentages, and a count.") if rows else None


def claims_table(results: Results, verdicts: Sequence[Verdict]) -> TextTable | None:
    rows = [
        [
            ": ".join(filter(None, [v.setting, v.claim])),
            v.verdict,
            f"{100 * v.gain:+.1f} ({100 * v.low:+.1f} to {100 * v.high:+.1f})",
            f"{v.p:.3f}",
            str(v.pairs),
        ]
        for v in verdicts
    ]
    caption = (
        "A paired test by scene, with Holm's correction, at the 5% level. "
        "It allows for the choice of test scenes; for chance in training too, run several seeds."
    )
    header = ["claim", "verdict", "gain in points (95% interval)", "p", "pairs of cells"]
    return TextTable(results.titled("The paper's claims"), header, rows, 2, caption) if rows else None


def sizes_table(results: Results) -> TextTable | None:
    rows = {}
    for cell, run in results.finished:
        if "input" in run.record:
            network = run.record["cost"]
            name = results.name(cell, without=("loss", "seed", "protocol"))
            shape = "×".join(map(str, run.record["input"]))
            rows[name] = [name, shape, f"{network['parameters']:,}", f"{network['gflops']:.3g}", UNKNOWN]
    if not rows or not results.experiment.model_sizes:
        return None
    header = ["network", "input (C×T×H×W)", "parameters", "GFLOPs a clip", "published"]
    caption = "The networks as trained here. A multiplication and an addition count as two operations."
    return TextTable(results.experiment.model_sizes, header, list(rows.values()), caption=caption)


def summary_table(results: Results, run: Run) -> TextTable:
    metrics = run.metrics
    names = [
        name for name in ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "auc", "eer") if name in metrics
    ]
    caption = (
        f"Percentages, on {metrics['n_test']:,} test {samples(run)} from {metrics['n_test_scenes']:,} scenes "
        f"(protocol={metrics['protocol']}). In brackets, the 95% interval from resampling scenes."
    )
    if "fold_accuracy_sd" in metrics:
        mean, spread = (figure("accuracy", metrics[f"fold_accuracy_{name}"]) for name in ("mean", "sd"))
        caption += f" Accuracy over the folds: {mean} ± {spread}."
    row = [_measured(results.cells, name) for name in names]
    return TextTable(results.titled(f"Results on {run.record['dataset']}"), [*map(heading, names)], [row], 0, caption)


def classes_table(results: Results, run: Run) -> TextTable:
    measures = ("precision", "recall", "f1")
    rows = [
        [row["class"], row["n_test"], *(figure(m, float(row[m]) if int(row["n_test"]) else None) for m in measures)]
        for row in run.rows("classes")
    ]
    return TextTable(results.titled("By class"), ["class", f"test {samples(run)}", *map(heading, measures)], rows)


def counts_table(title: str, classes: Sequence[str], counts: np.ndarray) -> TextTable:
    rows = [[f"{i}. {name}", *map(str, row)] for i, (name, row) in enumerate(zip(classes, counts, strict=True), 1)]
    caption = f"Rows are true classes and columns predicted ones. Right: {np.trace(counts)} of {counts.sum()}."
    return TextTable(title, ["class", *map(str, range(1, len(classes) + 1))], rows, caption=caption)


def skipped_table(results: Results) -> TextTable | None:
    rows = {(row["path"], row["cause"]): None for _, run in results.finished for row in run.rows("skipped")}
    return TextTable("Clips left out", ["path", "cause"], list(rows), 2) if rows else None
