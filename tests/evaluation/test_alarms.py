import numpy as np
import pytest
from footage import save
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats
from sklearn.metrics import roc_auc_score

from bustle.data.manifest import Incident, recording
from bustle.evaluation.alarm_curve import ScoredRecording, curve, threshold_for
from bustle.evaluation.events import AlarmRule, EventLog
from bustle.evaluation.scoring import LabelScore, sliding, with_context
from bustle.evaluation.statistics import auc_interval
from bustle.support.errors import BustleError


@given(st.lists(st.booleans(), max_size=40), st.integers(0, 3), st.integers(0, 3))
def test_events_are_runs_joined_across_the_cool_down(above, least, cool_down):
    log, events = EventLog(["fight"], AlarmRule(0.5, least, cool_down)), []
    for second, flag in enumerate(above):
        events += log.add(second, second + 1, [LabelScore(0, 0.9 if flag else 0.1)])[1]
    seconds = np.flatnonzero(above)
    chains = np.split(seconds, np.flatnonzero(np.diff(seconds) > cool_down + 1) + 1)
    expected = [(own[0], own[-1] + 1, own[max(least - 1, 0)] + 1) for own in chains if len(own) >= max(least, 1)]
    assert [(event.start, event.end, event.raised) for event in [*events, *log.close()]] == expected


@given(st.lists(st.integers(0, 99), min_size=1, max_size=30), st.integers(0, 6), st.integers(1, 5))
def test_chunks_with_context_filter_as_a_whole_signal_would(signal, reach, chunk):
    sums = [np.convolve(part, np.ones(2 * reach + 1), "valid") for part in with_context(signal, reach, chunk)]
    assert (
        np.concatenate(sums).tolist() == ndimage.convolve(signal, np.ones(2 * reach + 1, int), mode="mirror").tolist()
    )


def test_sliding_windows_are_whole_unless_asked():
    assert list(sliding(range(7), 4, 2)) == [[0, 1, 2, 3], [2, 3, 4, 5]]
    assert list(sliding(range(7), 4, 2, to_the_end=True))[-1] == [3, 4, 5, 6]
    assert [list(sliding(range(3), 4, 2, to_the_end=flag)) for flag in (False, True)] == [[], [[0, 1, 2]]]


@pytest.fixture(scope="module")
def hour(tmp_path_factory):
    """Two incidents, and ten false peaks of falling height."""
    path = save(tmp_path_factory.mktemp("hour") / "a.mp4", np.zeros((3620, 16, 16, 3), np.uint8), fps=1)
    sample = recording("a", path, [Incident(100, 110), Incident(200, 210)], split="val", end=3620)
    scores = np.full(3620, 0.1)
    scores[103:110], scores[200:205], scores[1000:2000:100] = 0.97, 0.55, np.linspace(0.85, 0.4, 10)
    return ScoredRecording(sample, np.arange(3620.0), np.arange(1, 3621.0), scores, np.ones(3620))


def test_the_curve_counts_incidents_false_alarms_and_delay(hour):
    points = {point.threshold: point for point in curve([hour], AlarmRule(), delay=0.5)}
    assert [(p.caught, p.false_alarms_per_hour, p.delay_seconds) for p in (points[0.9], points[0.5])] == [
        (1, 0, 4.5),
        (2, 7, 3),
    ]


@pytest.mark.parametrize("rate", [3, 5, 10])
def test_the_threshold_keeps_the_rate_with_95_percent_confidence(hour, rate):
    threshold = threshold_for(rate, curve([hour], AlarmRule(), 0))
    seen = int((hour.scores[1000:2000] > threshold).sum())
    assert stats.poisson.cdf(seen, rate) <= 0.05 < stats.poisson.cdf(seen + 2, rate)


def test_a_rate_that_the_footage_cannot_support_is_refused(hour):
    with pytest.raises(BustleError, match=r"takes 6 hours .* They support 3 an hour"):
        threshold_for(0.5, curve([hour], AlarmRule(), 0))


@pytest.mark.parametrize(("count", "margin"), [(12, 0.1), (100, 0.015)])
def test_the_interval_of_an_auc_holds_a_plain_bootstraps_and_nears_it_with_more_scenes(count, margin):
    rng = np.random.default_rng(0)
    scenes, positive = np.repeat(np.arange(count), 20), rng.random(20 * count) < 0.4
    scores = (positive * rng.uniform(0, 2, count)[scenes] + rng.normal(size=20 * count)).round(1)
    draws = (np.arange(20 * count).reshape(count, 20)[rng.integers(count, size=count)].ravel() for _ in range(400))
    low, high = np.quantile([roc_auc_score(positive[draw], scores[draw]) for draw in draws], [0.025, 0.975])
    lower, upper = auc_interval(scores, positive, scenes)
    assert low - margin < lower <= low < high <= upper < high + margin
