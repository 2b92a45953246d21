import cv2
import numpy as np
import pytest
from footage import texture
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from bustle.bench.flow import opencv_tvl1
from bustle.data.simulator.camera import film
from bustle.flow import tvl1
from bustle.flow._median import median5x5
from bustle.flow._sampling import pack_with_gradient, warp

sides, seeds = st.integers(1, 40), st.integers(0, 10**6)


@given(st.floats(-3, 3), st.floats(-3, 3), seeds)
def test_recovers_a_known_shift(dx, dy, seed):
    first = texture(seed, 64, 80)[..., 1]
    second = ndimage.shift(first.astype(float), (dy, dx), mode="grid-wrap").round().clip(0, 255).astype(np.uint8)
    inner = tvl1(np.stack([first, second]))[0, 12:-12, 12:-12]
    assert np.linalg.norm(inner - (dx, dy), axis=-1).mean() < 0.1


@pytest.mark.parametrize("behaviour", [2, 3, 9])
def test_agrees_with_opencv_on_a_crowd(behaviour):
    frames = film(seed=0, scene=1, behaviour=behaviour, frames=3, size=128)[:, :, :110, 1]
    reference = opencv_tvl1(np.ascontiguousarray(frames))
    gap, moving = np.linalg.norm(tvl1(frames) - reference, axis=-1), np.linalg.norm(reference, axis=-1) > 0.5
    assert gap.mean() < 0.05
    assert moving.sum() > 500
    assert gap[moving].mean() < 0.15


@given(sides, sides, seeds)
def test_still_frames_of_any_size_have_no_flow(height, width, seed):
    frame = np.random.default_rng(seed).integers(256, size=(height, width), dtype=np.uint8)
    flow = tvl1(np.stack([frame, frame]))
    assert (flow.shape, flow.dtype) == ((1, height, width, 2), np.float32)
    assert np.abs(flow).max() < 1e-3


def test_threads_do_not_change_the_result():
    frames = np.random.default_rng(0).integers(256, size=(6, 40, 40), dtype=np.uint8)
    assert np.array_equal(tvl1(frames, threads=1), tvl1(frames, threads=3))
    assert tvl1(frames[:1]).shape == (0, 40, 40, 2)


@pytest.mark.parametrize(
    "frames", [np.zeros((2, 8, 8, 3), np.uint8), np.zeros((2, 8, 8)), np.zeros((0, 8, 8), np.uint8)]
)
def test_other_input_is_refused(frames):
    with pytest.raises(ValueError, match="uint8 grey"):
        tvl1(frames)


@given(sides, sides, seeds)
def test_median_equals_scipy(height, width, seed):
    image = np.random.default_rng(seed).normal(size=(height, width)).astype(np.float32)
    expected = ndimage.median_filter(image, 5, mode="nearest")
    median5x5(image, np.empty((height + 4) * (width + 4), np.float32))
    assert np.array_equal(image, expected)


@given(seeds, st.sampled_from([1, 10, 10_000]))
def test_warp_equals_opencv_even_far_outside_the_frame(seed, reach):
    image = texture(seed, 20, 30)[..., 0].astype(np.float32)
    u, v = (np.random.default_rng(seed).integers(-32 * reach, 32 * reach, (2, 20, 30)) / 32).astype(np.float32)
    value, dx, dy = np.empty((3, 20, 30), np.float32)
    warp(pack_with_gradient(image), u, v, value, dx, dy)
    y, x = np.indices(image.shape, dtype=np.float32)
    assert value == pytest.approx(cv2.remap(image, x + u, y + v, cv2.INTER_CUBIC), abs=0.01)
