"""Sampling by segments, and frames that are not square."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bustle import video
from bustle.data.cache import frame_codec
from bustle.data.datasets import window_of
from bustle.data.preprocessing import FrameEncoder, Preprocessing


@given(st.integers(1, 400), st.integers(1, 32), st.integers(0, 99))
def test_each_segment_gives_one_of_its_own_frames(length, count, seed):
    form, edges = Preprocessing(frames=count, segments=True), np.arange(count + 1) * length / count
    assert form.frame_indices(length) == [(2 * part + 1) * length // (2 * count) for part in range(count)]
    drawn = form.frame_indices(length, rng=np.random.default_rng(seed))
    for indices in (drawn, form.frame_indices(length, 0), form.frame_indices(length, form.slack(length))):
        assert (np.floor(edges[:-1]) <= indices).all() and (indices < edges[1:]).all()


def test_training_draws_each_segments_frame_by_itself():
    form, rng = Preprocessing(frames=2, segments=True), np.random.default_rng(0)
    drawn = {tuple(form.frame_indices(6, rng=rng)) for _ in range(200)}
    assert drawn == {(first, second) for first in (0, 1, 2) for second in (3, 4, 5)}


@given(st.integers(2, 12), st.integers(2, 12), st.booleans(), st.data())
def test_any_crop_of_any_shape_of_frame_comes_back(rows, columns, flip, data):
    height, width = 2 * rows, 2 * columns
    grey = np.random.default_rng(0).integers(256, size=(height, width, 1), dtype=np.uint8).repeat(3, 2)
    top, left = data.draw(st.integers(0, height - 3)), data.draw(st.integers(0, width - 3))
    out = np.empty((3, 3, 3), np.uint8)
    frame_codec.decode_into(out, frame_codec.encode(grey), min(height, width), top, left, flip)
    assert np.array_equal(out, grey[top : top + 3, left : left + 3][:, :: -1 if flip else 1])


def test_a_square_stays_square_unless_the_frame_is_squeezed():
    picture = np.zeros((1, 64, 128, 3), np.uint8)
    picture[:, 16:48, 48:80, 0] = 255
    for frames, aspect, expected in [
        (picture, None, (16, 16)),
        (picture.swapaxes(1, 2), None, (16, 16)),
        (picture, 1.0, (16, 8)),
        (picture, 1.5, (16, 12)),
    ]:
        form = Preprocessing(size=32, frames=1, crop=32, aspect=aspect)
        blocks = [block for _, block in FrameEncoder(form).all_of(video.from_array(frames, 1))]
        rows, columns = np.nonzero(window_of(blocks, form, "rgb")[0, ..., 0] > 128)
        assert (np.ptp(rows) + 1, np.ptp(columns) + 1, rows.mean(), columns.mean()) == (*expected, 15.5, 15.5)
