import av
import numpy as np
import pytest
from footage import texture

from bustle import video
from bustle.support.addresses import without_secrets


def long_video(path, codec="libx264", count=420, lose=None, stamps=None):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25, options={"g": "30", "bf": "0" if lose else "2"})
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = (
            48,
            32,
            "yuvj420p" if codec == "mjpeg" else "yuv420p",
        )
        packets, image = [], texture(0, 32, 500)
        for index in range(count):
            frame = av.VideoFrame.from_ndarray(image[:, index : index + 48].copy(), format="rgb24")
            frame.pts = stamps[index] if stamps else index
            packets += stream.encode(frame)
        for index, packet in enumerate([*packets, *stream.encode()]):
            if index == lose:
                packet.update(bytes(packet.size))
            container.mux(packet)
    return path


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.ts", "libx264"), ("a.avi", "mpeg4"), ("a.h264", "libx264")],
)
def test_parts_are_the_frames_that_a_full_pass_gives(tmp_path, name, codec):
    path = long_video(tmp_path / name, codec)
    whole, line = {frame.index: frame for frame in video.decode(path)}, video.survey(path)
    assert (len(line), line.seconds) == (420, pytest.approx(16.8, abs=0.1))
    parts = list(video.decode_parts(path, line, [(410, 420), (5, 8), (6, 9), (200, 203)]))
    assert [frame.index for frame in parts] == [5, 6, 7, 8, 200, 201, 202, *range(410, 420)]
    for frame in parts:
        assert frame.time == pytest.approx(whole[frame.index].time, abs=0.002)
        assert np.array_equal(frame.grey(), whole[frame.index].grey())


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.ts"])
def test_seeking_at_a_variable_rate_with_a_late_start(tmp_path, name):
    stamps = (250 + np.cumsum(np.random.default_rng(0).integers(1, 5, 420))).tolist()
    path = long_video(tmp_path / name, stamps=stamps)
    whole, (found,) = list(video.decode(path)), video.decode_parts(path, video.survey(path), [(333, 334)])
    assert (found.index, found.time) == (333, pytest.approx((stamps[333] - stamps[0]) / 25))
    assert np.array_equal(found.grey(), whole[333].grey())


def test_a_clock_that_is_set_years_ahead_adds_no_time(tmp_path):
    path = long_video(tmp_path / "a.mkv", "ffv1", 4, stamps=[0, 1, 10**9, 10**9 + 1])
    assert video.survey(path).times == pytest.approx([0, 0.04, 0.08, 0.12])
    assert len(video.read(path, fps=25)) == 4


def test_a_frame_that_does_not_decode_keeps_its_number(tmp_path):
    path = long_video(tmp_path / "a.mkv", "mjpeg", 12, lose=5)
    assert [frame.index for frame in video.decode(path)] == [0, 1, 2, 3, 4, *range(6, 12)]
    assert len(video.survey(path)) == 12


def test_a_pause_in_the_recording_ends_a_run_but_a_slow_camera_does_not(tmp_path):
    paused = long_video(tmp_path / "a.mkv", count=20, stamps=[*range(10), *range(100, 110)])
    assert [len(list(run)) for run in video.unbroken(video.decode(paused))] == [10, 10]
    assert len(list(video.unbroken(video.from_array(np.zeros((5, 8, 8), np.uint8), fps=0.5)))) == 1


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("rtsp://admin:hunter2@gate:554/live?channel=2", "rtsp://gate:554/live?channel=2"),
        ("RTSP://admin:hun@ter/2#@gate/live", "RTSP://gate/live"),
        ("http://gate/video.cgi?user=admin&pwd=hunter2", "http://gate/video.cgi?user=***&pwd=***"),
        ("http://gate/video.cgi?pwd=hun@ter2", "http://***"),
        ("rtsp://gate/user=admin_password=hunter2_channel=1", "rtsp://gate/user=***"),
        ("/runs/rtsp:/admin:hunter2@gate is not a run", "/runs/rtsp:/gate is not a run"),
        ("camera:0", "camera:0"),
    ],
)
def test_addresses_are_shown_without_their_secrets(address, shown):
    assert without_secrets(address) == shown
