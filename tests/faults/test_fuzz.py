"""Whatever our parsers are given, they give a sound result or a message. FUZZ=5000 tries that many cases of each."""

import io
import json
import os
import zipfile
from contextlib import suppress

import numpy as np
import openpyxl
import pytest
from footage import numbered, save
from hypothesis import given, settings
from hypothesis import strategies as st
from report.fabricated import fabricate_anomaly

from bustle import video
from bustle.data.adapters.aihub import AIHub
from bustle.data.adapters.crowd11 import Crowd11
from bustle.data.adapters.folder import Folder
from bustle.data.adapters.hajj import HajjV2
from bustle.data.adapters.incidents import Incidents
from bustle.data.adapters.ucf import UCF101
from bustle.data.adapters.ucsd import UCSD
from bustle.data.sheets.times import UNITS, seconds_in
from bustle.people import mot
from bustle.report.comparison import compare
from bustle.report.discovery import find
from bustle.support.addresses import without_secrets
from bustle.support.errors import BustleError
from bustle.support.formats import reading
from bustle.support.sheets import read_columns

CASES = int(os.environ.get("FUZZ", 25))
fuzzed = settings(max_examples=CASES, deadline=None)
PIECES = st.sampled_from([*b'\0\n\r\t ",;:.-/\\<>&[]09', 0xFF]).map(lambda byte: bytes([byte])) | st.sampled_from(
    [b"", b"nan", b"1e300", b"9" * 30, b"9" * 5000, b"../", b"\xff\xfe", "한²".encode(), b"label", b"normal"]
)
EDITS = st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 6), PIECES), min_size=1, max_size=4)
XML = (
    "<annotation><header><frames>300</frames></header><eventname>assault</eventname>"
    "<action><actionname>kicking</actionname><frame><start>100</start><end>150</end></frame></action></annotation>"
)
# file: (sound content, what reads it)
SHEETS = {
    "labels.csv": ("path,label,scene,split\na.mp4,fight,gate,train\nb.mp4,calm,yard,test\n", Folder().read),
    "own/scenes.csv": ("path,scene\nx/a.mp4,gate\ny/a.mp4,yard\n", lambda path: Folder().read(path.parent)),
    "incidents.csv": ("path;start;end;label;camera\na.mp4;0,5;0:00:02;fight;gate\nb.mp4;;;;yard\n", Incidents().read),
    "frames.csv": ("File,First frame,Length (frames),Type,x\na.mp4,2,10,fight,1\nb.mp4,1,5,none,2\n", Incidents().read),
    "crowd/preprocessing.csv": ("a.mp4;2;1;9;0.3;0.3;0.4;0.4;pond5;1;0\n" * 2, Crowd11().read),
    "hub/1_a.xml": (XML, lambda path: AIHub().read(path.parent)),
    "ped/Test/UCSDped1.m": ("a{end+1}.gt_frame = [1:2, 5:6]; % b\n", lambda path: UCSD().read(path.parents[1])),
    "UCF101/ucfTrainTestlist/trainlist01.txt": ("A/v_A_g01_c01.avi 1\n", lambda path: UCF101().read(path.parents[1])),
    "hajj/Training/Labels/HajjDataset_V2_a.csv": (
        "Frame_No,X,Y,Width,Height,Classes\n1,2,3,10,12,running\n",
        lambda path: HajjV2().read(path.parents[2]),
    ),
}


def edited(content, edits):
    for place, removed, piece in edits:
        place %= len(content) + 1
        content = content[:place] + piece + content[place + removed :]
    return content


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    desk = tmp_path_factory.mktemp("fuzz")
    for name in ("a.mp4", "b.mp4", "hajj/Training/Videos/2.mp4", "a.mkv", "a.avi", "a.ts"):
        save(desk / name, numbered(24))
    empty = ["own/x/a.mp4", "own/y/a.mp4", "crowd/VOI/pond5/a.mp4", "hub/1_a.mp4", "ped/Test/Test001/001.tif"]
    for name in [*SHEETS, *empty, "UCF101/A/v_A_g01_c01.avi", "UCF101/ucfTrainTestlist/testlist01.txt"]:
        (desk / name).parent.mkdir(parents=True, exist_ok=True)
        (desk / name).touch()
    fabricate_anomaly(desk / "run", 8, 8)
    return desk


