"""The clock by itself, against the true times from which the faulty stamps were made."""

import itertools
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bustle.video._clock import timed

RATES = st.sampled_from([5, 12.5, 25, 30000 / 1001, 60])


def times_of(stamps, fps=25, **options):
    return np.array([time for time, _, _ in timed(((stamp, None) for stamp in stamps), 1 / fps, **options)])


@given(st.lists(st.floats(0.011, 0.5) | st.floats(1, 9), max_size=80), st.floats(0, 1e5))
def test_sound_stamps_stay_exactly_as_they_are_at_a_variable_rate(steps, first):
    stamps = first + np.cumsum([0, *steps])
    assert times_of(stamps).tolist() == (stamps - first).tolist()


@pytest.mark.parametrize(
    "steps",
    [
        [1 / 240] * 300,
        [1 / 120] * 20,
        [1 / 30] * 50 + [1 / 240] * 200 + [1 / 30] * 50,
        [1 / 30] * 50 + [0.002] + [1 / 30] * 50,
        [60] * 40,
        [0.04] * 50 + [40000] + [0.04] * 5 + [30] + [0.04] * 5,
    ],
    ids=["fast", "fast and short", "slow motion", "one close pair", "time-lapse", "pauses"],
)
def test_odd_but_true_stamps_stay_too(steps):
    stamps = np.cumsum([0, *steps])
    assert times_of(stamps, 1 / min(steps[0], 0.04)).tolist() == stamps.tolist()


@given(RATES, st.integers(2, 30), st.sampled_from([0, 0.001, 0.002]), st.sampled_from([None, 500]))
def test_regular_bursts_are_as_even_stamps(fps, size, apart, header):
    frames = np.arange(200)
    stamps = frames // size * size / fps + frames % size * apart
    found = list(timed(((stamp, None) for stamp in stamps), 1 / (header or fps)))
    assert [time for time, _, _ in found] == pytest.approx(frames / fps, abs=0.3 / fps)
    assert [duration for _, duration, _ in found] == pytest.approx([1 / fps] * 200, rel=0.02)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("by_arrival", [False, True])
def test_bursts_of_any_size_keep_a_steady_pace_and_a_pause(seed, by_arrival):
    rng = np.random.default_rng(seed)
    ends = np.cumsum(rng.integers(1, 8, 150))
    true = np.arange(ends[-1]) / 25 + 20 * (np.arange(ends[-1]) >= ends[80])
    arrived = np.concatenate([true[b - 1] + 0.001 * np.arange(b - a) for a, b in itertools.pairwise([0, *ends])])
    found = times_of(arrived, 500, by_arrival=by_arrival)
    assert found == pytest.approx(true, abs=0.4)
    steps = np.delete(np.diff(found), ends[80] - 1) * 25
    assert np.quantile(np.abs(steps - 1), 0.9) < 0.2


def test_frames_that_catch_up_after_a_stall_fill_it():
    true = np.arange(150) / 25
    stamps = np.concatenate([true[:50], true[89] + 0.0005 * np.arange(40), true[90:]])
    assert times_of(stamps) == pytest.approx(true, abs=0.01)


@given(
    RATES,
    st.lists(
        st.tuples(st.integers(1, 8), st.integers(1, 5), st.sampled_from([-1e6, -4e4, -90, -3, 3, 90, 4e4, 1e6])),
        max_size=4,
        unique_by=lambda run: run[0],
    ),
    st.sampled_from([0, -4e4, -100, 100, 4e4]),
    st.sampled_from([0, -4e4, -20, 20, 4e4]),
)
def test_strays_are_put_in_line_wherever_they_are(fps, runs, first, last):
    true = np.arange(100) / fps
    stamps = true + 1000
    for place, length, off in runs:
        stamps[10 * place : 10 * place + length] += off
    stamps[[0, -1]] += first, last
    assert times_of(stamps, fps) == pytest.approx(true, abs=1e-6)


def test_a_long_run_of_early_stamps_leaves_no_pause():
    true = np.arange(200) / 25
    assert times_of(true - 4e4 * ((true > 2) & (true < 5))) == pytest.approx(true)


