"""Which column of a user's sheet is what, and how its times count."""

import datetime
import io
import json
import os
import sys
import zipfile

import numpy as np
import openpyxl
import pytest
from footage import moving_dataset, save
from hypothesis import given
from hypothesis import strategies as st

from bustle.data.adapters.crops import Crops
from bustle.data.adapters.folder import Folder
from bustle.data.adapters.incidents import Incidents
from bustle.data.recordings import abnormal_frames, readable
from bustle.support.errors import BustleError


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """a.mp4 and b.mp4 last 30 s at 10 frames a second, ten.mp4 ten minutes at 2, and hour.mp4 70 minutes."""
    folder = tmp_path_factory.mktemp("sheets")
    for grey, (name, frames, fps) in enumerate([("a", 300, 10), ("b", 300, 10), ("ten", 1200, 2), ("hour", 4200, 1)]):
        save(folder / f"{name}.mp4", np.full((frames, 16, 16, 3), 50 * grey, np.uint8), fps=fps)
    return folder


def sheet(desk, *lines):
    (path := desk / "sheet.csv").write_text("\n".join(lines), encoding="utf-8")
    return path


def workbook(desk, *rows, formats=()):
    book = openpyxl.Workbook()
    for row in (["path", "start", "end"], *rows):
        book.active.append(row)
    for cell, form in dict(formats).items():
        book.active[cell].number_format = form
    book.save(path := desk / "book.xlsx")
    return path


def read(path, unit=None, **more):
    """As the command line does."""
    return Incidents(unit=unit).read(path, **more) if Incidents().recognises(path) else Folder().read(path)


def incidents(manifest):
    return [(round(i.start, 3), round(i.end, 3), i.label) for sample in manifest.samples for i in sample.incidents]


def spans(path, unit=None):
    return [incident[:2] for incident in incidents(read(path, unit))]


@given(
    st.sampled_from(["File", "Video name", "filename", "clip", "file_path", "Recording", "videoFile"]),
    st.sampled_from(
        [
            *("start_time,end_time", "Start (s),Stop (s)", "Start Time [sec],End Time [sec]", "begin,finish"),
            *("From,To", "onset,offset", "t_start,t_end", "startTime,endTime", "In,Out", "Starts at,Ends at"),
        ]
    ),
    st.sampled_from(
        ["behavior", "Behaviour", "class", "Category", "event", "Action", "Type", "activity", "Event type"]
    ),
    st.sampled_from(["cam", "Camera ID", "camera_name"]),
    st.sampled_from(["set", "Subset", "partition"]),
)
def test_headers_that_people_type(desk, path, times, label, camera, split):
    rows = ["a.mp4,0,15,normal,gate,train", "a.mp4,15,17.5,run,gate,train", "b.mp4,3,4,fall,yard,test"]
    manifest = read(sheet(desk, f"{path},{times},{label},{camera},{split}", *rows))
    assert incidents(manifest) == [(15, 17.5, "run"), (3, 4, "fall")]
    assert (manifest.cameras, [s.split for s in manifest.samples]) == (["gate", "yard"], ["train", "test"])
    assert not manifest.notes


@pytest.mark.parametrize(
    ("header", "cells", "unit"),
    [
        ("start,duration", "90,45", None),
        ("Start (ms),End (ms)", "90000,135000", None),
        ("start_ms,end", "90 000,135 000", None),
        ("Start [min],End [min]", "1.5,2.25", None),
        ("Start (min),Duration (s)", "1.5,45", None),
        ("Start (h:mm:ss),End (h:mm:ss)", "0:01:30,0:02:15", None),
        ("Start (mm:ss),Length", "01:30,0:45", None),
        ("Start (mm.ss),End (mm.ss)", "1.3,2.15", None),
        ("start_frame,end_frame", "180,269", None),
        ("First frame,Last frame", "180,269", None),
        ("frame_start,duration (frames)", "180,90", None),
        ("start,end", "1m30s,2 min 15 s", None),
        ("start,end", "\uff19\uff10,135", "seconds"),
        ("start,end", "180,269", "frames"),
        ("start,end", "1.30,2.15", "m.ss"),
        ("Start (min),End (min)", "1.30,2.15", "m.ss"),
    ],
)
def test_units_in_headers_and_as_an_option(desk, header, cells, unit):
    assert spans(sheet(desk, f"path,{header}", f"ten.mp4,{cells}"), unit) == [(90, 135)]


