import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from bustle.flow import lucas_kanade


def ground(seed=0, shape=(96, 128)):
    noise = np.random.default_rng(seed).normal(size=shape)
    layers = (ndimage.gaussian_filter(noise, sigma, mode="wrap") for sigma in (1.2, 4))
    return 128 + sum(25 * layer / layer.std() for layer in layers)


def shifted(image, u, v):
    return np.fft.ifft2(ndimage.fourier_shift(np.fft.fft2(image), (v, u))).real


def as_frames(*images):
    return np.clip(np.rint(images), 0, 255).astype(np.uint8)


@given(st.floats(-6, 6), st.floats(-6, 6), st.integers(0, 9))
def test_known_shifts_are_recovered_to_a_tenth_of_a_pixel(u, v, seed):
    flow = lucas_kanade(as_frames(image := ground(seed), shifted(image, u, v)))[0]
    error = np.linalg.norm(flow[10:-10, 10:-10] - (u, v), axis=-1)
    assert error.mean() < 0.05 and np.quantile(error, 0.99) < 0.1


def test_flat_regions_stay_finite_and_still():
    assert not lucas_kanade(np.full((2, 40, 40), 90, np.uint8)).any()
    noisy = as_frames(*np.random.default_rng(0).normal(90, 1, (2, 64, 64)))
    assert np.abs(lucas_kanade(noisy)).mean() < 0.5
    edge = np.where(np.arange(64) > 30, 200.0, 50.0) * np.ones((64, 1))
    flow = lucas_kanade(as_frames(edge, np.roll(edge, 1, 1)))[0]
    assert 0.5 < flow[32, 31, 0] < 1.1 and np.abs(flow[..., 1]).max() < 0.01, "along an edge, nothing is made up"


def test_a_small_mover_does_not_drag_the_ground_along():
    first, second, patch = ground(), ground(), 0.5 * ground(1, (20, 20)) + 130
    first[40:60, 50:70], second[40:60, 52:72] = patch, patch
    flow = lucas_kanade(as_frames(first, second))[0]
    assert flow[45:55, 55:65].mean((0, 1)) == pytest.approx((2, 0), abs=0.1)
    assert np.abs(flow[:30]).max() < 0.05


@pytest.mark.parametrize("shape", [(1, 20, 20), (3, 1, 1), (2, 2, 50), (5, 33, 47)])
def test_any_shape_and_any_number_of_threads(shape):
    frames = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    flow = lucas_kanade(frames, threads=1)
    assert flow.shape == (shape[0] - 1, *shape[1:], 2) and np.isfinite(flow).all()
    assert np.array_equal(flow, lucas_kanade(frames, threads=3))


def test_colour_frames_are_refused():
    with pytest.raises(ValueError, match="uint8 grey"):
        lucas_kanade(np.zeros((2, 8, 8, 3), np.uint8))
