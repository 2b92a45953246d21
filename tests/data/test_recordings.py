import datetime
import hashlib
import io
import tarfile
from dataclasses import replace

import numpy as np
import openpyxl
import pytest
from footage import numbered, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bustle.data.adapters.hajj import HajjV2
from bustle.data.adapters.incidents import Incidents
from bustle.data.adapters.normal_footage import NormalFootage
from bustle.data.adapters.ucsd import UCSD
from bustle.data.manifest import Incident
from bustle.data.recordings import abnormal_frames, readable
from bustle.data.sheets.times import seconds_in
from bustle.support.downloads import Download
from bustle.support.errors import BustleError
from bustle.sweep.config import Configs
from bustle.sweep.sources import Finder


def sheet(folder, text, name="incidents.csv"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def test_a_workbook_and_a_european_csv_say_the_same(yard):
    book = openpyxl.Workbook()
    book.active.append(["Notes only"])
    page = book.create_sheet()
    page.append(["Incidents in May"])
    page.append(["Path", "Start", "End", "Label"])
    page.append(["day 0.MP4", datetime.time(0, 0, 5, 500_000), datetime.timedelta(seconds=70), "Fight"])
    page.append([])
    page.append(["Day 1.mp4", 12, datetime.time(0, 45), "fight_x000D_\n"])  # Pasted with its line's end.
    page["C5"].number_format = "h:mm"  # What Excel makes of a typed 0:45.
    page.append(["Day 2.mp4"])
    book.save(yard / "book.xlsx")
    rows = ["Day 0.mp4;5,5;12:01:10 AM;Fight", "Day 1.mp4;0:00:12;45;FIGHT", "Day 2.mp4;;;"]
    text = "\r\n".join(["\ufeffsep=;", "path;start;end;label", *rows])
    for path in (yard / "book.xlsx", sheet(yard, text)):
        manifest = Incidents().read(path)
        assert [s.incidents for s in manifest.samples] == [
            (Incident(5.5, 70, "Fight"),),
            (Incident(12, 45, "Fight"),),
            (),
        ]
        assert manifest.classes == ["normal", "Fight"]


def test_every_bad_row_is_named(yard):
    rows = "Day 0.mp4,1,2\n\nDay 9.mp4,1,2\nDay 0.mp4,90,0:02:00\nDay 0.mp4,5,3\nDay 0.mp4,noon,3\nDay 0.mp4,5,\n"
    with pytest.raises(BustleError) as error:
        Incidents().read(sheet(yard, "path,start,end\n" + rows))
    causes = [
        "no such file",
        "past the end of Day 0.mp4, which lasts 0:01:40",
        "before the end",
        "not a time",
        "end is missing",
    ]
    for number, (line, cause) in enumerate(zip(str(error.value).splitlines(), causes, strict=True), 4):
        assert f"row {number}: " in line and cause in line


@given(st.integers(0, 30), st.integers(0, 59), st.integers(0, 599))
def test_clock_times(hours, minutes, tenths):
    seconds = 3600 * hours + 60 * minutes + tenths / 10
    assert seconds_in(f"{hours}:{minutes:02}:{tenths / 10:04.1f}", 1e9) == pytest.approx(seconds)


def test_minutes_and_seconds_are_ambiguous_only_where_an_hour_may_be_hidden():
    assert seconds_in("02:03.5", 3600) == 123.5
    with pytest.raises(ValueError, match="ambiguous"):
        seconds_in("02:03.5", 7200)


def test_a_comma_is_ambiguous_only_where_it_may_mark_thousands():
    assert seconds_in("1,234", 600) == 1.234
    with pytest.raises(ValueError, match="ambiguous"):
        seconds_in("1,234", 3600)


def ucsd(root, ped=2):
    test = root / f"UCSDped{ped}/Test"
    for clip in ("Train/Train001", "Test/Test001", "Test/Test002"):
        (folder := test.parent / clip).mkdir(parents=True)
        for number, frame in enumerate(numbered(10), 1):
            Image.fromarray(frame[..., 0]).save(folder / f"{number:03}.tif")
    (test / "Test002_gt").mkdir()
    Image.fromarray(np.eye(32, 48, dtype=np.uint8) * 255).save(test / "Test002_gt/frame007.bmp")
    lines = (
        "TestVideoFile = {{}};\nTestVideoFile{{end+1}}.gt_frame = [{}];\nTestVideoFile{{end+1}}.gt_frame = [1:2, 7:10];"
    )
    (test / f"UCSDped{ped}.m").write_text(lines.format("4:6"))
    (test / f"UCSDped{ped}.m~").write_text(lines.format("1:10"))
    return test


def test_ucsd_labels_and_masks_stay_aligned_past_a_corrupt_or_deleted_frame(tmp_path):
    test = ucsd(tmp_path)
    (test / "Test001/003.tif").write_bytes(b"II*\0broken")
    (test / "Test002/004.tif").unlink()
    train, first, second = readable(UCSD(2).read(tmp_path)).samples
    assert (train.split, train.incidents) == ("train", ())
    assert np.flatnonzero(abnormal_frames(first)).tolist() == [3, 4, 5]
    assert np.flatnonzero(abnormal_frames(second)).tolist() == [0, 1, 5, 6, 7, 8]
    assert [int(second.masks.at(index, (32, 48)).sum()) for index in (4, 5, 6)] == [0, 32, 0]


def test_hajjv2_labels_the_frames_with_the_chosen_classes(tmp_path):
    save(tmp_path / "Training/Videos/2.mp4", numbered(10))
    (labels := tmp_path / "Training/Labels").mkdir()
    rows = "2,3,a,4,5,6,7,running\n2,4,a,4,5,6,7,Running\n2,9,b,0,0,2,2,sitting\n"
    sheet(labels, "Video_No,Frame_No,Obj_Name,X,Y,Width,Height,Classes\n" + rows, "HajjDataset_V2_Train.csv.xls")
    (sample,) = readable(HajjV2().read(tmp_path)).samples
    assert np.flatnonzero(abnormal_frames(sample)).tolist() == [2, 3]
    assert np.argwhere(sample.masks.at(2, (32, 48)))[[0, -1]].tolist() == [[5, 4], [11, 9]]
    assert np.flatnonzero(abnormal_frames(HajjV2(["sitting"]).read(tmp_path).samples[0])).tolist() == [8]


@pytest.mark.parametrize(
    ("folders", "abnormal"),
    [(["December", "November"], [0, 0]), (["north_gate", "south_gate"], [0, 0]), (["Theft", "noTheft"], [0, 1])],
)
def test_folders_of_days_or_places_are_all_normal_footage(tmp_path, folders, abnormal):
    for name in folders:
        save(tmp_path / name / "1.mp4", numbered(4))
    assert [len(sample.incidents) for sample in NormalFootage().read(tmp_path).samples] == abnormal


def test_a_root_folder_of_anomaly_datasets(tmp_path):
    for ped in (1, 2):
        ucsd(tmp_path / "UCSD_Anomaly_Dataset.v1p2", ped)
    for name in ("Normal", "Abnormal"):
        save(tmp_path / f"Hajj-Crowd-2021/{name}/1.mp4", numbered(4 + len(name)))
    for gate in ("entrance", "exit"):
        save(tmp_path / f"subway/subway_{gate}_turnstiles.AVI", numbered(40), fps=4)
    configs = Configs()
    (entrance,) = Finder(configs, [tmp_path]).find("subway_entrance")
    spec = configs.spec("data", entrance.layout) | {"normal_minutes": 0.05}
    with pytest.raises(BustleError, match="no official labels"):
        entrance.read(spec)
    sheet(tmp_path / "subway", "path,start,end\nsubway_entrance_turnstiles.AVI,5,6\nsubway_exit_turnstiles.AVI,1,2")
    train, test = entrance.read(spec).samples
    assert (train.end, np.flatnonzero(abnormal_frames(test)).tolist()) == (12, [8, 9, 10, 11])
    found = Finder(configs, [tmp_path]).detected()
    assert [source.name for source in found] == ["hajj", "subway_entrance", "subway_exit", "ucsd_ped1", "ucsd_ped2"]
    hajj = readable(found[0].read(configs.spec("data", "hajj")))
    assert [abnormal_frames(sample).mean() for sample in hajj.samples] == [1, 0]
    assert len(Finder(configs, [tmp_path]).forced(["ucsd"])) == 2


def test_download_checks_the_hash_and_unpacks_only_inside_its_folder(bustle, tmp_path, monkeypatch):
    def offer(name, member, leads_to=""):
        entry = tarfile.TarInfo(member)
        entry.type, entry.linkname = tarfile.SYMTYPE if leads_to else tarfile.REGTYPE, leads_to
        with tarfile.open(archive := tmp_path / f"{name}.tar.gz", "w:gz") as files:
            files.addfile(entry, io.BytesIO())
        return Download(archive.as_uri(), hashlib.sha256(archive.read_bytes()).hexdigest())

    def download(source, code):
        monkeypatch.setattr("bustle.cli.download._DATASETS", {"ucsd": [source]})
        return bustle("download", "ucsd", "--out", tmp_path / "data", code=code)

    assert "not the expected file" in download(replace(offer("a", "x"), sha256="0"), 2)
    short = offer("short", "x")
    assert "not the expected file" in download(replace(short, sha256=short.sha256[:7]), 2)
    assert "outside" in download(offer("b", "../../escaped"), 2)
    assert "outside" in download(offer("link", "escaped", "../.."), 2)
    assert not [*tmp_path.rglob("escaped"), *(tmp_path / "data").iterdir()]
    download(offer("c", "UCSDped1/readme"), 0)
    assert (tmp_path / "data/ucsd/UCSDped1/readme").exists()
