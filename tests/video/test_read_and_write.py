import multiprocessing
import os
import subprocess
import sys
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from footage import numbered, numbers, save, texture
from PIL import Image

from bustle import video
from bustle.data.simulator.circle import film_circle
from bustle.support.errors import UnreadableVideo


def encode(path, frames, codec="libx264", pix_fmt="yuv420p", stamps=None, prepare=None, options=None):
    with av.open(str(path), "w", options=options or {}) as container:
        stream = container.add_stream(codec, rate=25)
        (stream.cctx.height, stream.cctx.width), stream.cctx.pix_fmt = frames[0].shape[:2], pix_fmt
        if prepare:
            prepare(container, stream)
        for index, frame in enumerate(frames):
            picture = av.VideoFrame.from_ndarray(frame, format="rgb24")
            picture.pts, picture.time_base = (stamps[index] if stamps else index), Fraction(1, 25)
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt", "shape"),
    [
        ("a.webm", "libvpx", "yuv420p", (32, 48)),
        ("a.mkv", "libx264", "yuv420p", (32, 48)),
        ("a.mpg", "mpeg2video", "yuv420p", (32, 48)),
        ("a.ts", "libx264", "yuv420p", (32, 48)),
        ("b-frames.avi", "libx264", "yuv420p", (32, 48)),
        ("grey.mkv", "ffv1", "gray", (32, 48)),
        ("ten-bit.mkv", "ffv1", "yuv420p10le", (32, 48)),
        ("odd.mp4", "libx264", "yuv444p", (33, 47)),
    ],
)
def test_every_frame_comes_in_order_and_on_time(tmp_path, name, codec, pix_fmt, shape):
    path = encode(tmp_path / name, numbered(20, *shape), codec, pix_fmt)
    frames = video.read(path)
    assert (frames.shape, frames.dtype) == ((20, *shape, 3), np.uint8)
    assert numbers(frames) == list(range(20))
    assert [frame.time for frame in video.decode(path)] == pytest.approx(np.arange(20) / 25, abs=1e-3)


def test_colours_agree_with_opencv(tmp_path):
    path = save(tmp_path / "a.mp4", [texture(1)])
    assert np.abs(video.read(path)[0].astype(int) - cv2.VideoCapture(str(path)).read()[1][..., ::-1]).mean() < 2


