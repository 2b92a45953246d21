"""How each metric is named and written."""

from collections.abc import Sequence
from typing import Any

from bustle.evaluation.headline import NAMES, baselines, leading_metric
from bustle.runs.folder import Run

UNKNOWN, NOT_APPLICABLE = "unknown", "–"
INTERVALS = "In brackets, the 95% interval, which allows for the choice of test scenes."
# name: (heading, factor, decimals). Losses aside, all other metrics are fractions.
_PLAIN = {
    "parameters": ("parameters (M)", 1e-6, 1),
    "gflops": ("GFLOPs", 1, 2),
    "dataset_mb": ("dataset (MB)", 1, 1),
    "milliseconds": ("ms a sample", 1, 1),
    "frames_per_second": ("frames a second", 1, 1),
    "false_alarms_per_hour": ("false alarms an hour", 1, 1),
    "delay_seconds": ("delay (s)", 1, 1),
}
_CAPITALS = {"f1": "F1", "auc": "AUC", "eer": "EER"}
_HEADLINE = (
    *("balanced_accuracy_tested", "accuracy", "top5_accuracy", "balanced_accuracy", "precision", "recall", "f1"),
    *("auc", "eer", "pixel_auc", "pixel_eer"),
    *("false_alarm_share", "incidents_caught", "false_alarms_per_hour", "delay_seconds", "frames_per_second"),
)


def figures_of(run: Run) -> dict[str, Any]:
    """A run's stored figures, with the chance levels that older runs did not store."""
    if "chance" in run.metrics or not (rows := run.rows("classes")):
        return run.figures
    return baselines([row["class"] for row in rows], [int(row["n_test"]) for row in rows]) | run.figures


def is_fraction(metric: str) -> bool:
    return metric not in _PLAIN and not metric.endswith("loss")


def scaled(metric: str, value: float) -> float:
    return value * (100 if is_fraction(metric) else _PLAIN.get(metric, ("", 1))[1])


def figure(metric: str, value: float | None, sign: str = "") -> str:
    if value is None:
        return NOT_APPLICABLE
    decimals = _PLAIN[metric][2] if metric in _PLAIN else 1 if is_fraction(metric) else 2
    return f"{scaled(metric, value):{sign},.{decimals}f}"


def with_interval(run: Run, metric: str) -> str:
    text = figure(metric, value_of(run, metric))
    low, high = (run.figures.get(f"{metric}_{end}") for end in ("low", "high"))
    if low is None or high is None or text == NOT_APPLICABLE:
        return text
    return f"{text} ({scaled(metric, low):.0f}–{scaled(metric, high):.0f})"


def heading(name: str) -> str:
    if name in _PLAIN:
        return _PLAIN[name][0]
    if name in NAMES:
        return NAMES[name]
    first, *rest = words = [_CAPITALS.get(word, word) for word in name.split("_")]
    return f"{first} ({' '.join(rest)})" if rest and first in {"precision", "recall", "F1"} else " ".join(words)


def units(metrics: Sequence[str]) -> str:
    fractions = [is_fraction(metric) for metric in metrics]
    return "Percentages" if all(fractions) else "Accuracies and other shares are percentages" * any(fractions)


def leading_columns(*runs: Run) -> list[str]:
    """What a table of these runs starts with: a metric that no constant answer can win, and its chance level."""
    figures = [figures_of(run) for run in runs]
    if (leads := set(map(leading_metric, figures))) in ({"accuracy"}, {"auc"}):
        return [*leads]
    partial = ["balanced_accuracy_tested"] * any("balanced_accuracy_tested" in own for own in figures)
    # With one class tested there is no such score, and so no chance level for it.
    return ["balanced_accuracy", *partial, *["chance"] * any(own.get("chance", 1) < 1 for own in figures)] * bool(runs)


def headline_metrics(*runs: Run) -> list[str]:
    """The main metrics that any of the runs has, the leading one first."""
    names = dict.fromkeys([*leading_columns(*runs)[:1], *_HEADLINE])
    return [name for name in names if any(run.metrics.get(name) is not None for run in runs)]


def summary_columns(*runs: Run) -> list[str]:
    """The same for a table, where a leading metric that is missing shows as a dash."""
    return list(dict.fromkeys([*leading_columns(*runs), *headline_metrics(*runs)]))


def value_of(run: Run, metric: str) -> float | None:
    if metric == "chance":
        return level if (level := figures_of(run).get(metric, 1)) < 1 else None
    return run.figures.get(metric)


def samples(run: Run) -> str:
    return run.record.get("samples") or ("crops" if run.record.get("crops") else "clips")
