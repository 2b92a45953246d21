"""How each metric is named and written."""

from collections.abc import Sequence

from bustle.runs.folder import Run

UNKNOWN, NOT_APPLICABLE = "unknown", "–"
INTERVALS = "In brackets, the 95% interval from resampling scenes."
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
    *("accuracy", "balanced_accuracy", "precision", "recall", "f1", "auc", "eer", "pixel_auc", "pixel_eer"),
    *("false_alarm_share", "incidents_caught", "false_alarms_per_hour", "delay_seconds", "frames_per_second"),
)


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
    text, low, high = (
        figure(metric, run.figures.get(metric)),
        *(run.figures.get(f"{metric}_{e}") for e in ("low", "high")),
    )
    if low is None or high is None or text == NOT_APPLICABLE:
        return text
    return f"{text} ({scaled(metric, low):.0f}–{scaled(metric, high):.0f})"


def heading(name: str) -> str:
    if name in _PLAIN:
        return _PLAIN[name][0]
    first, *rest = words = [_CAPITALS.get(word, word) for word in name.split("_")]
    return f"{first} ({' '.join(rest)})" if rest and first in {"precision", "recall", "F1"} else " ".join(words)


def units(metrics: Sequence[str]) -> str:
    fractions = [is_fraction(metric) for metric in metrics]
    return "Percentages" if all(fractions) else "Accuracies and other shares are percentages" * any(fractions)


def headline_metrics(*runs: Run) -> list[str]:
    return [name for name in _HEADLINE if any(run.metrics.get(name) is not None for run in runs)]


def samples(run: Run) -> str:
    return run.record.get("samples") or ("crops" if run.record.get("crops") else "clips")
