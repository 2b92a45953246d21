"""Slow footage is brought up to a model's rate, against footage that was filmed at that rate."""

from dataclasses import replace

import numpy as np
import pytest
from footage import save, sliding, texture
from hypothesis import given
from hypothesis import strategies as st

from bustle import video
from bustle.data.rates import fast_enough
from bustle.support.errors import BustleError, UnreadableVideo
from bustle.video.retiming import MadeFrame, filled_in


def stamped(times, stated_fps):
    (frame,) = video.from_array(np.zeros((1, 4, 4), np.uint8), stated_fps)
    return [replace(frame, index=index, time=float(time)) for index, time in enumerate(times)]


def walker(seconds):
    """A patch that crosses a still scene at 30 pixels a second."""
    scene, left = texture(0, 64, 96), 12 + round(30 * seconds)
    scene[20:44, left : left + 24] = 255 - texture(1, 24, 24)
    return scene


@pytest.mark.parametrize(("filmed", "wanted"), [(5, 10), (5, 15), (6, 10), (7.5, 30), (10, 15)])
def test_made_frames_are_those_that_a_faster_camera_films(filmed, wanted):
    slow = list(video.from_array(np.stack([walker(index / filmed) for index in range(6)]), filmed))
    made = [frame for frame in filled_in(slow, wanted) if isinstance(frame, MadeFrame)]

    def error(frames):
        return np.mean(
            [np.square(a.rgb() - walker(b.time).astype(float)).mean() for a, b in zip(frames, made, strict=True)]
        )

    assert error(made) < 0.5 * error([frame.nearest for frame in made])
    assert made[0].grey((32, 48)).shape == (32, 48) and made[0].rgb((8, 8), (0, 0, 0.5, 0.5)).shape == (8, 8, 3)


@given(st.floats(1, 60), st.floats(1.03, 12))
def test_slower_footage_gives_one_frame_for_each_tick(fps, ratio):
    frames = stamped(np.arange(9) * ratio / fps, fps / ratio)
    filled, clock = list(filled_in(frames, fps)), video.Resampler(fps)
    assert [frame.time for frame in filled] == pytest.approx(np.arange(len(filled)) / fps)
    assert -0.03 < (frames[-1].time - filled[-1].time) * fps < 1
    assert {clock.repeats(frame) for frame in filled} == {1}


@given(st.floats(1, 60), st.floats(1, 8), st.booleans())
def test_footage_at_or_above_the_rate_is_untouched_also_with_jitter_or_thinned_by_a_stream(fps, ratio, thinned):
    jitter = 0.01 if thinned else 0.2  # With more, thinning can leave fewer frames than the model's rate.
    times = (np.arange(60) + np.random.default_rng(0).uniform(-jitter, jitter, 60)) / (fps * ratio)
    clock = video.Resampler(fps if thinned else None)
    frames = [frame for frame in stamped(times, fps * ratio) if clock.repeats(frame)]
    assert list(map(id, filled_in(frames, fps))) == list(map(id, frames))


def test_a_camera_that_slows_down_is_followed_by_its_stamps_but_not_across_a_gap():
    times = np.concatenate([np.arange(30) / 30, 1 + np.arange(20) / 5, 60 + np.arange(3) / 5])
    filled = np.array([frame.time for frame in filled_in(stamped(times, 30), 15)])
    assert np.diff(filled[(filled > 2) & (filled < 59)]) == pytest.approx(1 / 15)
    assert not ((filled > 4.9) & (filled < 60)).any()


def test_a_rate_that_is_too_low_is_refused_whatever_the_header_says(tmp_path):
    for stated, count in ((2, 12), (25, 12), (25, 4)):
        passed = []
        with pytest.raises(BustleError, match="2 fps, and this model needs at least 4 fps"):
            passed.extend(fast_enough(stamped(np.arange(count) / 2, stated), 10, None))
        assert len(passed) == 1, "no motion was scored"
    assert len(list(fast_enough(stamped(np.arange(12) / 25, 1), 10, None))) == 12
    assert len(list(fast_enough(stamped(np.arange(12) / 2, 2), 2, None))) == 12, "it learned at that rate"
    with pytest.raises(UnreadableVideo, match=r"slow\.mp4: its frame rate is 2 fps"):
        list(fast_enough(video.decode(path := save(tmp_path / "slow.mp4", sliding(0), fps=2)), 10, path))
    idle = stamped(np.arange(12), 25)
    assert list(fast_enough(idle, 10, save(tmp_path / "usually-fast.mp4", sliding(0), fps=25))) == idle
