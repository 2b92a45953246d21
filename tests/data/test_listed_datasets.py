"""HMDB51, Kinetics, and mmaction2's and pytorchvideo's lists."""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from footage import metrics_of, rows_of
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bustle.data.adapters.hmdb51 import HMDB51
from bustle.data.adapters.kinetics import Kinetics
from bustle.data.adapters.listed import MISSING
from bustle.data.adapters.lists import Lists
from bustle.data.recordings import frames_of
from bustle.support.errors import BustleError
from bustle.sweep.config import Configs
from bustle.sweep.sources import Finder

HEADER = "label,youtube_id,time_start,time_end,split"


def write(root, *clips, **texts):
    """Empty clips, and text files: `a__b_txt` is `a/b.txt`."""
    files = {".".join(name.replace("__", "/").rsplit("_", 1)): text for name, text in texts.items()}
    for name, text in (dict.fromkeys(clips, "") | files).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8", newline="")
    return root


def parts(manifest):
    return {sample.id: (sample.label, sample.split) for sample in manifest.samples}


def layouts(path):
    return [source.layout for source in Finder(Configs(None), [path]).detected()]


def hmdb(root, videos="hmdb51_org", splits="testTrainMulti_7030_splits"):
    """In split n, the source `n` tests, `n + 1` is unused, and the other two train."""
    for label in ("brush_hair", "run"):
        names = {f"#{n}_A_[b];c.d_{label}_u_nm_np1_fr_goo_{take}.avi": n for n in range(1, 5) for take in (0, 1)}
        write(root, *(f"{videos}/{label}/{name}" for name in names))
        for split in (1, 2, 3):
            rows = [f"{name} {({split: 2, split + 1: 0}).get(n, 1)} \n" for name, n in names.items()]
            write(root, **{f"{splits}__{label}_test_split{split}_txt": "".join(rows)})
    return root


@pytest.mark.parametrize("split", [1, 2, 3])
def test_hmdb51s_splits_are_those_that_pytorchvideo_reads(tmp_path, split):
    from pytorchvideo.data.hmdb51 import Hmdb51LabeledVideoPaths

    manifest = HMDB51(split).read(hmdb(tmp_path))
    theirs = {
        path: (facts["label"], part)
        for part in ("train", "test")
        for path, facts in Hmdb51LabeledVideoPaths.from_dir(tmp_path / "testTrainMulti_7030_splits", split, part)
    }
    assert parts(manifest) == theirs
    assert {s.scene for s in manifest.samples if s.split == "test"} == {
        f"#{split}_A_[b];c.d_{label}" for label in manifest.classes
    }
    assert not manifest.skipped
    assert "uses 4 of the clips for neither" in manifest.notes[1]


def test_hmdb51s_layouts_and_faults(tmp_path):
    mmaction = write(hmdb(tmp_path / "a", "videos", "annotations"), hmdb51_train_split_1_videos_txt="run/x.avi 0")
    inside = hmdb(tmp_path / "b", ".", "test_train_splits/testTrainMulti_7030_splits")
    for path in (mmaction, mmaction / "videos", inside):
        assert layouts(path) == ["hmdb51"]
        assert sum(sample.split == "test" for sample in HMDB51().read(path).samples) == 4

    renamed, lost, *_ = sorted((mmaction / "videos/run").iterdir())
    renamed.rename(renamed.with_name(renamed.name.replace("[b];", "_b__")).with_suffix(".mp4"))
    lost.unlink()
    manifest = HMDB51().read(mmaction)
    assert (len(manifest.samples), [(s.path, s.cause) for s in manifest.skipped]) == (11, [(str(lost), MISSING)])

    write(mmaction, annotations__run_test_split2_txt="\na.avi 3")
    (mmaction / "annotations/run_test_split3.txt").unlink()
    for split, message in [(2, "row 2: expected"), (3, "run_test_split3.txt is missing"), (4, "1, 2 and 3")]:
        with pytest.raises(BustleError, match=message):
            HMDB51(split).read(mmaction)
    shutil.rmtree(mmaction / "annotations")
    assert len(HMDB51().read(mmaction).samples) == 15


