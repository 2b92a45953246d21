"""`--record` saves what was sent, at its speed, and its troubles stop no alarm."""

import threading
from fractions import Fraction
from pathlib import Path

import av
import pytest
from streaming import encode, live, mjpeg, serving, wait_for
from watching import FIRE, FPS, LOST, Watch, bright, dark

from bustle.inference.streams import camera
from bustle.video._live.connection import Received
from bustle.video._live.recording import Recorder

needs_full = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")


def played(path):
    """The time and the brightness of each frame."""
    with av.open(path) as file:
        return [(frame.time, frame.to_ndarray(format="rgb24").mean()) for frame in file.decode(video=0)]


def copied(source, path, change=lambda number, packet: None):
    troubles = []
    recorder = Recorder(lambda: path, troubles.append)
    with av.open(source) as file:
        for number, packet in enumerate(packet for packet in file.demux(video=0) if packet.size):
            change(number, packet)
            recorder.add(Received(packet, number / FPS))
        recorder.close()
    assert not troubles
    return played(path)


@pytest.mark.parametrize(
    ("codec", "layout", "suffix"),
    [
        ("rawvideo", "yuyv422", "nut"),
        ("libx264", "yuv420p", "mp4"),
        ("libx264", "yuv420p", "ts"),
        ("mjpeg", "yuvj420p", "avi"),
    ],
)
def test_a_recording_holds_every_frame_at_its_time(tmp_path, codec, layout, suffix):
    with av.open(source := tmp_path / f"a.{suffix}", "w") as file:
        stream = file.add_stream(codec, rate=FPS, width=64, height=48, pix_fmt=layout)
        for index in range(30):
            (frame := av.VideoFrame.from_ndarray(dark(index), format="rgb24")).pts = index
            frame.time_base = Fraction(1, FPS)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    times, levels = zip(*copied(source, tmp_path / "a.mkv"), strict=True)
    assert times == pytest.approx([index / FPS for index in range(30)], abs=0.002)
    assert levels == pytest.approx([dark(index).mean() for index in range(30)], abs=3.9)


@pytest.mark.parametrize("jump", [-3600, 3600])
def test_a_recording_runs_on_when_the_camera_s_clock_is_set(tmp_path, jump):
    def change(number, packet):
        packet.pts = packet.dts = packet.pts + round((7200 + jump * (number >= 15)) / packet.time_base)

    encode(tmp_path / "a.ts", "mpegts", dark, range(30), FPS)
    times = [time for time, _ in copied(tmp_path / "a.ts", tmp_path / "a.mkv", change)]
    assert times == pytest.approx([index / FPS for index in range(30)], abs=0.002)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["mjpeg", "mpegts between key frames"])
def test_a_stream_is_watched_and_recorded_at_its_speed(tmp_path, capsys, kind):
    def respond(request):
        if kind == "mjpeg":
            mjpeg(request, bright, FPS)
        live(request, "mpegts", bright, FPS, gop=3 * FPS, joined_at=2, sound=True)

    with serving(respond) as address, Watch(tmp_path, address, record=True) as watch:
        wait_for(lambda: watch.scorer.windows >= 10)
    times = [time for time, _ in played(*tmp_path.glob("recordings/*"))]
    assert len(times) >= 30 and (len(times) - 1) / (times[-1] - times[0]) == pytest.approx(FPS, rel=0.35)
    assert watch.said[0] == FIRE and "gap" not in capsys.readouterr().err


@needs_full
@pytest.mark.slow
def test_a_full_disk_is_said_once_and_stops_no_alarm(tmp_path, monkeypatch, capsys):
    def onto_the_full_disk(path):
        if path.suffix == ".mp4":
            return Path("/dev/full", path.name)  # A clip is renamed into place, so a link would not do.
        path.parent.mkdir(exist_ok=True)
        path.symlink_to("/dev/full")
        return path

    monkeypatch.setattr(camera, "unused", onto_the_full_disk)
    with serving(lambda request: mjpeg(request, lambda i: (dark, bright)[i // 15 % 2](i), FPS)) as address:
        watch = Watch(tmp_path, address, record=True)
        for name in ("events.csv", "events.jsonl"):
            (tmp_path / name).unlink(missing_ok=True)
            (tmp_path / name).symlink_to("/dev/full")
        with watch:
            assert "clip" not in watch.until(FIRE, 2)
    printed = capsys.readouterr().err
    for trouble in ("recording has a gap: No space", "events.jsonl did not", "events.csv did not", "was not saved"):
        assert printed.count(trouble) == 1
    assert LOST not in watch.said


@pytest.mark.slow
def test_a_recording_that_hangs_stops_no_alarm(tmp_path, monkeypatch):
    free, unused = threading.Event(), camera.unused
    monkeypatch.setattr(camera, "unused", lambda path: (path.suffix == ".mkv" and free.wait(90), unused(path))[1])
    with (
        serving(lambda request: mjpeg(request, bright, FPS)) as address,
        Watch(tmp_path, address, record=True) as watch,
    ):
        watch.until(FIRE)
        free.set()
    assert len(played(*tmp_path.glob("recordings/*"))) >= 3
