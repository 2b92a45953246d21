"""Which figure leads a run's results, chosen from its metrics so that a constant answer cannot win it."""

from collections.abc import Mapping, Sequence
from typing import Any

Metrics = Mapping[str, Any]
_UNBALANCED = 0.05  # By how much the commonest class's share must exceed an even one.
NAMES = {
    "auc": "AUC",
    "accuracy": "accuracy",
    "top5_accuracy": "top-5 accuracy",
    "balanced_accuracy": "balanced accuracy",
    "balanced_accuracy_tested": "balanced accuracy on tested classes",
}


def baselines(classes: Sequence[str], counts: Sequence[int]) -> dict[str, Any]:
    """What the test samples' count in each class implies: a constant answer's scores, and the classes left out."""
    return {
        "chance": 1 / sum(count > 0 for count in counts),
        "majority_share": max(counts) / sum(counts),
        "untested_classes": ", ".join(f"'{name}'" for name, n in zip(classes, counts, strict=True) if not n) or None,
    }


def is_unbalanced(metrics: Metrics) -> bool:
    return metrics.get("majority_share", 0) - metrics.get("chance", 0) > _UNBALANCED + 1e-9


def leading_metric(metrics: Metrics) -> str:
    """The name of the metric to show first. Its value is None if a class went untested."""
    if "false_alarm_share" in metrics:  # Only scores by frame have it.
        return "auc"
    return "balanced_accuracy" if is_unbalanced(metrics) or metrics.get("untested_classes") else "accuracy"


def chance_level(metrics: Metrics, name: str) -> float | None:
    """What the best constant answer scores in that metric."""
    return 0.5 if name == "auc" else metrics.get("majority_share" if name == "accuracy" else "chance")


def beats_chance(metrics: Metrics, name: str, end: str = "") -> bool:
    """Whether the metric, or with `end="_low"` all of its interval, is above chance. True where either is unknown."""
    value, level = metrics.get(name + end), chance_level(metrics, name)
    return value is None or level is None or value > level + 1e-6


def _stated(metrics: Metrics, name: str) -> str:
    form = ".3f" if name == "auc" else ".1%"
    low, high, level = metrics.get(f"{name}_low"), metrics.get(f"{name}_high"), chance_level(metrics, name)
    beside = [] if low is None else [f"{low:{form}} to {high:{form}}"]
    beside += [] if level is None or name in {"accuracy", "auc"} else [f"chance {level:{form}}"]
    beside += [] if beats_chance(metrics, name) else ["no better than always answering one class"]
    return f"{NAMES[name]} {metrics[name]:{form}}" + f" ({'; '.join(beside)})" * bool(beside)


def headline(metrics: Metrics) -> str:
    """A run's result in one line."""
    if metrics.get(name := leading_metric(metrics)) is not None:
        return _stated(metrics, name)
    missing = f"no {NAMES[name]} ({metrics.get('untested_classes') or 'a class'} not tested)"
    if (share := metrics.get("false_alarm_share")) is not None:
        return f"{missing}, alarms on {share:.1%} of normal frames"
    partial = "balanced_accuracy_tested"
    return missing if metrics.get(partial) is None else f"{missing}, {_stated(metrics, partial)}"
