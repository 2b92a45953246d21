"""Files with bursts, strays, jumps, a late start or no stamps, through every way of reading them."""

import time
from fractions import Fraction

import av
import numpy as np
import pytest
from footage import clips_of, texture

from bustle import video
from bustle.data.cache import entries
from bustle.data.manifest import recording
from bustle.data.preprocessing import Preprocessing
from bustle.data.recordings import seconds_of, timeline_of
from bustle.inference.annotate import annotate
from bustle.inference.overlay import Overlay
from bustle.video._container import frames_in

COUNT = 150
TRUE = np.arange(COUNT) / 25
TICK = Fraction(1, 1000)


def stamped(path, stamps=TRUE, *, b_frames=0, strays=None, sound=False, codec="libx264", form=None, rate=25):
    """`strays` moves frames' stamps after encoding, as a faulty recorder does."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", format=form) as container:
        options = {"g": "30", "bf": str(b_frames), "b_strategy": "0", "x265-params": "log-level=none"}
        stream = container.add_stream(codec, rate=rate, options=options)
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = (
            96,
            64,
            "yuvj420p" if codec == "mjpeg" else "yuv420p",
        )
        stream.codec_context.time_base = TICK
        if sound:
            audio = container.add_stream("aac", rate=48000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 48000 * 4), np.float32), format="fltp", layout="mono")
            silence.sample_rate, silence.pts = 48000, 0
            container.mux([*audio.encode(silence), *audio.encode()])
        packets, image, ticks = [], texture(0, 64, 96 + len(stamps)), np.rint(np.array(stamps) * 1000).tolist()
        for index, tick in enumerate(ticks):
            frame = av.VideoFrame.from_ndarray(image[:, index : index + 96].copy(), format="rgb24")
            frame.pts, frame.time_base = int(tick), TICK
            packets += stream.encode(frame)
        for packet in [*packets, *stream.encode()]:
            packet.pts += round(1000 * (strays or {}).get(ticks.index(packet.pts), 0))
            container.mux(packet)
    return path


def assert_read_as(path, times, tolerance=0.002):
    whole, line = list(video.decode(path)), timeline_of(path)
    assert [frame.index for frame in whole] == list(range(COUNT))
    assert [frame.time for frame in whole] == pytest.approx(times, abs=tolerance)
    assert line.times.tolist() == [frame.time for frame in whole]
    assert video.estimate_length(path) == (COUNT, pytest.approx(25, rel=0.01))
    parts = list(video.decode_parts(path, line, [(3, 5), (131, 134), (148, 150)]))
    assert [frame.index for frame in parts] == [3, 4, 131, 132, 133, 148, 149]
    for frame in parts:
        assert frame.time == whole[frame.index].time
        assert np.array_equal(frame.grey(), whole[frame.index].grey())
    return line


@pytest.mark.parametrize(("name", "b_frames"), [("a.mkv", 0), ("a.mkv", 2), ("a.mp4", 2), ("a.ts", 0)])
def test_bursts_read_as_even_stamps(tmp_path, name, b_frames):
    frames = np.arange(COUNT)
    path = stamped(tmp_path / name, frames // 5 * 0.2 + frames % 5 * 0.002, b_frames=b_frames)
    assert assert_read_as(path, TRUE).origin is not None
    assert np.array_equal(video.read(path, fps=25), video.read(path))


@pytest.mark.parametrize("b_frames", [0, 2])
@pytest.mark.parametrize(
    "strays", [{42: 37600, 92: 37600}, {0: 500}, {149: 500}, {70: 900, 71: 900, 72: 30}, {60: 0.3}, {144: 2}], ids=str
)
def test_strays_change_no_time_and_no_number(tmp_path, strays, b_frames):
    path = stamped(tmp_path / "a.ts", b_frames=b_frames, strays=strays)
    assert assert_read_as(path, TRUE).footage() == 6
    assert len(list(video.unbroken(video.decode(path)))) == 1


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_picture_that_starts_after_the_sound_has_a_players_times(tmp_path, name):
    line = assert_read_as(stamped(tmp_path / name, TRUE + 3, sound=True), TRUE + 3, tolerance=0.03)
    assert (line.index_at(5.03), line.footage()) == (51, pytest.approx(6, abs=0.01))


@pytest.mark.parametrize(
    ("name", "codec", "form"),
    [
        ("a.h264", "libx264", "h264"),
        ("a.264", "libx264", "h264"),
        ("a.H265", "libx265", "hevc"),
        ("a.mjpeg", "mjpeg", "mjpeg"),
    ],
)
def test_raw_streams_are_listed_and_read(tmp_path, name, codec, form):
    assert_read_as(stamped(tmp_path / "data/class" / name, codec=codec, form=form), TRUE)
    (clip,) = clips_of(tmp_path / "data")
    assert (clip.length.frames, clip.length.seconds) == (COUNT, pytest.approx(6))


def test_a_raw_stream_that_claims_the_rate_of_its_clock_gets_the_default(tmp_path):
    assert_read_as(stamped(tmp_path / "a.h264", rate=1000), TRUE)


def test_a_jump_stays_a_gap_and_costs_no_work(tmp_path):
    times = TRUE + 80000 * (TRUE >= 3)
    assert_read_as(path := stamped(tmp_path / "data/class/a.mkv", times), times)
    assert [len(list(run)) for run in video.unbroken(video.decode(path))] == [75, 75]
    assert np.array_equal(video.read(path, fps=25), video.read(path))
    assert seconds_of(recording("a", path)) == pytest.approx(6)

    (clip,) = clips_of(tmp_path / "data", [form := Preprocessing(32, 25, 4, None, 28)])
    with entries.open_entry(form.frames_entry(clip.source)) as cached:
        assert (len(cached), clip.length.seconds) == (COUNT, pytest.approx(6))

    annotate(tmp_path / "drawn.mp4", video.decode(path), iter([]), Overlay(["a"], (), 0.5), "")
    assert [frame.time for frame in video.decode(tmp_path / "drawn.mp4")] == pytest.approx(times, abs=1e-3)


def test_the_annotated_copy_of_a_late_picture_keeps_the_players_clock(tmp_path):
    path = stamped(tmp_path / "a.mp4", TRUE + 3, sound=True)
    annotate(tmp_path / "drawn.mp4", video.decode(path), iter([]), Overlay(["a"], (), 0.5), "")
    assert [frame.time for frame in video.decode(tmp_path / "drawn.mp4")] == pytest.approx([0, *TRUE + 3], abs=1e-3)


def test_an_unstamped_stream_is_timed_by_arrival(tmp_path, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def arriving(packets):
        for index, packet in enumerate(packets):
            now[0] = 77 + index // 3 * 0.3  # Ten frames a second, in threes.
            yield packet

    with av.open(str(stamped(tmp_path / "a.mjpeg", codec="mjpeg"))) as container:
        frames = list(frames_in(arriving(container.demux()), container.streams.video[0], "a", lambda: now[0]))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(COUNT) / 10, abs=0.05)


@pytest.mark.parametrize(("stage", "served"), [("timelines", False), ("frames", False), ("encoders", True)])
def test_what_an_earlier_reader_cached_is_not_served(stage, served):
    assert (entries.entry_path(stage, "source", 64).name == entries.key_of("source", 64)) == served


def test_no_error_in_one_video_stops_the_caching_of_others_but_a_full_disk_does(tmp_path, monkeypatch):
    for name, count in (("a", 5), ("b", 7)):
        stamped(tmp_path / f"data/class/{name}.mkv", TRUE[:count])
    rgb, errors = video.Frame.rgb, [OSError(28, "No space left on device")]

    def failing(frame, *options):
        if frame.index == 6:
            raise errors[-1]
        return rgb(frame, *options)

    monkeypatch.setattr(video.Frame, "rgb", failing)
    forms = [Preprocessing(32, None, 4, None, 28)]
    with pytest.raises(OSError, match="No space"):
        clips_of(tmp_path / "data", forms)
    for error in (ZeroDivisionError(), av.error.OSError(95, "Operation not supported")):
        errors.append(error)
        assert [clip.sample.path.name for clip in clips_of(tmp_path / "data", forms)] == ["a.mkv"]
