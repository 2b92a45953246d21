import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from bustle.evaluation.metrics import per_class, summarise
from bustle.evaluation.predictions import Predictions
from bustle.evaluation.statistics import accuracy_interval, holm, paired_p_value


@pytest.mark.filterwarnings("ignore:y_pred contains")
@given(st.integers(0, 10**6), st.integers(2, 6))
def test_metrics_equal_scikit_learns(seed, classes):
    rng = np.random.default_rng(seed)
    labels = np.r_[0, 1, rng.integers(classes, size=18)]
    scores, seen = rng.random((20, classes)), np.arange(20) < 5
    predictions = Predictions([""] * 20, np.arange(20) % 2, np.arange(20), labels, scores)
    names, predicted, present = list("abcdef"[:classes]), scores.argmax(1), np.unique(labels)
    ours = summarise(predictions, names, seen)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        labels, predicted, labels=present, zero_division=0
    )
    assert [per_class(predictions, names)[label]["f1"] for label in present] == pytest.approx(f1, abs=1e-6)
    expected = {
        "accuracy": metrics.accuracy_score(labels, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, predicted),
        "precision": precision.mean(),
        "recall": recall.mean(),
        "unseen_accuracy": metrics.accuracy_score(labels[5:], predicted[5:]),
        "seen_scene_share": 0.25,
    }
    if classes == 2:
        expected["auc"] = metrics.roc_auc_score(labels, scores[:, 1] - scores[:, 0])
    assert {name: ours[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_the_interval_resamples_scenes_not_clips():
    correct = np.arange(100) < 70
    by_clip = accuracy_interval(correct, np.arange(100))
    assert by_clip == pytest.approx(stats.binomtest(70, 100).proportion_ci(method="wilson"), abs=0.015)
    # Twenty copies of each clip are no more evidence.
    assert accuracy_interval(correct.repeat(20), np.arange(100).repeat(20)) == pytest.approx(by_clip)


def test_a_perfect_score_still_has_an_interval():
    assert accuracy_interval(np.ones(50, bool), np.arange(50) // 5) == pytest.approx((0.025 ** (1 / 10), 1))


@pytest.mark.parametrize(("wins", "losses"), [(9, 1), (12, 8), (3, 0), (2, 14)])
def test_with_one_clip_a_scene_the_paired_test_is_mcnemars(wins, losses):
    differences = np.array([1] * wins + [-1] * losses + [0] * 10)
    exact = stats.binomtest(wins, wins + losses).pvalue
    scenes = np.arange(len(differences))
    assert paired_p_value(differences, scenes) == pytest.approx(exact, rel=0.1, abs=0.005)
    assert paired_p_value(differences.repeat(30), scenes.repeat(30)) == paired_p_value(differences, scenes)


def test_holm_on_a_case_worked_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
