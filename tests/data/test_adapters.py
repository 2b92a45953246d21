import pytest

from bustle.data.adapters.crowd11 import Crowd11
from bustle.data.adapters.folder import Folder
from bustle.data.adapters.ucf import UCF11, UCF15, UCF50, UCF101
from bustle.support.errors import BustleError
from bustle.sweep.config import Configs
from bustle.sweep.sources import Finder


def lay_out(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def described(manifest, *fields):
    return [tuple(getattr(sample, field) for field in fields) for sample in manifest.samples]


def test_class_folders_with_junk_frame_folders_and_an_archives_top_folder(tmp_path):
    junk = ["top/.DS_Store", "top/a/._1.mp4", "top/a/Thumbs.db", "top/a/2.mp4~", "__MACOSX/a/1.mp4"]
    lay_out(tmp_path, "top/a/10.MP4", "top/a/9.avi", "top/b/clip/1.jpg", "top/b/day/x.mkv", *junk)
    assert described(Folder().read(tmp_path), "id", "label") == [
        ("a/9.avi", "a"),
        ("a/10.MP4", "a"),
        ("b/clip", "b"),
        ("b/day/x.mkv", "b"),
    ]


def test_split_folders_with_one_base_name_in_both_classes(tmp_path):
    lay_out(tmp_path, "Train/Fight/1.avi", "Train/NonFight/1.avi", "val/fight/1.avi", "Train/Fight/2.avi")
    manifest = Folder().read(tmp_path)
    assert manifest.classes == ["Fight", "NonFight"]
    assert described(manifest, "label", "split")[1:] == [("Fight", "train"), ("NonFight", "train"), ("Fight", "val")]


def test_videos_outside_the_classes_are_listed(tmp_path):
    manifest = Folder().read(lay_out(tmp_path, "train/a/1.mp4", "test/a/1.mp4", "spare/a/1.mp4", "train/2.mp4"))
    assert [entry.path for entry in manifest.skipped] == [
        str(tmp_path / "spare/a/1.mp4"),
        str(tmp_path / "train/2.mp4"),
    ]


def test_a_class_called_train(tmp_path):
    assert Folder().read(lay_out(tmp_path, "train/1.mp4", "bus/1.mp4")).classes == ["bus", "train"]


def test_a_sheet_typed_on_windows(tmp_path):
    lay_out(tmp_path, "clips/a.mp4", "clips/b.mp4")
    (sheet := tmp_path / "labels.csv").write_text(
        "Path;Label;Scene;Split\nCLIPS\\B.MP4;y;2;Test\n./clips/a.mp4;x;1;train"
    )
    assert described(Folder().read(sheet), "path", "label", "scene", "split") == [
        (tmp_path / "clips/a.mp4", "x", "1", "train"),
        (tmp_path / "clips/b.mp4", "y", "2", "test"),
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("scenes.csv", "path,scene\na/1.mp4,x", "no scene for 1 of the clips, such as b/1.mp4"),
        ("scenes.csv", "path,scene\na/1.mp4,x\na/1.mp4,y", "row 3: a/1.mp4 already has another scene"),
        ("labels.csv", "path,label\na/1.mp4,x\na/1.mp4,y", "row 3: a/1.mp4 is listed before"),
        ("labels.csv", "path,label,split\na/1.mp4,x,dev", "row 2: the split must be"),
        ("labels.csv", "path,label,scene\na/1.mp4,x,1\nb/1.mp4,y,", "row 3: the scene is missing"),
        ("labels.csv", "path,label,start,end\na/1.mp4,x,1,2", "An incident sheet needs"),
    ],
)
def test_sheets_that_contradict_themselves(tmp_path, name, text, message):
    (lay_out(tmp_path, "a/1.mp4", "b/1.mp4") / name).write_text(text)
    with pytest.raises(BustleError, match=message):
        Folder().read(tmp_path if name == "scenes.csv" else tmp_path / name)


def test_crowd11_cut_clips(tmp_path):
    manifest = Crowd11().read(lay_out(tmp_path, "10_7_0_a_b_1.avi", "2_15_3_x.MP4", "2_15_3_y.mp4", "._2_1_1_x.mp4"))
    assert described(manifest, "label", "scene") == [("Laminar Flow", "15"), ("Laminar Flow", "15"), ("No Crowd", "7")]