def test_a_header_that_claims_too_many_frames(tmp_path):
    frames = [texture(seed) for seed in range(30)]
    path = encode(tmp_path / "a.mp4", frames, "mpeg4", options={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert 5 < len(video.read(path)) < 30


def test_variable_rate_with_a_late_start(tmp_path):
    path = encode(tmp_path / "a.mkv", numbered(6), stamps=[100, 101, 102, 110, 115, 120])
    assert [frame.time for frame in video.decode(path)] == pytest.approx([0, 0.04, 0.08, 0.4, 0.6, 0.8])
    assert numbers(video.read(path)) == [0, 1, 2, 3, 4, 5]
    assert numbers(video.read(path, fps=5)) == [0, 3, 3, 4, 5]


@pytest.mark.parametrize(("fps", "expected"), [(8, [0, 3, 6, 9]), (24, list(range(12))), (10, [0, 2, 5, 7, 10])])
def test_resampling_takes_the_nearest_frame(tmp_path, fps, expected):
    assert numbers(video.read(save(tmp_path / "a.mp4", numbered(12), fps=24), fps=fps)) == expected


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotation_is_applied_as_opencv_applies_it(tmp_path, degrees):
    path = encode(tmp_path / "a.mp4", [texture(0, 32, 48)], prepare=lambda _, s: s.set_display_rotation(degrees))
    shown = cv2.VideoCapture(str(path)).read()[1][..., ::-1]
    assert shown.shape[:2] == ((32, 48) if degrees == 180 else (48, 32))
    assert np.abs(video.read(path)[0].astype(int) - shown).mean() < 2


@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_a_mirror_tag_is_not_taken_for_a_rotation(tmp_path, turns):
    image = texture(0, 32, 48)
    path = encode(tmp_path / "a.mp4", [image], prepare=lambda _, s: s.set_display_rotation(90 * turns, hflip=True))
    assert np.abs(video.read(path)[0].astype(int) - np.rot90(image, turns)[:, ::-1]).mean() < 5
    frame = next(video.decode(path))
    assert np.abs(frame.grey().astype(int) - cv2.cvtColor(frame.rgb(), cv2.COLOR_RGB2GRAY)).mean() < 3
    assert np.abs(frame.canvas().picture().to_ndarray(format="rgb24").astype(int) - frame.rgb()).mean() < 5


def test_non_square_pixels_are_stretched(tmp_path):
    def widen(_, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    assert video.read(encode(tmp_path / "a.mp4", numbered(2), prepare=widen)).shape == (2, 32, 96, 3)


def test_a_tag_that_is_not_utf8(tmp_path):
    video.write(path := tmp_path / "a.mp4", numbered(3), fps=25, comment="MARKER")
    path.write_bytes(path.read_bytes().replace(b"MARKER", b"caf\xe9\xff\xfe"))
    assert len(video.read(path)) == 3


def test_a_size_that_changes_midway(tmp_path):
    parts = [encode(tmp_path / f"{side}.ts", numbered(5, side, side)).read_bytes() for side in (32, 64)]
    (path := tmp_path / "both.ts").write_bytes(b"".join(parts))
    frames = video.read(path)
    assert frames.shape == (10, 32, 32, 3)
    assert numbers(frames) == [0, 1, 2, 3, 4] * 2
    assert (np.diff([frame.time for frame in video.decode(path)]) > 0).all()


def test_images_are_in_numeric_order_and_a_corrupt_one_shifts_none(tmp_path):
    for index, frame in enumerate(numbered(12), 1):
        cv2.imwrite(str(tmp_path / f"{index}.PNG"), frame)
    (tmp_path / "5.PNG").write_bytes(b"broken")
    (tmp_path / "._1.PNG").write_bytes(b"junk")
    assert numbers(video.read(tmp_path)) == [0, 1, 2, 3, 3, *range(5, 12)]


@pytest.mark.parametrize(("suffix", "options"), [("tif", {"compression": "packbits"}), ("jpg", {}), ("png", {})])
def test_an_image_that_decodes_only_in_part_counts_as_corrupt(tmp_path, suffix, options):
    for number in (1, 2, 3):
        Image.fromarray(texture(number, 96, 96)[..., 1]).save(tmp_path / f"{number}.{suffix}", **options)
    content = (damaged := tmp_path / f"2.{suffix}").read_bytes()
    half = len(content) // 2
    damaged.write_bytes(content[:half])
    if suffix == "tif":  # Its index is at the end, and must survive.
        index = int.from_bytes(content[4:8], "little")
        damaged.write_bytes(content[:half] + b"\x80" * (index - half) + content[index:])
    first, second, third = video.read(tmp_path)
    assert np.array_equal(second, first)
    assert np.abs(third[..., 0].astype(int) - texture(3, 96, 96)[..., 1]).mean() < 4


def test_of_several_streams_the_one_that_a_player_shows_is_read(tmp_path):
    with av.open(str(path := tmp_path / "a.mp4"), "w") as container:
        streams = [container.add_stream(codec, rate=25) for codec in ("mjpeg", "libx264", "libx264")]
        for stream, side, shown in zip(streams, (64, 16, 32), ("attached_pic", "comment", "default"), strict=True):
            stream.cctx.width, stream.cctx.height, stream.disposition = side, side, av.stream.Disposition[shown].value
        streams[0].cctx.pix_fmt = "yuvj420p"
        for stream, count in zip(streams, (1, 5, 5), strict=True):
            for frame in numbered(count, stream.cctx.height, stream.cctx.width):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
            container.mux(stream.encode())
    assert video.read(path).shape == (5, 32, 32, 3)


def _audio(path, cover=False):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("aac", rate=8000, layout="mono")
        if cover:
            art = container.add_stream("mjpeg")
            art.cctx.width, art.cctx.height, art.cctx.pix_fmt = 48, 32, "yuvj420p"
            art.disposition = av.stream.Disposition.attached_pic.value
            container.mux([*art.encode(av.VideoFrame.from_ndarray(numbered(1)[0], format="rgb24")), *art.encode()])
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 2048), np.float32), format="fltp", layout="mono")
        sound.sample_rate = 8000
        container.mux([*stream.encode(sound), *stream.encode()])


def _without_index(path):
    content = save(path, numbered(5)).read_bytes()
    path.write_bytes(content[: content.index(b"moov") - 4])


def _playlist(path):
    save(path.with_name("other.mp4"), numbered(3))
    path.write_text("ffconcat version 1.0\nfile other.mp4\n")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.touch(), "empty"),
        (_without_index, "cut off"),
        (_audio, "no video stream"),
        (lambda path: _audio(path, cover=True), "no video stream"),
        (_playlist, "not a video"),
    ],
)
def test_unreadable_files_are_named_with_the_cause(tmp_path, make, cause):
    make(path := tmp_path / "bad.mp4")
    with pytest.raises(UnreadableVideo, match=rf"bad\.mp4: .*{cause}"):
        video.read(path)


def test_ntsc_rate_and_odd_names_survive_writing(tmp_path):
    path = save(tmp_path / "군중 50%d: [a].mp4", numbered(4, 33, 47), fps=30000 / 1001)
    with av.open(f"file:{path}") as container:
        assert container.streams.video[0].average_rate == Fraction(30000, 1001)
    assert numbers(video.read(path)) == [0, 1, 2, 3]


def test_the_same_frames_give_the_same_file_whatever_was_in_memory(tmp_path):
    np.save("frames.npy", film_circle(seed=0, take=99, kind="runner", frames=96, size=64)[0])
    code = "import numpy, sys, bustle.video; bustle.video.write(sys.argv[1], numpy.load('frames.npy'), fps=12)"
    for byte in ("1", "200"):  # glibc fills fresh memory from it.
        subprocess.run(
            [sys.executable, "-c", code, f"{byte}.mp4"], env=os.environ | {"MALLOC_PERTURB_": byte}, check=True
        )
    assert (tmp_path / "1.mp4").read_bytes() == (tmp_path / "200.mp4").read_bytes()


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_forked_worker_reads_while_the_parent_is_mid_file(tmp_path):
    path = save(tmp_path / "a.mp4", numbered(20))
    next(open_in_parent := video.decode(path))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert len(pool.apply_async(video.read, [path]).get(30)) == 20
    assert next(open_in_parent).index == 1