def kinetics(root, name, test="youtube_id,time_start,time_end,split\nddddddddddd,0,10,test"):
    clips = [("train", "air_drumming", "-a_aaaaaaaa", 7), ("train", "zumba", "bbbbbbbbbbb", 0)]
    clips += [("val", "zumba", "ccccccccccc", 120), ("test", "zumba", "ddddddddddd", 0)]
    return write(
        root,
        *(name.format(part=p, label=label, id=i, times=f"{t:06}_{t + 10:06}") for p, label, i, t in clips),
        annotations__train_csv=f'{HEADER}\n"air drumming",-a_aaaaaaaa,7,17,train\nzumba,bbbbbbbbbbb,0.0,10.0,train\n'
        "zumba,eeeeeeeeeee,5,15,train\nyoga,fffffffffff,5,15,train",
        annotations__validate_csv=f"{HEADER}\nzumba,ccccccccccc,120,130,validate",
        annotations__test_csv=test,
    )


@pytest.mark.parametrize(
    "name", ["{part}/{id}_{times}.mp4", "videos_{part}/{label}/{id}_{times}.mp4", "{part}_256/{label}/{id}.mp4.webm"]
)
def test_kinetics_as_the_usual_downloads_name_it(tmp_path, name):
    root = kinetics(tmp_path, name)
    assert layouts(root) == layouts(root / "annotations/train.csv") == ["kinetics"]
    for path in (root, root / "annotations", root / "annotations/train.csv"):
        assert parts(manifest := Kinetics().read(path)) == {
            "-a_aaaaaaaa_000007_000017": ("air drumming", "train"),
            "bbbbbbbbbbb_000000_000010": ("zumba", "train"),
            "ccccccccccc_000120_000130": ("zumba", "val"),
        }
    assert manifest.classes == ["air drumming", "zumba"]
    assert [s.path for s in manifest.skipped] == [
        f"{n}_000005_000015.mp4" for n in ("zumba/" + "e" * 11, "yoga/" + "f" * 11)
    ]
    for note in ("2 of its 4 clips are not on disk", "1 rows have no label", "Only 2 of the 3 classes"):
        assert note in " ".join(manifest.notes)
    assert parts(Kinetics().read(root / "annotations/validate.csv")) == {"ccccccccccc_000120_000130": ("zumba", "")}
    with pytest.raises(BustleError, match="no row has a label"):
        Kinetics().read(root / "annotations/test.csv")


def test_kinetics_with_test_labels_replacements_and_other_cuts(tmp_path):
    root = kinetics(tmp_path, "{part}/{id}_{times}.mp4", f"{HEADER}\nzumba,ddddddddddd,0,10,test")
    mended = "replacement/replacement_for_corrupted_k400/bbbbbbbbbbb_000000_000010.mp4"
    write(root, mended, "train/eeeeeeeeeee_000050_000060.mp4")
    samples = Kinetics().read(root).samples
    assert [sample.split for sample in samples] == ["train", "train", "val", "test"]
    assert samples[1].path == root / mended
    assert [sample.split for sample in Kinetics(test_on="val").read(root).samples] == ["train", "train", "val"]
    assert Kinetics(videos=["train", "val"]).read(root).samples[1].path.parent.name == "train"
    write(root, annotations__test_csv=f"{HEADER}\nzumba,#NAME?,0,10,test")  # What Excel makes of an id with a `-`.
    with pytest.raises(BustleError, match="row 2"):
        Kinetics().read(root)


NAMES = st.text("ab12 ,.'#-é", max_size=8).map("x{}".format)


@given(st.dictionaries(NAMES, st.integers(0, 12), min_size=1, max_size=5), st.sampled_from([" ", "\t", "  "]))
def test_a_list_is_read_as_pytorchvideo_reads_it(labels, gap):
    from pytorchvideo.data.labeled_video_paths import LabeledVideoPaths

    with tempfile.TemporaryDirectory() as folder:
        text = "".join(f"{name}.mp4{gap}{label}\r\n" for name, label in labels.items())
        file = write(Path(folder), *(f"videos/{name}.mp4" for name in labels), all_csv=text) / "all.csv"
        theirs = {f"videos/{path}": (str(facts["label"]), "") for path, facts in LabeledVideoPaths.from_csv(str(file))}
        assert Lists().recognises(file)
        assert parts(Lists().read(file)) == theirs


