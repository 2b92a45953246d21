import cv2
import numpy as np
import pytest
from footage import texture
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from bustle.bench.suites.flow import opencv_tvl1
from bustle.data.simulator.camera import film
from bustle.flow import TVL1Settings, tvl1
from bustle.flow._median import median5x5
from bustle.flow._sampling import pack_with_gradient, packed_size, warp
from bustle.flow._steps import DX, PUX, PUY, PVX, PVY, RHO, U, iterate, planes_shape
from bustle.flow._tvl1 import solve_pair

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


@given(sides, sides, seeds)
def test_an_iteration_equals_the_papers_equations(height, width, seed):
    limit, theta, step, *_ = weights = TVL1Settings(epsilon=0).weights
    planes = np.zeros(planes_shape(height, width), np.float32)
    image = planes[:, 1 : height + 1, :width]
    image[:] = np.random.default_rng(seed).normal(size=image.shape)
    image[[PUX, PVX], :, -1] = image[[PUY, PVY], -1] = 0
    flow, px, py, rho, slope = (
        image[at].astype(float) for at in (slice(U, PUX), [PUX, PVX], [PUY, PVY], RHO, slice(DX, None))
    )
    pull = np.clip(-(rho + (slope * flow).sum(0)) / (slope**2).sum(0), -limit, limit)
    flow += pull * slope + theta * (np.diff(px, axis=2, prepend=0) + np.diff(py, axis=1, prepend=0))
    gx, gy = np.diff(flow, axis=2, append=flow[..., -1:]), np.diff(flow, axis=1, append=flow[:, -1:])
    px, py = ((p + step * g) / (1 + step * np.hypot(gx, gy)) for p, g in ((px, gx), (py, gy)))
    iterate(planes, height, width, weights, 1, 1.0)
    np.testing.assert_allclose(image[[0, 1, PUX, PVX, PUY, PVY]], np.concatenate([flow, px, py]), rtol=1e-3, atol=1e-3)


def test_resting_tiles_save_work_and_hardly_change_the_flow():
    frames = film(seed=0, scene=1, behaviour=3, frames=2, size=128)[..., 1]
    frames[1, :64] = frames[0, :64]
    plain, resting = np.empty((2, 128, 128, 2), np.float32)
    assert solve_pair(frames, TVL1Settings(), resting) < 0.8 * solve_pair(frames, TVL1Settings(rest=0), plain)
    assert np.linalg.norm(resting - plain, axis=-1).mean() < 0.03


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
    median5x5(image, np.empty((height + 4) * (width + 4), np.float32), width)
    assert np.array_equal(image, expected)


@given(seeds, st.sampled_from([1, 10, 10_000]))
def test_warp_equals_opencv_even_far_outside_the_frame(seed, reach):
    image = texture(seed, 20, 30)[..., 0].astype(np.float32)
    u, v = (np.random.default_rng(seed).integers(-32 * reach, 32 * reach, (2, 20, 30)) / 32).astype(np.float32)
    value, dx, dy = np.empty((3, 20, 30), np.float32)
    warp(pack_with_gradient(image, np.full(packed_size(20, 30), np.nan, np.float32)), u, v, value, dx, dy)
    y, x = np.indices(image.shape, dtype=np.float32)
    assert value == pytest.approx(cv2.remap(image, x + u, y + v, cv2.INTER_CUBIC), abs=0.01)
