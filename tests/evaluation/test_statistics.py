import numpy as np
import pytest
from evaluation.interval_coverage import MEASURES, SCENES, SETTINGS, coverage, differences_of, scenes_of, widening
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from bustle.evaluation.metrics import per_class, summarise
from bustle.evaluation.predictions import Predictions
from bustle.evaluation.statistics import PairedTest, accuracy_interval, auc_interval, holm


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
    if len(present) < classes:
        expected["balanced_accuracy_tested"] = expected["balanced_accuracy"]
        expected |= dict.fromkeys(["balanced_accuracy", "precision", "recall", "f1"])
    if classes == 2:
        expected["auc"] = metrics.roc_auc_score(labels, scores[:, 1] - scores[:, 0])
    assert {name: ours[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_the_interval_resamples_scenes_not_clips():
    correct = np.arange(100) < 70
    by_clip = accuracy_interval(correct, np.arange(100))
    assert by_clip == pytest.approx(stats.binomtest(70, 100).proportion_ci(method="wilson"), abs=0.015)
    # Twenty copies of each clip are no more evidence.
    assert accuracy_interval(correct.repeat(20), np.arange(100).repeat(20)) == pytest.approx(by_clip)


@given(st.integers(1, 200), st.floats(0, 1))
def test_with_one_clip_a_scene_the_interval_is_clopper_and_pearsons(count, share):
    hits = round(share * count)
    exact = stats.binomtest(hits, count).proportion_ci()
    assert accuracy_interval(np.arange(count) < hits, np.arange(count)) == pytest.approx(exact, abs=1e-6)


@pytest.mark.parametrize("measure", MEASURES)
def test_intervals_cover_the_truth_from_four_scenes_up(measure):
    shares = np.array([coverage(MEASURES[measure], count, 6) for count in SCENES])
    # These few trials cannot judge one setting, so they are pooled: by the number of scenes, and by the correlation.
    assert shares.mean(1).min() >= 0.95
    assert shares.reshape(-1, 4).mean(0).min() >= 0.95


@pytest.mark.parametrize("count", [4, 8, 12])
def test_the_paired_test_holds_its_level_where_one_method_fails_whole_scenes(count):
    rng, scenes = np.random.default_rng(0), np.arange(count).repeat(30)
    steady, fickle = rng.random((60, len(scenes))) < 0.85, (rng.random((60, count)) < 0.85)[:, scenes]
    assert np.mean([PairedTest(own, scenes).p_value() < 0.05 for own in fickle.astype(int) - steady]) <= 0.05


def test_the_paired_test_finds_a_real_gain():
    rng = np.random.default_rng(0)
    scenes = scenes_of(rng, 60, "equal")
    assert all(PairedTest(differences_of(rng, scenes, 0.9, 0.1, 0.2), scenes).p_value() < 0.05 for _ in range(10))


@pytest.mark.parametrize("hits", [0, 5, 7, 9, 10])
def test_fewer_scenes_never_look_surer(hits):
    widths = [np.ptp(accuracy_interval(np.arange(120) % 10 < hits, np.arange(120) * n // 120)) for n in (1, 2, 3, 4)]
    assert widths == sorted(widths, reverse=True)


def test_with_many_scenes_intervals_are_little_wider_than_the_bootstraps():
    usual = [setting for setting in SETTINGS if setting[0] != "one giant" and setting[1] < 0.99]
    assert max(widening(150, *setting, trials=4) for setting in usual) < 1.45


def test_with_many_clips_the_aucs_interval_is_hanley_and_mcneils():
    positive = np.arange(4000) < 2000
    scores = np.random.default_rng(0).normal(size=4000) + positive
    auc = metrics.roc_auc_score(positive, scores)
    error = np.sqrt((auc / (2 - auc) + 2 * auc**2 / (1 + auc) - 2 * auc**2) / 2000)
    for sign, centre in ((1, auc), (-1, 1 - auc)):
        interval = auc_interval(sign * scores, positive, np.arange(4000))
        assert interval == pytest.approx((centre - 1.96 * error, centre + 1.96 * error), abs=0.002)


def test_a_perfect_score_still_has_an_interval():
    assert accuracy_interval(np.ones(50, bool), np.arange(50) // 5) == pytest.approx((0.025 ** (1 / 10), 1))


@pytest.mark.parametrize(("wins", "losses"), [(9, 1), (12, 8), (3, 0), (2, 14)])
def test_with_one_clip_a_scene_the_paired_test_is_mcnemars(wins, losses):
    differences = np.array([1] * wins + [-1] * losses + [0] * 10)
    exact = stats.binomtest(wins, wins + losses).pvalue
    scenes = np.arange(len(differences))
    assert PairedTest(differences, scenes).p_value() == pytest.approx(exact, rel=0.1, abs=0.005)
    assert PairedTest(differences.repeat(30), scenes.repeat(30)).p_value() == PairedTest(differences, scenes).p_value()


def test_holm_on_a_case_worked_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
