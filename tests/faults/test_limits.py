"""Input past a stated limit is refused, by a process that has little memory and time."""

import resource
import subprocess
import sys
import zipfile
from fractions import Fraction

import av
import openpyxl
import pytest
from footage import numbered
from PIL import Image
from video.test_read_and_write import encode

from bustle import video
from bustle.data.adapters.folder import Folder
from bustle.data.cache.ingest import Ingest
from bustle.data.preprocessing import Preprocessing
from bustle.support.errors import UnreadableVideo

MEMORY, CPU_SECONDS = 2**30, 30


def capped(*words):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    command = [sys.executable, "-m", "bustle", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, check=False)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    return done.stderr


def large_sheet(path):
    with path.open("wb") as file:
        file.write(b"path,label\n")
        file.truncate(2**32)


def workbook(path, pieces):
    """With those pieces of XML as its rows."""
    openpyxl.Workbook().save(empty := path.with_name("empty.xlsx"))
    with zipfile.ZipFile(empty) as parts, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        for name in parts.namelist():
            before, tag, after = parts.read(name).partition(b"<sheetData>")
            with book.open(name, "w") as part:
                part.writelines([before, tag, *(pieces if tag else []), after])


def huge_video(path):
    """One picture of 100 million pixels, in a few kilobytes."""
    Image.new("1", (10_000, 10_000)).save(picture := path.with_name("picture.png"))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("png", rate=25)
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = 16, 16, "monob"  # The header lies.
        packet = av.Packet(picture.read_bytes())
        packet.stream, packet.pts, packet.dts = stream, 0, 0
        container.mux(packet)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("a.csv", large_sheet, "limited to 256 MB"),
        ("a.xlsx", lambda path: workbook(path, [b" " * 2**20] * 300), "limited to 256 MB, unpacked"),
        ("a.xlsx", lambda path: workbook(path, [b'<row r="999999999999"/>']), "1,048,576 rows"),
        ("a.xlsx", lambda path: workbook(path, [b'<row><c r="XFD1"><v>1</v></c></row>'] * 10**5), "20,000,000 cells"),
    ],
)
def test_a_sheet_past_a_limit_is_refused(tmp_path, name, make, message):
    make(tmp_path / name)
    assert message in capped("check", name)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.mov", "frames/1.png"])
def test_a_frame_past_the_limit_is_refused(tmp_path, name):
    (path := tmp_path / "data/class" / name).parent.mkdir(parents=True)
    huge_video(tmp_path / "a.mov")
    (tmp_path / ("a.mov" if name == "a.mov" else "picture.png")).rename(path)
    assert "10000×10000 is past the limit of 8192×8192" in capped("check", "data", "data=folder")


def test_the_limit_on_frames_holds_as_shown_and_midway(tmp_path, monkeypatch):
    def widen(_, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4)

    monkeypatch.setattr("bustle.video._container.MAX_PIXELS", 48 * 48)
    parts = [encode(tmp_path / f"{side}.ts", numbered(40, side, side)).read_bytes() for side in (32, 64)]
    (tmp_path / "grows.ts").write_bytes(b"".join(parts))
    for path in (tmp_path / "grows.ts", encode(tmp_path / "wide.mp4", numbered(2), prepare=widen)):
        with pytest.raises(UnreadableVideo, match="past the limit"):
            video.read(path)


def test_a_clip_past_the_limit_is_left_out(tmp_path):
    (tmp_path / "data/class").mkdir(parents=True)
    encode(tmp_path / "data/class/a.mkv", numbered(20), stamps=range(0, 20 * 200, 200))
    (skipped,) = Ingest(Folder().read(tmp_path / "data"), [Preprocessing(32, 1000, 4, None, 28)]).run()[0].skipped
    assert skipped.cause == "a clip is limited to 100,000 frames"


def test_a_long_clip_is_refused_before_most_of_it_is_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr("bustle.data.cache.ingest._WORTH_MEASURING", 3)
    monkeypatch.setattr("bustle.data.cache.ingest.MAX_FRAMES", 30)
    encoded = []
    monkeypatch.setattr("bustle.data.cache.frame_codec.encode", lambda rgb: encoded.append(rgb) or b"")
    video.write(tmp_path / "data/class/a.mp4", numbered(31), fps=25)
    (skipped,) = Ingest(Folder().read(tmp_path / "data"), [Preprocessing(32, None, 4, None, 28)]).run()[0].skipped
    assert (skipped.cause, len(encoded)) == ("a clip is limited to 30 frames", 2)