def test_crowd11_sources_with_a_dead_link(tmp_path):
    lay_out(tmp_path, "VOI/pond5/a_1.mp4")
    rows = ["a_1.mp4;2;5;105;0.5;0.25;0.6;0.5;pond5;1;0"] * 2 + ["gone.mp4;0;0;100;0;0;1;1;youtube;2;0"]
    (tmp_path / "preprocessing.csv").write_text("\n".join(rows))
    manifest = Crowd11().read(tmp_path / "VOI")
    assert (
        described(manifest, "label", "start", "end", "box_xywh")
        == [("Laminar Flow", 5, 105, (0.5, 0.25, 0.6, 0.5))] * 2
    )
    assert len({sample.id for sample in manifest.samples}) == 2
    assert [entry.path for entry in manifest.skipped] == [str(tmp_path / "VOI/youtube/gone.mp4")]

    (tmp_path / "preprocessing.csv").write_text(f"{rows[0]}\n{rows[0].replace(';2;', ';11;')}")
    with pytest.raises(BustleError, match="row 2"):
        Crowd11().read(tmp_path)


@pytest.fixture
def datasets(tmp_path):
    lay_out(
        tmp_path,
        "UCF11_updated_mpg/basketball/v_shooting_01/v_shooting_01_02.mpg",
        "UCF11_updated_mpg/basketball/Annotation/v_shooting_01_02.xgtf",
        "UCF11_updated_mpg/walking/v_walk_dog_25/v_walk_dog_25_01.mpg",
        "UCF50/Billiards/v_Billards_g03_c01.avi",
        "UCF50/Biking/v_Biking_g03_c01.avi",
        "ucf101/UCF-101/HandstandPushups/v_HandStandPushups_g01_c01.avi",
        "ucf101/UCF-101/Biking/v_Biking_g08_c02.avi",
        "ucf101/UCF-101/Diving/v_Diving_g08_c02.avi",
        "ucf101/ucfTrainTestlist/classInd.txt",
    )
    sides = [
        "Biking/v_Biking_g08_c02.avi 11\r\nDiving/v_Diving_g08_c02.avi 26\r\n",
        "HandstandPushups/v_HandStandPushups_g01_c01.avi\r\n",
    ]
    for number, (train, test) in (("01", sides), ("02", sides[::-1])):
        (tmp_path / f"ucf101/ucfTrainTestlist/trainlist{number}.txt").write_bytes(train.encode())
        (tmp_path / f"ucf101/ucfTrainTestlist/testlist{number}.txt").write_bytes(test.encode())
    return tmp_path


def test_ucf_labels_come_from_folders_and_scenes_from_groups(datasets):
    assert described(UCF11().read(datasets / "UCF11_updated_mpg"), "scene") == [("basketball/01",), ("walking/25",)]
    assert described(UCF50().read(datasets / "UCF50"), "label", "scene")[1] == ("Billiards", "Billiards/03")
    assert UCF15().read(datasets / "ucf101").classes == ["Biking", "Diving"]


@pytest.mark.parametrize("where", ["ucf101", "ucf101/UCF-101"])
def test_ucf101s_official_splits(datasets, where):
    assert described(UCF101(1).read(datasets / where), "split") == [("train",), ("train",), ("test",)]
    assert described(UCF101(2).read(datasets / where), "split") == [("test",), ("test",), ("train",)]
    assert not UCF101().read(datasets / where).whole


def test_layouts_are_recognised_alone_and_under_a_root(datasets):
    def found(*paths):
        return sorted(source.name for source in Finder(Configs(), paths).detected())

    lay_out(datasets, "crowds/1_2_3_a.mp4", "mine/fight/1_2_3_a.mp4", "mine/calm/1_2_3_b.mp4")
    assert found(datasets) == ["crowd11", "ucf101", "ucf11", "ucf50"]
    assert found(datasets / "UCF50", datasets / "mine") == ["mine", "ucf50"]
    assert found(datasets / "ucf101/UCF-101") == ["ucf101"]
    assert found() == ["synthetic"]


@pytest.mark.parametrize(("name", "unsure"), [("UCF50", False), ("footage", True)])
def test_clips_that_could_be_ucf101s_are_not_credited_to_ucf50_alone(tmp_path, name, unsure):
    (folder := tmp_path / name / "Biking").mkdir(parents=True)
    (folder / "v_Biking_g01_c01.avi").touch()
    (note,) = UCF50().read(folder.parent).notes
    assert "Reddy" in note and ("Soomro" in note) == unsure
