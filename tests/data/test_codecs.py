import cv2
import numpy as np
import pytest
from footage import texture
from hypothesis import given
from hypothesis import strategies as st

from bustle.data.cache import flow_codec, frame_codec

crops = st.tuples(st.integers(0, 8), st.integers(0, 8), st.integers(1, 24), st.booleans())


def stored(flow, top=0, left=0, side=None, flip=False):
    codes = np.empty((side or len(flow),) * 2 + (2,), np.int16)
    flow_codec.decode_into(codes, flow_codec.encode(flow), len(flow), top, left, flip)
    return flow_codec.to_pixels(codes)


@given(st.integers(0, 10**6), st.sampled_from([0.05, 0.5, 3, 30, 1000]))
def test_stored_flow_keeps_its_promised_precision(seed, spread):
    flow = np.random.default_rng(seed).normal(0, spread, (32, 32, 2)).astype(np.float32)
    flow[::3, ::2] = 0
    back = stored(flow)
    assert not back[::3, ::2].any()
    assert (np.linalg.norm(back - flow, axis=-1) <= 0.02 * np.maximum(np.linalg.norm(flow, axis=-1), 1)).all()


@given(st.integers(0, 10**6), st.integers(1, 20), st.sampled_from([0, 0.02, 1, 1e30]))
def test_packing_flow_loses_no_code(seed, half, spread):
    rng = np.random.default_rng(seed)
    flow = (rng.normal(0, spread, (2 * half, 2 * half, 2)) * (rng.random((2 * half, 1)) < 0.5)).astype(np.float32)
    flow_codec.decode_into(codes := np.empty(flow.shape, np.int16), flow_codec.encode(flow), len(flow))
    assert np.array_equal(codes, flow_codec.to_codes(flow))


@pytest.mark.parametrize("kept", [slice(0), slice(8, None), slice(-1)])
def test_damaged_flow_is_refused(kept):
    block = flow_codec.encode(np.random.default_rng(0).normal(size=(32, 32, 2)).astype(np.float32))
    with pytest.raises(OSError, match="damaged"):
        flow_codec.decode_into(np.empty((32, 32, 2), np.int16), block[kept], 32)


@given(crops)
def test_a_flip_mirrors_flow_and_negates_u(crop):
    top, left, side, flip = crop
    flow = np.random.default_rng(0).uniform(-11, 11, (32, 32, 2)).astype(np.float32)
    expected = stored(flow)[top : top + side, left : left + side]
    assert np.array_equal(stored(flow, *crop), expected[:, ::-1] * (-1, 1) if flip else expected)


def decoded(block, top=0, left=0, side=32, flip=False):
    frame_codec.decode_into(out := np.empty((side, side, 3), np.uint8), block, 32, top, left, flip)
    return out


@given(st.integers(0, 10**6))
def test_any_colour_survives_and_grey_is_opencvs(seed):
    colours = np.random.default_rng(seed).choice([0, 1, 60, 128, 200, 254, 255], (16, 16, 3)).astype(np.uint8)
    frame = colours.repeat(2, 0).repeat(2, 1)
    block = frame_codec.encode(frame)
    assert np.abs(decoded(block).astype(int) - frame).max() <= 3
    assert np.abs(frame_codec.grey(block, 32).astype(int) - cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)).max() <= 1


@given(crops)
def test_a_frames_crop_and_flip_equal_slicing(crop):
    top, left, side, flip = crop
    block = frame_codec.encode(np.dstack([texture(seed, 32, 32)[..., 0] for seed in range(3)]))
    expected = decoded(block)[top : top + side, left : left + side]
    assert np.array_equal(decoded(block, *crop), expected[:, ::-1] if flip else expected)