@pytest.mark.parametrize("back", [0.2, 2, 3600])
def test_a_clock_that_is_set_back_loses_no_time(back):
    true = np.arange(100) / 25
    assert times_of(true - back * (true > 1)) == pytest.approx(true)


@pytest.mark.parametrize(("stamp", "header", "fps"), [(None, 10, 10), (7.0, 10, 10), (7.0, 1000, 25)])
def test_without_stamps_the_header_gives_the_pace_if_it_is_plausible(stamp, header, fps):
    found = list(timed([(stamp, None)] * 200, 1 / header))
    assert [time for time, _, _ in found] == pytest.approx(np.arange(200) / fps)
    assert [duration for _, duration, _ in found] == pytest.approx([1 / fps] * 200)


@pytest.mark.parametrize(("first", "start", "late"), [(5, 2, 3), (5, 4.97, 0), (500, 2, 3), (5, -4e4, 0)])
def test_time_starts_with_the_container(first, start, late):
    assert times_of([first, *(5 + np.arange(1, 30) / 25)], start=start)[-1] == pytest.approx(late + 29 / 25)


STAMPS = st.none() | st.floats(-1e6, 1e6) | st.floats(0, 0.05) | st.integers(0, 30).map(lambda frame: frame / 25)


@given(st.lists(st.tuples(STAMPS, st.sampled_from([1, 1, 1, 3, 70])), max_size=30), st.booleans())
def test_time_always_grows_whatever_the_stamps(runs, by_arrival):
    stamps = [stamp for stamp, count in runs for _ in range(count)]
    found = times_of(stamps, by_arrival=by_arrival)
    assert len(found) == len(stamps)
    assert np.isfinite(found).all()
    assert (np.diff(found) > 0).all()


@pytest.mark.parametrize("fps", [2, 7, 30])
def test_arrival_times_are_smoothed_also_after_a_backlog(fps):
    true = np.arange(300) / fps
    arrived = np.maximum(true + np.random.default_rng(0).uniform(0, 0.6 / fps, 300), true[12])
    found = times_of(arrived, 25, by_arrival=True)
    assert np.abs(np.diff(found) * fps - 1).max() < 0.2
    assert found == pytest.approx(true, abs=2 / fps)


def test_a_steady_stream_is_not_held_back():
    read = []
    stamps = (read.append(frame) or (frame / 25, frame) for frame in range(100))
    assert [read[-1] - frame for _, _, frame in timed(stamps, 0.04)][1:] == [0] * 99


def test_a_slow_camera_timed_by_arrival_is_not_held_back():
    read = []
    stamps = (read.append(frame) or (frame + 0.1 * (frame % 3), frame) for frame in range(100))
    assert [read[-1] - frame for _, _, frame in timed(stamps, 0.04, by_arrival=True)][30:] == [0] * 70


def test_a_live_frame_with_an_odd_stamp_waits_only_so_long(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def camera():
        for frame in range(100):
            now[0] = frame / 10
            yield frame / 10 + 500 * (frame >= 50), frame

    assert max(now[0] - frame / 10 for _, _, frame in timed(camera(), 0.1, patience=0.3)) < 0.65


@pytest.mark.parametrize("size", [2, 3, 5])
def test_live_bursts_are_spread_from_the_start_and_wait_for_two_more_at_most(monkeypatch, size):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def camera():
        for frame in range(100):
            now[0] = frame // size * size / 15 + frame % size * 0.002
            yield now[0], now[0]

    found = np.array([(time, now[0] - came) for time, _, came in timed(camera(), 0.002, patience=0.4)])
    assert found[:, 0] == pytest.approx(np.arange(100) / 15, abs=0.02)
    assert found[40:, 1].max() <= 2 * size / 15


def test_frames_that_were_held_come_before_the_error():
    def camera():
        yield from ((stamp, None) for stamp in (0, 0.04, 0.08, 0.12, 3, 3.04))
        raise ConnectionError

    found = []
    with pytest.raises(ConnectionError):
        found.extend(time for time, _, _ in timed(camera(), 0.04))
    assert found == [0, 0.04, 0.08, 0.12, 3, 3.04]