@given(st.integers(0, 1199), st.integers(0, 1199), st.sampled_from(["", ",", ".", "\N{NO-BREAK SPACE}"]))
def test_frame_numbers_mark_exactly_those_frames(desk, one, other, mark):
    first, last = sorted([one, other])
    cells = [f"{frame:,}".replace(",", mark) for frame in (first, last)]
    path = sheet(desk, "path;start_frame;end_frame", ";".join(["ten.mp4", *cells]), "a.mp4;1;2")
    assert np.flatnonzero(abnormal_frames(readable(read(path)).samples[1])).tolist() == list(range(first, last + 1))


@pytest.mark.parametrize(
    ("rows", "message", "unit", "first"),
    [
        (["ten.mp4;165;240"], "may be frame numbers.*data.unit=frames or data.unit=seconds", "seconds", (165, 240)),
        (["a.mp4;165;239"], "past the end(.|\n)*pass data.unit=frames", "frames", (16.5, 24)),
        (["a.mp4;1500;2500"], "past the end(.|\n)*pass data.unit=ms", "ms", (1.5, 2.5)),
        (["ten.mp4;1.30;2.15"], "row 2: '1.30' and '2.15' may be minutes and seconds", "seconds", (1.3, 2.15)),
        (["ten.mp4;1,3;2,4"], "data.unit=m.ss", "m.ss", (90, 160)),
        (["ten.mp4;0:01;0:02", "ten.mp4;0:03;0:04", "ten.mp4;0:07;0:09"], "hours and minutes", "h:mm", (60, 120)),
        (["hour.mp4;1:05;1:07"], "ambiguous.*data.unit=m:ss", "m:ss", (65, 67)),
        (["hour.mp4;1.650;2.400"], "point between thousands", "seconds", (1.65, 2.4)),
        (["ten.mp4;0.003472222;0.004861111"], "fractions of a day", "seconds", (0.003, 0.005)),
    ],
)
def test_a_likely_misreading_is_refused_and_an_option_settles_it(desk, rows, message, unit, first):
    with pytest.raises(BustleError, match=message):
        read(path := sheet(desk, "path;start;end", *rows))
    assert spans(path, unit)[0] == first


@pytest.mark.parametrize(
    ("cells", "span"),
    [
        ("ten.mp4;165;172", (165, 172)),
        ("ten.mp4;100;400", (100, 400)),
        ("ten.mp4;1.5;2.75", (1.5, 2.75)),
        ("ten.mp4;15.25;17.5", (15.25, 17.5)),
        ("a.mp4;1.30;2.15", (1.3, 2.15)),
        ("ten.mp4;0:05;0:07", (5, 7)),
        ("hour.mp4;1,234.5;1.240,5", (1234.5, 1240.5)),
    ],
)
def test_ordinary_seconds_need_no_option(desk, cells, span):
    assert spans(sheet(desk, "path;start;end", cells)) == [span]


@pytest.mark.parametrize(
    ("header", "unit", "message"),
    [
        ("start_frame,end_frame", "seconds", "goes against"),
        ("start,end", "frame", "Did you mean 'frames'"),
        ("start,end", "m:ss", "not written as M:SS"),
        ("start_frame,duration", None, "the duration none"),
    ],
)
def test_a_unit_is_obeyed_or_refused(desk, header, unit, message):
    with pytest.raises(BustleError, match=message):
        read(sheet(desk, f"path,{header}", "a.mp4,5,7"), unit)


