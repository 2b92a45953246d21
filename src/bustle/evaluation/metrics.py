"""The figures in `metrics.json` and `classes.csv`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torchmetrics.functional import classification

from bustle.evaluation.headline import baselines
from bustle.evaluation.predictions import Predictions
from bustle.evaluation.statistics import accuracy_interval, auc_interval


def per_class(predictions: Predictions, classes: Sequence[str]) -> list[dict[str, Any]]:
    """The rows of `classes.csv`. An untested class has no scores, and one that was tested alone only a recall."""
    predicted, labels = torch.from_numpy(predictions.predicted), torch.from_numpy(predictions.labels)
    measures = {
        "precision": classification.multiclass_precision,
        "recall": classification.multiclass_recall,
        "f1": classification.multiclass_f1_score,
    }
    values = {name: measure(predicted, labels, len(classes), "none").tolist() for name, measure in measures.items()}
    counts = np.bincount(predictions.labels, minlength=len(classes)).tolist()
    known = set(measures) if np.count_nonzero(counts) > 1 else {"recall"}
    return [
        {"class": name, "n_test": counts[i]}
        | {measure: round(values[measure][i], 7) if counts[i] and measure in known else None for measure in measures}
        for i, name in enumerate(classes)
    ]


def ranking(scores: np.ndarray, positive: np.ndarray) -> dict[str, float]:
    """The AUC and the equal error rate of scores between 0 and 1."""
    both = torch.from_numpy(scores), torch.from_numpy(positive).long()
    return {"auc": float(classification.binary_auroc(*both)), "eer": float(classification.binary_eer(*both))}


def _with_interval(name: str, value: float, interval: tuple[float, float]) -> dict[str, float]:
    return {name: value, f"{name}_low": interval[0], f"{name}_high": interval[1]}


def _over_classes(predictions: Predictions, rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The scores that weigh all classes alike. They are None if a class went untested, since they would hide it."""
    tested, labels, scenes = [row for row in rows if row["n_test"]], predictions.labels, predictions.scenes
    measures, whole = ("precision", "recall", "f1"), len(tested) == len(rows)
    metrics: dict[str, Any] = dict.fromkeys(["balanced_accuracy", *measures, *["auc", "eer"] * (len(rows) == 2)])
    if len(tested) < 2:
        return metrics
    means = {name: float(np.mean([row[name] for row in tested])) for name in measures}
    interval = accuracy_interval(predictions.correct, scenes, labels)
    metrics |= _with_interval("balanced_accuracy" if whole else "balanced_accuracy_tested", means["recall"], interval)
    metrics |= means if whole else {}
    if len(rows) == 2:
        # The scores need not sum to one, so rank by how far the second class leads.
        lead = (1 + predictions.scores[:, 1] - predictions.scores[:, 0]) / 2
        metrics |= ranking(lead, labels)
        metrics |= _with_interval("auc", metrics["auc"], auc_interval(lead, labels == 1, scenes))
    return metrics


def _top5(predictions: Predictions) -> dict[str, float]:
    """Of equal scores the earlier class ranks higher, as in the prediction."""
    ranked = np.argsort(-predictions.scores, axis=1, kind="stable")[:, :5]
    hits = (ranked == predictions.labels[:, None]).any(1)
    return _with_interval("top5_accuracy", float(hits.mean()), accuracy_interval(hits, predictions.scenes))


def summarise(predictions: Predictions, classes: Sequence[str], scene_seen: np.ndarray) -> dict[str, Any]:
    """A classifier's metrics. `scene_seen` says, for each test clip, whether its fold trained on its scene."""
    correct, rows = predictions.correct, per_class(predictions, classes)
    metrics = _over_classes(predictions, rows) | baselines(classes, [row["n_test"] for row in rows])
    metrics = (
        _with_interval("accuracy", float(correct.mean()), accuracy_interval(correct, predictions.scenes)) | metrics
    )
    metrics |= _top5(predictions) if len(classes) > 5 else {}
    if len(folds := np.unique(predictions.folds)) > 1:
        each = [correct[predictions.folds == fold].mean() for fold in folds]
        metrics |= {"fold_accuracy_mean": float(np.mean(each)), "fold_accuracy_sd": float(np.std(each, ddof=1))}
    return metrics | {
        "n_test": len(correct),
        "n_test_scenes": len(np.unique(predictions.scenes)),
        "seen_scene_share": float(scene_seen.mean()),
        "n_unseen": int((~scene_seen).sum()),
        "unseen_accuracy": None if scene_seen.all() else float(correct[~scene_seen].mean()),
    }