def test_each_list_finds_its_own_folder_and_a_val_list_that_is_the_test_list_chooses_nothing(tmp_path):
    clips = [f"videos_{part}/{n}.mp4" for part in ("train", "val") for n in (1, 2)]
    rows = "1.mp4 0\n2.MP4 1\n"
    write(tmp_path, *clips, lists__k_train_txt=f"{rows}3.mp4 1", lists__k_val_txt=rows, lists__k_test_txt=rows)
    assert layouts(tmp_path) == layouts(tmp_path / "lists/k_val.txt") == ["lists"]
    manifest = Lists().read(tmp_path)
    assert [(s.id, s.split) for s in manifest.samples] == list(zip(clips, ["train"] * 2 + ["test"] * 2, strict=True))
    assert "Clips in both the val and the test list, which count only as test: 2." in manifest.notes
    assert [(s.path, s.cause) for s in manifest.skipped] == [(str(tmp_path / "videos_train/3.mp4"), MISSING)]

    shutil.copytree(tmp_path / "videos_train", tmp_path / "videos_train_small")
    with pytest.raises(BustleError, match="in both"):
        Lists().read(tmp_path)
    assert Lists(videos=["videos_train_small", "videos_val"]).read(tmp_path).samples[0].id == "videos_train_small/1.mp4"
    for folder in tmp_path.glob("videos_train*"):
        shutil.rmtree(folder)
    assert {sample.split for sample in Lists().read(tmp_path).samples} == {"test"}


@pytest.mark.parametrize("test", ["b/2.mp4", "b/2.mp4 -1"])
def test_unlabelled_rows_are_counted_and_left_out(tmp_path, test):
    write(tmp_path, "a/1.mp4", "b/1.mp4", "b/2.mp4", train_csv="a\\1.mp4,1", val_csv='"b/1.mp4";0', test_csv=test)
    manifest = Lists().read(tmp_path)
    assert (parts(manifest), manifest.classes) == ({"a/1.mp4": ("a", "train"), "b/1.mp4": ("b", "val")}, ["b", "a"])
    assert "test.csv: 1 rows have no label, and are left out." in manifest.notes


@pytest.mark.parametrize(
    "texts",
    [
        {"label_map_k2_txt": "\ufeff2 up\r\nsit down\r\n\r\n"},
        {"classInd_txt": "1 2 up\n2 sit down"},
        {"classes_csv": 'id,name\n1,"sit down"\n0,2 up'},
        {"kinetics_classnames_json": json.dumps({'"sit down"': 1, "2 up": 0})},
    ],
)
def test_label_maps(tmp_path, texts):
    write(tmp_path, "1.mp4", "2.mp4", train_txt="1.mp4 1\n2.mp4 0", **texts)
    assert [sample.label for sample in Lists().read(tmp_path).samples] == ["sit down", "2 up"]


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ({"train_txt": "a/1.mp4 0\nb/1.mp4 0 3"}, {}, "row 2: .* several labels"),
        ({"train_txt": "a/1.mp4 0\nb/1.mp4 walk"}, {}, "row 2: expected"),
        ({"train_txt": "a/1.mp4 0\nb/1.mp4"}, {}, "row 2: a number is missing"),
        ({"train_txt": "a 2 5 0"}, {}, "offsets"),
        ({"train_txt": "c/1.mp4 0"}, {}, "none of its clips is on disk"),
        ({"classes_txt": "b\na"}, {}, "makes 'a' class 1"),
        ({"classes_txt": "a"}, {}, "no name for the label 1"),
        ({"classes_txt": "a\n\nb"}, {}, "row 2 is empty"),
        ({"classes_txt": "a\na"}, {}, "twice"),
        ({"names_json": "[1]"}, {"labels": "names.json"}, "expected JSON"),
        ({"more_train_txt": "a/1.mp4 0"}, {}, "both training lists"),
        ({}, {"split": 2}, "split_2"),
        ({}, {"test_on": "val"}, "needs a val list"),
        ({}, {"videos": "absent"}, "no folder"),
        ({}, {"labels": "absent"}, "no such file"),
    ],
)
def test_lists_that_are_refused(tmp_path, texts, options, message):
    write(tmp_path, "a/1.mp4", "b/1.mp4", **{"train_txt": "a/1.mp4 0\nb/1.mp4 1"} | texts)
    with pytest.raises(BustleError, match=message):
        Lists(**options).read(tmp_path)


