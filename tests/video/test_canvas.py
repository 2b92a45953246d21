from dataclasses import replace

import av
import cv2
import numpy as np
import pytest
from footage import texture
from hypothesis import given
from hypothesis import strategies as st

from bustle import video
from bustle.video._canvas import Patch, Tint

RED = (215, 30, 30)


def plain(height=48, width=64, colour=(60, 120, 200)):
    return next(video.from_array(np.full((1, height, width, 3), colour, np.uint8), 25))


def shown(canvas):
    return canvas.picture().to_ndarray(format="rgb24").astype(int)


@pytest.mark.parametrize(
    ("space", "extent"), [("ITU601", "MPEG"), ("ITU709", "MPEG"), ("ITU709", "JPEG"), ("SMPTE240M", "MPEG")]
)
def test_colours_survive_from_any_source_to_the_written_file(space, extent, tmp_path):
    frame = plain(colour=(40, 200, 90))
    coded = frame._picture.reformat(format="yuv420p", dst_colorspace=space, dst_color_range=extent)
    video.write("a.mp4", [replace(frame, _picture=coded).canvas()] * 3, fps=25, quick=True)
    assert np.abs(video.read("a.mp4").astype(int) - (40, 200, 90)).max() <= 5


def test_a_canvas_has_the_shown_shape_made_even():
    assert shown(replace(plain(), shape=(47, 91)).canvas()).shape == (48, 92, 3)


def test_drawing_leaves_the_frame_as_it_was():
    frame = replace(plain(), _picture=plain()._picture.reformat(format="yuv420p"))
    before = frame.rgb()
    frame.canvas().tint(Tint(np.zeros((1, 1, 3)), np.ones((1, 1))))
    assert np.array_equal(frame.rgb(), before)


@given(st.floats(-99, 99), st.floats(-99, 99), st.integers(1, 80))
def test_a_patch_is_moved_inside_and_cut_to_fit(left, top, side):
    (canvas := plain().canvas()).paste(Patch(np.full((side, side, 3), RED, np.uint8)), left, top)
    even = side + side % 2
    assert (np.abs(shown(canvas) - RED).max(-1) < 5).sum() == min(even, 48) * min(even, 64)


def test_an_outline_lies_on_its_box():
    (canvas := plain().canvas()).outline(np.array([10.0, 8, 99, 30]), RED, 2)
    expected = np.zeros((48, 64), bool)
    expected[8:30, 10:] = True
    expected[10:28, 12:] = False
    assert np.array_equal(np.abs(shown(canvas) - RED).max(-1) < 5, expected)


@given(st.integers(0, 10**6))
def test_a_tint_equals_opencvs_stretched_blend(seed):
    opacity = np.random.default_rng(seed).uniform(-2, 0.6, (5, 7)).clip(0)
    (canvas := plain(144, 192).canvas()).tint(Tint(np.full((5, 7, 3), RED), opacity))
    stretched = cv2.resize(opacity, (192, 144))[..., None]
    assert np.abs(shown(canvas) - (stretched * RED + (1 - stretched) * (60, 120, 200))).max() < 9


@pytest.mark.parametrize("extent", ["MPEG", "JPEG"])
def test_grey_equals_ffmpegs(extent):
    picture = av.VideoFrame.from_ndarray(texture(0, 16, 42), format="rgb24").reformat(
        format="yuv420p", dst_color_range=extent
    )
    picture.planes[0].update(bytes(n % 256 for n in range(picture.planes[0].buffer_size)))
    grey = replace(plain(16, 42), _picture=picture).grey()
    assert np.array_equal(grey, picture.reformat(format="gray").to_ndarray())