def test_time_cells_have_one_reading(desk):
    def book(video, *ends, end_format="h:mm"):
        row = [video, datetime.time(0, 5), datetime.time(0, *ends)]
        return workbook(desk, row, formats={"B2": "h:mm", "C2": end_format})

    for end_format in ("h:mm", "h:mm:ss"):
        with pytest.raises(BustleError, match=r"row 2: .*data.unit=h:mm or data.unit=m:ss"):
            read(book("ten.mp4", 7, end_format=end_format))
    assert spans(book("ten.mp4", 7), "h:mm") == [(300, 420)]
    assert spans(book("ten.mp4", 7), "m:ss") == [(5, 7)]
    assert spans(book("ten.mp4", 5, 30)) == [(300, 330)]
    assert spans(book("a.mp4", 7)) == [(5, 7)]  # It has no fifth minute.
    with pytest.raises(BustleError, match="not M:SS"):
        read(book("ten.mp4", 5, 30), "m:ss")


def with_stored(path, kind, value):
    """As a program that stores that value for every formula would save it."""
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            text = old.read(name).decode().replace("<v></v>", "<v/>").replace("<v />", "<v/>")
            new.writestr(name, text.replace('"><f>', f'" t="{kind}"><f>').replace("<v/>", f"<v>{value}</v>"))
    return path


def test_a_formula_with_no_stored_value_is_named(desk):
    with pytest.raises(BustleError, match="row 3: cell B3 is a formula with no stored value"):
        read(workbook(desk, ["a.mp4", 1, 2], ["b.mp4", "=B2+10", "=C2+10"]))
    with pytest.raises(BustleError, match="cell B2 is a formula"):
        read(with_stored(workbook(desk, ["a.mp4", "=2+3", 9]), "n", 0))  # XlsxWriter's stand-in.
    with pytest.raises(BustleError, match="#REF!"):
        read(with_stored(workbook(desk, ["a.mp4", "=Z1", 9]), "e", "#REF!"))
    assert spans(with_stored(workbook(desk, ["a.mp4", "=2+3", 9]), "n", 5)) == [(5, 9)]
    assert spans(with_stored(workbook(desk, ["a.mp4", 0, 9], ["b.mp4", '=""', '=""']), "str", "")) == [(0, 9)]
    assert spans(workbook(desk, ["a.mp4", 1, 2, "=C2-B2"])) == [(1, 2)]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["path,label,Anfang,Ende", "a.mp4,run,15,17.5", "b.mp4,fall,3,4"], "times in 'Anfang' and 'Ende'"),
        (["path,label,when", "a.mp4,run,0:15", "b.mp4,fall,0:03"], "times in 'when'"),
        (["path,label,part", "a.mp4,run,15-17.5", "b.mp4,fall,3 - 4"], "times in 'part'"),
        (["path,label,timestamp", "a.mp4,run,15", "b.mp4,fall,3"], "times in 'timestamp'"),
        (["path,label,start_time", "a.mp4,run,15"], "times in 'start_time'"),
        (["path,label,Fight starts,Fight end", "a.mp4,run,15,17"], "times in"),
        (["path,start,end,Verhalten", "a.mp4,1,2,rennen", "b.mp4,1,2,fallen"], "labels in 'Verhalten'"),
        (["path,start,end,what", "a.mp4,1,2,fight"], "labels in 'what'"),
        (["path,start,end,is_bad", "a.mp4,1,2,1", "a.mp4,2,3,0", "b.mp4,1,2,1"], "labels in 'is_bad'"),
        (["path,start,end,status", "a.mp4,1,2,normal", "b.mp4,1,2,alarm"], "labels in 'status'"),
        (["path,start,end,anomaly", "a.mp4,1,2,yes", "b.mp4,1,2,no"], "Pass normal=no"),
        (["path,start,end,class,category", "a.mp4,1,2,run,crowd"], "'class' and 'category' could each be the label"),
        (["path,begin,onset,end", "a.mp4,1,2,3"], "'begin' and 'onset' could each be the start"),
        (["path,start,end,start2,end2", "a.mp4,1,2,5,6"], "a row of its own"),
        (["path,start,end,start_frame,end_frame", "a.mp4,1,2,,", "b.mp4,,,10,20"], "row 3 has a start in"),
        (["Datei,von,bis", "a.mp4,1,2"], "no header row"),
    ],
)
def test_no_column_of_times_or_labels_is_dropped(desk, lines, message):
    with pytest.raises(BustleError, match=message) as error:
        read(sheet(desk, *lines))
    assert str(error.value).endswith(f"The columns found are {str(lines[0].split(','))[1:-1]}.")