def test_numbered_splits_scenes_from_names_and_a_clip_with_two_labels(tmp_path):
    clips = [f"Run/v_Run_g0{group}_c01.avi" for group in (1, 2)]
    write(tmp_path, "annotations/x", *(f"videos/{clip}" for clip in clips), u_train_split_1_rawframes_txt="Run/x 9 0")
    for split in (1, 2):
        lists = {
            f"u_train_split_{split}_videos_txt": clips[split - 1],
            f"u_val_split_{split}_videos_txt": clips[-split],
        }
        write(tmp_path, **{name: f"{clip} 0" for name, clip in lists.items()})
    assert layouts(tmp_path) == ["lists"]
    assert [(s.scene, s.split) for s in Lists().read(tmp_path).samples] == [
        ("v_Run_g01", "train"),
        ("v_Run_g02", "val"),
    ]
    assert [s.split for s in Lists(split=2).read(tmp_path).samples] == ["val", "train"]
    write(tmp_path, u_val_split_1_videos_txt=f"{clips[0]} 1\n{clips[1]} 0")
    assert [entry.cause for entry in Lists().read(tmp_path).skipped] == ["it is listed as '1' and as '0'"]


def test_rawframes_give_their_listed_pictures_and_not_their_flow(tmp_path):
    (folder := tmp_path / "rawframes/take 2").mkdir(parents=True)
    for number in range(1, 5):
        for kind, level in (("img", 10 * number), ("flow_x", 255), ("flow_y", 255)):
            Image.fromarray(np.full((8, 8, 3), level, np.uint8)).save(folder / f"{kind}_{number:05}.png")
    (sample,) = Lists().read(write(tmp_path, train_txt="take 2 3 7", test_txt="take 2 3")).samples
    frames = [frame for frame in frames_of([sample]) if sample.start <= frame.index < sample.end]
    assert (sample.label, [frame.rgb().max() for frame in frames]) == ("7", [10, 20, 30])


def test_sheets_and_folders_of_datasets_are_still_what_they_were(tmp_path):
    own = write(tmp_path / "own", "a/1.mp4", "b/1.mp4", train_csv="Clips of 2026\npath,label\na/1.mp4,0\nb/1.mp4,1")
    assert layouts(own) == layouts(own / "train.csv") == ["folder"]
    hmdb(tmp_path / "all/hmdb51")
    for name in ("k400", "k600"):
        kinetics(tmp_path / "all" / name, "{part}/{id}_{times}.mp4")
    write(tmp_path / "all/ucf101", "UCF-101/Run/v_Run_g01_c01.avi", train_txt="Run/v_Run_g01_c01.avi 0")
    assert layouts(tmp_path / "all") == ["hmdb51", "kinetics", "kinetics", "ucf101"]


def listed_footage(root, footage):
    """Three splits, whose val and test lists are the same, and a clip that is not there."""
    shutil.copytree(footage, root)
    for split in (1, 2, 3):
        rows = {"train": ["down/gone.mp4 1"], "val": []}
        for clip in sorted(root.glob("*/*.mp4")):
            part = "val" if int(clip.name[1]) % 3 == split - 1 else "train"
            rows[part].append(f"{clip.relative_to(root)} {int(clip.parent.name == 'down')}")
        write(root, **{f"{p}_split_{split}_txt": "\n".join(own) for p, own in (rows | {"test": rows["val"]}).items()})
    return root


@pytest.mark.slow
def test_lists_go_through_check_train_and_evaluate_with_the_mean_over_their_splits(bustle, footage, tmp_path):
    data, out = listed_footage(tmp_path / "data", footage), tmp_path / "out"
    assert f"Listed, but not on disk: 1\n  {data}/down/gone.mp4" in bustle("check", data)
    words = ["train", "--data", data, "model=cnn3d", "scale=small", "train.epochs=1", "wandb.mode=disabled"]
    assert "data.split would have no effect" in bustle(*words, "data.split=2", "protocol=paper", code=2)
    printed = bustle(*words, "-m", "data.split=1,2,3", "--out", out)
    runs = [out / f"data.split={split}" for split in (1, 2, 3)]
    assert [metrics_of(run)["n_test"] for run in runs] == [16, 12, 12]
    assert {row["split"] for row in rows_of(runs[0] / "split.csv")} == {"train", "test"}
    each = [100 * metrics_of(run)["accuracy"] for run in runs]
    for text in (printed, *((out / name).read_text() for name in ("results.tex", "report.html"))):
        assert all(f"{value:.1f}" in text for value in (*each, np.mean(each)))
    bustle("evaluate", runs[1], "--data", data / "val_split_2.txt", "--out", tmp_path / "again")
    assert metrics_of(tmp_path / "again")["accuracy"] == metrics_of(runs[1])["accuracy"]
