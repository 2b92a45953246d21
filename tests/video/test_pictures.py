"""Interlaced, HDR and YCgCo video, against the pictures from which it was made."""

import av
import cv2
import numpy as np
import pytest
from footage import texture

from bustle import video
from bustle.support.errors import UnreadableVideo
from bustle.video._container import frames_in

COLOURS = [(221, 38, 37), (40, 160, 60), (30, 60, 200), (89, 89, 89), (200, 170, 140), (0, 0, 0), (255, 255, 255)]
BARS = np.uint8(COLOURS).repeat(16, 0)[None].repeat(32, 0)


def encoded(path, pictures, codec="libx264", options=None, **tags):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25, options={"crf": "4", "g": "30"} | (options or {}))
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = (
            pictures[0].width,
            pictures[0].height,
            pictures[0].format.name,
        )
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        for index, picture in enumerate(pictures):
            picture.pts = index
            for name, value in tags.items():
                setattr(picture, name, value)
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def from_planes(planes, layout):
    picture = av.VideoFrame(*planes.shape[:0:-1], layout)
    for plane, values in zip(picture.planes, planes, strict=True):
        np.ndarray(values.shape, values.dtype, memoryview(plane), strides=(plane.line_size, values.itemsize))[:] = (
            values
        )
    return picture


def every_view(frame):
    return frame.rgb(), frame.grey(), frame.canvas().picture().to_ndarray(format="rgb24")


def woven(path, flagged):
    """A bar that moves between one field and the next."""
    frames = np.zeros((140, 32, 64, 3), np.uint8)
    for index, frame in enumerate(frames):
        for field in (0, 1):
            left = (2 * index + field) * 5 % 50
            frame[field::2, left : left + 8] = 255
    pictures = [av.VideoFrame.from_ndarray(frame, format="rgb24").reformat(format="yuv420p") for frame in frames]
    return encoded(path, pictures, options={"x264-params": "tff=1"} if flagged else {})


def combing(pixels):
    return np.abs(np.diff(pixels.astype(int), axis=0)).mean()


def test_only_flagged_video_is_deinterlaced_in_every_view_after_a_seek_and_live(tmp_path):
    assert combing(video.read(woven(tmp_path / "plain.ts", False))[5]) > 30
    whole = list(video.decode(path := woven(tmp_path / "a.ts", True)))
    assert [frame.time for frame in whole] == pytest.approx(np.arange(140) / 25)
    assert max(combing(view) for frame in whole for view in every_view(frame)) < 4
    for start in range(105, 139, 3):
        (frame,) = video.decode_parts(path, video.survey(path), [(start, start + 1)])
        assert np.array_equal(frame.rgb(), whole[start].rgb())
    with av.open(str(path)) as container:
        live = [frame.rgb() for frame in frames_in(container.demux(), container.streams.video[0], "a")]
    assert np.array_equal(live, video.read(path))


def hdr(rgb, transfer, white):
    """By BT.2087 and BT.2100, as 10-bit planes."""
    to_2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    nits = white * (rgb / 255) ** 2.4 @ to_2020.T
    if transfer == 16:
        power = (nits / 10000) ** (2610 / 16384)
        signal = ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    else:
        scene = (nits / 1000) ** (1 / 1.2)
        high = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), high)
    y = signal @ [0.2627, 0.6780, 0.0593]
    planes = [64 + 876 * y, 512 + 896 * (signal[..., 2] - y) / 1.8814, 512 + 896 * (signal[..., 0] - y) / 1.4746]
    return from_planes(np.rint(planes).astype(np.uint16), "yuv444p10le")


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
@pytest.mark.parametrize("white", [100, 203])
def test_hdr_is_close_to_its_sdr_original(tmp_path, transfer, white):
    pictures = [hdr(image, transfer, white) for image in [BARS, *[BARS // 2] * 129]]
    path = encoded(tmp_path / "a.mkv", pictures, "ffv1", colorspace=9, color_primaries=9, color_trc=transfer)
    rgb, grey, canvas = (view.astype(int) for view in every_view(next(video.decode(path))))
    assert np.abs(rgb - BARS).max() <= 12
    assert np.abs(grey - cv2.cvtColor(BARS, cv2.COLOR_RGB2GRAY)).max() <= 12
    assert np.abs(canvas - BARS).mean() < 6
    (late,) = video.decode_parts(path, video.survey(path), [(125, 126)])
    assert np.abs(late.rgb((4, 14)).astype(int) - BARS[::8, ::8] // 2).mean() < 3


@pytest.mark.parametrize("full", [False, True])
def test_ycgco(tmp_path, full):
    r, g, b = np.moveaxis(BARS if full else 16 + BARS * (219 / 255), 2, 0).astype(float)
    planes = np.rint([g / 2 + (r + b) / 4, 128 + g / 2 - (r + b) / 4, 128 + (r - b) / 2]).clip(0, 255).astype(np.uint8)
    path = encoded(tmp_path / "a.mp4", [from_planes(planes, "yuv444p")], colorspace=8, color_range=1 + full)
    rgb, grey, canvas = (view.astype(int) for view in every_view(next(video.decode(path))))
    assert np.abs(rgb - BARS).max() <= 4
    assert np.abs(grey - cv2.cvtColor(BARS, cv2.COLOR_RGB2GRAY)).max() <= 4
    assert np.abs(canvas - BARS).mean() < 4


@pytest.mark.parametrize("space", [0, 1, 2, *range(4, 15)])
def test_every_colour_space_is_read_or_named(tmp_path, space):
    image = texture(0)[..., :1].repeat(3, 2)
    picture = av.VideoFrame.from_ndarray(image, format="rgb24").reformat(format="yuv420p")
    path = encoded(tmp_path / "a.mp4", [picture], colorspace=space)
    if space in {11, 14}:
        with pytest.raises(UnreadableVideo, match=r"a\.mp4: its colour space, (YDzDx|ICtCp)"):
            video.read(path)
    else:
        for view in every_view(next(video.decode(path))):
            assert np.abs(view.reshape(48, 48, -1).astype(int) - image).mean() < 4
