import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import top_k_accuracy_score

from bustle.evaluation.metrics import summarise
from bustle.evaluation.predictions import Predictions


def metrics_for(labels, scores):
    count, names = len(labels), [str(index) for index in range(scores.shape[1])]
    predictions = Predictions([""] * count, np.zeros(count), np.arange(count) // 2, labels, scores)
    return summarise(predictions, names, np.zeros(count, bool))


@given(st.integers(6, 20), st.integers(0, 99))
def test_top5_accuracy_is_scikit_learns(classes, seed):
    rng = np.random.default_rng(seed)
    labels, scores = rng.integers(classes, size=30), rng.random((30, classes))
    found = metrics_for(labels, scores)
    assert found["top5_accuracy"] == pytest.approx(top_k_accuracy_score(labels, scores, k=5, labels=range(classes)))
    assert found["top5_accuracy_low"] <= found["top5_accuracy"] <= found["top5_accuracy_high"]


def test_equal_scores_earn_only_chance():
    assert metrics_for(np.arange(10), np.full((10, 10), 0.1))["top5_accuracy"] == 0.5


def test_five_classes_have_none():
    assert "top5_accuracy" not in metrics_for(np.arange(5), np.eye(5))