@pytest.mark.parametrize(
    ("lines", "classes", "unused"),
    [
        (["path,start,end,label,category,start_frame", "a.mp4,1,2,run,crowd,10"], ["run"], "category, start_frame"),
        (
            ["path,start,end,duration,notes,annotator", "a.mp4,1,2,1,dark,Al", "b.mp4,1,2,1,none,Bo"],
            [],
            "duration, notes, annotator",
        ),
        (["path,start,end,Bemerkung", "a.mp4,1,2,zwei Männer an der Tür", "b.mp4,1,2,"], [], "Bemerkung"),
        (["event,path,start,end", "1,a.mp4,1,2", "2,a.mp4,4,5", "3,b.mp4,1,2"], [], "event"),
        (["clip,file,from,to,class_id,class_name", "first,a.mp4,1,2,7,run"], ["run"], "clip, class_id"),
        (
            ["path,label,duration,height,width,frames", "a.mp4,run,0:30,16,32,300"],
            ["run"],
            "duration, height, width, frames",
        ),
        (["File,Class,From,set", "a.mp4,run,police,B"], ["run"], "From, set"),
    ],
)
def test_other_columns_are_named_and_stop_nothing(desk, lines, classes, unused):
    manifest = read(sheet(desk, *lines))
    assert [name for name in manifest.classes if name != "normal"] == (classes or ["incident"])
    assert manifest.notes == [f"Columns of sheet.csv that were not used: {unused}."]


def test_the_sheet_of_bustle_label_has_no_unused_column(desk):
    rows = ["a.mp4,0,10.0,normal,0.1,model", "a.mp4,10,20.0,abnormal,0.3,model"]
    manifest = read(sheet(desk, "path,start,end,label,departing_share,labelled_by", *rows))
    assert incidents(manifest) == [(10, 20, "abnormal")]
    assert ["model-labelled" in note for note in manifest.notes] == [True]


def test_normal_labels_mark_no_incident(desk):
    rows = [
        "a.mp4,0,15,no fight",
        "a.mp4,15,17,fight",
        "a.mp4,17,32,NonViolence",
        "b.mp4,1,2,other",
        "b.mp4,5,6,Normal",
    ]
    manifest = read(sheet(desk, "path,start,end,label", *rows, "ten.mp4,-1,-1,none"))
    assert manifest.classes == ["normal", "fight", "other"]
    assert manifest.normal_labels == ["no fight", "NonViolence", "Normal", "none"]
    manifest = read(sheet(desk, "path,start,end,label", *rows[:2], *rows[3:]), normal=["other", "normal"])
    assert manifest.classes == ["normal", "fight", "no fight"]
    with pytest.raises(BustleError, match=r"data\.unit=frames"):
        read(sheet(desk, "path,start,end,label", "a.mp4,5,20,fight", "a.mp4,21,299,normal"))


def test_a_folders_incident_sheet_is_never_passed_over(tmp_path):
    (tmp_path / "incidents.csv").write_text("Datei,von,bis\nday1/a.mp4,1,2")
    with pytest.raises(BustleError, match="'Datei', 'von', 'bis'"):
        read(tmp_path)