@pytest.mark.parametrize("name", SHEETS)
def test_label_files(desk, name):
    content, read = SHEETS[name]
    (desk / name).write_text(content)
    assert read(desk / name).samples

    @fuzzed
    @given(EDITS)
    def check(edits):
        (desk / name).write_bytes(edited(content.encode(), edits))
        with suppress(BustleError, OSError):  # The command line shows both as a message.
            for sample in (manifest := read(desk / name)).samples:
                assert {one.label for one in sample.incidents or [sample]} <= set(manifest.classes)
                assert sample.end is None or 0 <= sample.start < sample.end
                assert all(0 <= incident.start < incident.end for incident in sample.incidents)

    check()


@fuzzed
@given(EDITS)
def test_boxes(desk, edits):
    (path := desk / "boxes.txt").write_bytes(edited(b"2,-1,10.5,20,30,40,0.9\n1,-1,1,2,3,4,-1\n", edits))
    with suppress(BustleError):
        rows = mot._read(path)
        assert np.isfinite(rows).all()
        assert (np.diff(rows[:, 0], prepend=0) >= 0).all()


@fuzzed
@given(st.sampled_from(["", "xl/worksheets/sheet1.xml", "xl/workbook.xml", "xl/styles.xml"]), EDITS)
def test_workbooks(desk, part, edits):
    book = openpyxl.Workbook()
    for row in (["path", "start"], ["a.mp4", 1.5]):
        book.active.append(row)
    book.save(sound := io.BytesIO())
    with zipfile.ZipFile(sound) as parts, zipfile.ZipFile(path := desk / "a.xlsx", "w") as damaged:
        for name in parts.namelist():
            damaged.writestr(name, edited(parts.read(name), edits if name == part else []))
    path.write_bytes(edited(path.read_bytes(), [] if part else edits))
    with suppress(BustleError):
        assert all(row["path"] and row["start"] for _, row in read_columns(path, ["path", "start"]))


@fuzzed
@given(st.sampled_from(["a.mp4", "a.mkv", "a.avi", "a.ts"]), EDITS)
def test_videos(desk, name, edits):
    content = (desk / name).read_bytes()
    in_place = [(place, len(piece), piece) for place, _, piece in edits]
    (path := desk / f"damaged-{name}").write_bytes(edited(content, in_place))
    with suppress(BustleError):
        frames = [(frame.index, frame.time, frame.rgb((8, 8)).shape) for frame in video.decode(path)]
        assert (np.diff([frame[:2] for frame in frames], axis=0) > 0).all()
        assert (np.diff(video.survey(path).times) > 0).all()


@fuzzed
@given(st.sampled_from(["run.json", "metrics.json", "config.yaml", "predictions.csv", "tables/scores.csv"]), st.data())
def test_run_folders(desk, name, data):
    content = (path := desk / "run" / name).read_bytes()
    if name.endswith(".json"):
        odd = st.sampled_from([None, -1, 1e300, "", "../x", [], [[]], [{}], {"a": None}])
        key = data.draw(st.sampled_from(sorted(json.loads(content))))
        path.write_text(json.dumps(json.loads(content) | {key: data.draw(odd)}))
    else:
        path.write_bytes(edited(content, data.draw(EDITS)))
    try:
        with suppress(BustleError):
            found = find([str(path.parents[name.count("/")])])
            with reading("A run"):
                compare(found).write_texts(desk / "out")
            assert (desk / "out/results.md").read_text(encoding="utf-8").startswith("## ")
    finally:
        path.write_bytes(content)


@fuzzed
@given(st.text("0123456789:.,- apme²", max_size=12), st.floats(1, 1e5), st.sampled_from(["", *UNITS]))
def test_times(text, length, unit):
    with suppress(ValueError):
        assert np.isfinite(seconds_in(text, length, unit))


@fuzzed
@given(st.text("@:/?&=#% x한", max_size=6), st.sampled_from(["rtsp://me:{}@gate/live", "http://gate/a?pwd={}"]))
def test_addresses(noise, form):
    secret = f"hunter{noise if '@' in form else noise.replace('&', '')}hunter"
    assert "hunter" not in without_secrets(form.format(secret))
