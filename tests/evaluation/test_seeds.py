import numpy as np
import pytest
from evaluation.verdict_rates import by_scenes_alone, decided, simulated
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import recall_score

from bustle.evaluation.statistics import PairedTest


def test_where_scenes_abound_the_test_is_students_over_the_seeds():
    gains, clips = np.array([0.1, 0.3, 0.2, 0.45]), 10_000
    differences = np.random.default_rng(0).permuted(np.arange(clips) < gains[:, None] * clips, axis=1).astype(int)
    test = PairedTest(differences.ravel(), np.tile(np.arange(clips) % 200, 4), np.arange(4).repeat(clips))
    student = stats.ttest_1samp(gains, 0)
    assert test.gain == pytest.approx(gains.mean())
    assert test.p_value() == pytest.approx(student.pvalue, rel=0.02)
    assert test.interval() == pytest.approx(student.confidence_interval(), abs=0.002)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(2, 5), st.floats(0, 0.3))
def test_it_is_never_surer_than_students_test(seed, seeds, gain):
    test = simulated(np.random.default_rng(seed), seeds, 20, 0.05, 0.05, gain)
    gains = test.differences.reshape(seeds, -1).mean(1)
    assume(np.ptp(gains))
    assert test.p_value() >= stats.ttest_1samp(gains, 0).pvalue - 1e-6


def test_seeds_that_agree_are_no_more_scenes():
    differences, scenes = np.array([1] * 9 + [-1] * 2 + [0] * 10), np.arange(21)
    once = PairedTest(differences, scenes)
    thrice = PairedTest(np.tile(differences, 3), np.tile(scenes, 3), np.arange(3).repeat(21))
    assert (thrice.p_value(), *thrice.interval()) == pytest.approx((once.p_value(), *once.interval()))


def test_splits_of_unequal_size_weigh_the_same():
    differences = np.array([1] * 5 + [0] * 5 + [0] * 90)
    assert PairedTest(differences, np.arange(100), np.arange(100) < 10).gain == pytest.approx(0.25)


def test_a_gain_in_balanced_accuracy_is_scikit_learns():
    rng = np.random.default_rng(0)
    labels, first, second = rng.choice(3, (3, 200), p=[0.7, 0.2, 0.1])
    test = PairedTest((first == labels).astype(int) - (second == labels), np.arange(200) // 4, classes=labels)
    ahead, behind = (recall_score(labels, own, average="macro") for own in (first, second))
    assert test.gain == pytest.approx(ahead - behind)


def test_lucky_seeds_give_few_false_verdicts_and_real_gains_are_found():
    assert decided(100, 3, 30, 0.08, 0) <= 0.05
    assert decided(20, 3, 30, 0.08, 0, view=by_scenes_alone) > 0.2
    assert decided(20, 3, 50, 0.01, 0, gain=0.15) >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_the_interval_covers_the_gain_over_seeds_and_scenes(seeds):
    rng = np.random.default_rng(seeds)
    intervals = [simulated(rng, seeds, 50, 0.03, 0.1, 0.05).interval() for _ in range(500)]
    assert np.mean([low <= 0.05 <= high for low, high in intervals]) >= 0.95