@pytest.mark.parametrize("header", ["path,start,end", "File;Class", "path,start,end,label"])
def test_a_sheet_with_only_its_header_has_no_rows(desk, header):
    with pytest.raises(BustleError, match="No rows"):
        read(sheet(desk, header))


def test_files_that_are_passed_over_are_listed(tmp_path):
    used = ["a/1.mp4", "a/1.txt", "a/Thumbs.db", "a/.DS_Store", "b/clip/1.jpg", "b/clip.txt"]
    others = ["a/2.xyz", "a/cover.jpg", "a/day/3.zip", "b/clip/notes.doc"]
    for name in [*used, *others]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "scenes.csv").write_text("File,Scene ID,weather\na/1.mp4,1,sun\nb/clip,2,rain")
    manifest = Folder().read(tmp_path)
    assert [entry.path for entry in manifest.skipped] == [str(tmp_path / name) for name in others]
    assert ([s.scene for s in manifest.samples], manifest.notes[0][-8:]) == (["1", "2"], "weather.")
    (tmp_path / "b/1.png").touch()
    assert str(tmp_path / "a/2.xyz") in [entry.path for entry in Crops().read(tmp_path).skipped]
    (tmp_path / "a/1.mp4").unlink()
    with pytest.raises(BustleError, match=r"empty.*passed over: 4, such as .*1\.txt"):
        Folder().read(tmp_path)


def lines_of(printed):
    return {" ".join(line.replace("|", " ").split()) for line in printed.splitlines()}


def test_check_shows_how_a_sheet_was_read(bustle, desk):
    rows = ["ten.mp4,180,269,fight,dark", "ten.mp4,400,404,fight,", "ten.mp4,0,99,no fight,"]
    printed = bustle("check", sheet(desk, "Video,Begin,Stop,Behaviour,Notes", *rows), "data.unit=frames")
    assert lines_of(printed) >= {
        *("Video path", "Begin start, in frames, counted from 0", "Behaviour label", "Notes not used"),
        *("2 ten.mp4 fight 0:01:30 0:02:15", "fight alarm 2 0:00:47.5", "no fight normal 1 0:00:50"),
    }
    assert "is normal: 0:09:12.5" in printed


def test_check_shows_the_classes_of_clips_in_any_encoding(bustle, tmp_path, monkeypatch):
    data = moving_dataset(tmp_path / "data", ("safe", "싸움"), scenes=2, per_scene=1)
    (data / "safe" / os.fsdecode(b"\xff.xyz" if sys.platform == "linux" else b"a.xyz")).touch()
    printed = bustle("check", data, "normal=safe")
    assert lines_of(printed) >= {"safe normal 2 0:00:02", "싸움 alarm 2 0:00:02", "Other files, passed over: 1"}
    listed = sheet(data, "File,Class", "safe/s0_0.mp4,normal", "싸움/s1_0.mp4,싸움")
    for encoding in ("ascii", "cp1252"):
        monkeypatch.setattr(sys, "stdout", output := io.TextIOWrapper(io.BytesIO(), encoding, write_through=True))
        bustle("check", listed)
        print(json.dumps("싸움 🔥", ensure_ascii=False))
        printed = output.buffer.getvalue().decode(encoding)
        assert lines_of(printed) >= {"Class label", "2 safe/s0_0.mp4 normal", r"\uc2f8\uc6c0 alarm 1 0:00:01"}
        assert json.loads(printed.splitlines()[-1]) == "싸움 🔥"


def test_a_name_that_an_ascii_locale_cannot_open_gets_a_message(desk, monkeypatch):
    monkeypatch.setattr(sys, "getfilesystemencoding", lambda: "ascii")
    with pytest.raises(BustleError, match="PYTHONUTF8=1"):
        read(sheet(desk, "path,start,end", "café.mp4,1,2"))
