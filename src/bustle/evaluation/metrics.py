"""The figures in `metrics.json` and `classes.csv`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torchmetrics.functional import classification

from bustle.evaluation.predictions import Predictions
from bustle.evaluation.statistics import accuracy_interval


def per_class(predictions: Predictions, classes: Sequence[str]) -> list[dict[str, Any]]:
    predicted, labels = torch.from_numpy(predictions.predicted), torch.from_numpy(predictions.labels)
    measures = {
        "precision": classification.multiclass_precision,
        "recall": classification.multiclass_recall,
        "f1": classification.multiclass_f1_score,
    }
    values = {name: measure(predicted, labels, len(classes), "none").tolist() for name, measure in measures.items()}
    counts = np.bincount(predictions.labels, minlength=len(classes)).tolist()
    return [
        {"class": name, "n_test": counts[i], **{measure: round(values[measure][i], 7) for measure in measures}}
        for i, name in enumerate(classes)
    ]


def ranking(scores: np.ndarray, positive: np.ndarray) -> dict[str, float]:
    """`scores` lie between 0 and 1."""
    both = torch.from_numpy(scores), torch.from_numpy(positive).long()
    return {"auc": float(classification.binary_auroc(*both)), "eer": float(classification.binary_eer(*both))}


def summarise(predictions: Predictions, classes: Sequence[str], scene_seen: np.ndarray) -> dict[str, Any]:
    """`scene_seen` says, for each test clip, whether its scene is in the training set of its fold."""
    correct = predictions.correct
    tested = [row for row in per_class(predictions, classes) if row["n_test"]]
    low, high = accuracy_interval(correct, predictions.scenes)
    metrics: dict[str, Any] = {"accuracy": float(correct.mean()), "accuracy_low": low, "accuracy_high": high}
    metrics |= {name: float(np.mean([row[name] for row in tested])) for name in ("precision", "recall", "f1")}
    metrics["balanced_accuracy"] = metrics["recall"]
    if len(classes) == len(tested) == 2:
        # The scores need not sum to one, so rank by how far the second class leads.
        metrics |= ranking((1 + predictions.scores[:, 1] - predictions.scores[:, 0]) / 2, predictions.labels)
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
