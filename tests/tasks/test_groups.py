import json
import shutil

import numpy as np
import pytest
import yaml
from footage import metrics_of, rows_of, save
from safetensors.torch import load_file

from bustle import load, video
from bustle.cli import main
from bustle.data.adapters.aihub import AIHub
from bustle.data.simulator.street import film_street
from bustle.evaluation.scoring import ScoringOptions

STREET = ["data.scenes=8", "data.takes=2", "data.frames=24", "data.width=192"]
UNTRAINED = ["encoder.backbone=test_resnet", "+encoder.pretrained=false", "clip.size=48", "clip.crop=48"]
QUIET = ["machine.threads=1", "wandb.mode=disabled"]


def street_video(path, *takes):
    """Takes of (fight, frames), one after another in an unseen scene. Returns the true boxes."""
    parts = [film_street(seed=9, scene=0, take=0, fight=fight, frames=count, width=192) for fight, count in takes]
    save(path, np.concatenate([frames for frames, _ in parts]), fps=24)
    boxes = [people for _, own in parts for people in own]
    rows = (f"{i},-1,{a},{b},{c - a},{d - b}" for i, people in enumerate(boxes, 1) for a, b, c, d in people)
    path.with_suffix(".txt").write_text("\n".join(rows))
    return boxes


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("groups")
    assert main(["train", "task=group", "folds=2", "--out", str(out), *STREET, *UNTRAINED, *QUIET]) == 0
    return out


def test_clip_labels_teach_who_fights_and_when_but_not_the_bystanders(bustle, run, tmp_path):
    assert metrics_of(run)["accuracy"] > 0.9
    boxes = street_video(path := tmp_path / "yard, [1].mp4", (False, 48), (True, 48), (False, 48))
    bustle("predict", run, path, "--out", tmp_path / "out")
    (event,) = rows_of(tmp_path / "out/events.csv")
    assert list(event) == ["path", "start", "end", "label", "confidence", "group"]
    assert (event["label"], float(event["start"]), float(event["end"])) == ("violence", 2, pytest.approx(4, abs=0.05))

    drawn = video.read(tmp_path / "out/yard, [1].annotated.mp4").astype(int)
    assert drawn.shape == video.read(path).shape
    alert = (np.abs(drawn - (215, 30, 30)).max(-1) < 40) & (np.abs(drawn - video.read(path)).max(-1) > 40)
    pair = boxes[72][:2]
    assert alert[72, :, int(pair[:, 0].min()) : int(pair[:, 2].max())].sum() > 50
    assert not alert[5].any()
    assert "already holds an events.csv" in bustle("predict", run, path, "--out", tmp_path / "out", code=2)


def test_a_moved_run_predicts_its_own_labels_from_the_videos(bustle, run, tmp_path, monkeypatch):
    moved, rows = shutil.copytree(run, tmp_path / "moved"), rows_of(run / "predictions.csv")
    (moved / "weights/rgb-fold1.safetensors").unlink()
    record = json.loads((moved / "run.json").read_text())
    (moved / "run.json").write_text(json.dumps(record | {"files": []}))
    rows = [row for row in rows if row["fold"] == "0"]
    monkeypatch.setenv("BUSTLE_CACHE", str(tmp_path / "new cache"))
    bustle("predict", moved, *(row["path"] for row in rows), "--out", tmp_path / "out")
    alarmed = {event["path"] for event in rows_of(tmp_path / "out/events.csv")}
    assert alarmed == {row["path"] for row in rows if row["predicted"] == "violence"}


@pytest.mark.slow
def test_a_stream_is_scored_in_whole_spans_and_the_model_exports(bustle, run, tmp_path):
    street_video(path := tmp_path / "yard.mp4", (True, 72))
    intervals = list(load(run).scorer.score_unbroken(video.decode(path), ScoringOptions(path, live=True, threads=1)))
    assert [(interval.start, interval.score > 0.5) for interval in intervals] == [(0, True)]
    assert "ONNX Runtime is within" in bustle("export", run, "--out", tmp_path / "groups.onnx")


def test_nobody_and_unreadable_videos(bustle, run, tmp_path):
    for name in ("empty", "broken"):
        street_video(tmp_path / f"in/{name}.mp4", (True, 24))
    (tmp_path / "in/empty.txt").write_text("")
    (tmp_path / "in/broken.mp4").write_text("no video")
    assert "broken.mp4: not a video" in bustle("predict", run, tmp_path / "in", "--out", tmp_path / "out", code=1)
    assert rows_of(tmp_path / "out/events.csv") == []
    assert len(video.read(tmp_path / "out/empty.annotated.mp4")) == 24


@pytest.mark.slow
def test_the_three_tables_with_the_real_mobilenet(bustle, tmp_path):
    printed = bustle("reproduce", "glbrf", "--out", tmp_path, *STREET, *QUIET, "group.crops=40", "train.epochs=1")
    assert printed.count("model=glbrf_finetuned: accuracy") == 0, "Table 5 shares Table 3's run"
    for table, figures in (("table3", [9, 10, 11, 12, 13]), ("table4", [14, 15, 16]), ("table5", [17, 18])):
        page = (tmp_path / "glbrf" / table / "report.html").read_text()
        assert all(f"Figure {number}:" in page for number in figures)
        assert "simulated footage" in page
    glbrf, resnet, i3d = rows_of(tmp_path / "glbrf/table5/results.csv")
    # 2,309,602 as Keras counts, less the 34,112 running statistics of MobileNetV2's batch norms.
    assert (int(glbrf["parameters"]), glbrf["published_accuracy"]) == (2_309_602 - 34_112, "0.98")
    assert float(i3d["dataset_mb"]) > float(resnet["dataset_mb"]) > 0
    assert len(rows_of(tmp_path / "glbrf/table5/claims.csv")) == 2

    table = tmp_path / "glbrf/table5"
    cells = [table / f"model={name}" for name in ("glbrf_finetuned", "resnet3d")]
    configs = [yaml.safe_load((cell / "config.yaml").read_text()) for cell in cells]
    assert configs[0]["loss"] == configs[1]["loss"]
    assert not any(config["clip"]["augment"] for config in configs)
    assert len({tuple(row["id"] for row in rows_of(cell / "predictions.csv")) for cell in cells}) == 1

    street_video(path := tmp_path / "yard.mp4", (True, 12))
    for model in ("glbrf_finetuned", "i3d"):
        bustle("predict", tmp_path / f"glbrf/table5/model={model}", path, "--out", tmp_path / model)
        assert len(video.read(tmp_path / model / "yard.annotated.mp4")) == 12


@pytest.mark.slow
def test_fine_tuning_changes_the_backbone_and_the_run_exports(bustle, tmp_path):
    words = ["model=glbrf_finetuned", "model.backbone=test_resnet", "+model.pretrained=false", *STREET, *QUIET]
    stems = []
    for epochs in (1, 2):
        out = tmp_path / str(epochs)
        bustle("train", "--out", out, *words, "group.crops=16", "clip.size=32", f"train.epochs={epochs}")
        stems.append(load_file(out / "weights/rgb-fold0.safetensors")["network.backbone.conv1.0.weight"])
    assert 0 < (stems[0] - stems[1]).abs().max() < 0.01, "one more step of Adam from the same start"
    assert "ONNX Runtime is within" in bustle("export", out, "--out", tmp_path / "glbrf.onnx")
    assert "clip.frames must be 1" in bustle("train", *words, "clip.frames=4", code=2)


def test_only_the_fighters_crops_get_the_label_and_a_video_stays_on_one_side(bustle, tmp_path):
    bustle("train", "model=glbrf", "--out", tmp_path, *STREET, *UNTRAINED, *QUIET, "train.epochs=1")
    rows = [
        row | cut for row, cut in zip(rows_of(tmp_path / "split.csv"), rows_of(tmp_path / "sources.csv"), strict=True)
    ]
    assert len({(row["path"], row["split"]) for row in rows}) == len({row["path"] for row in rows})
    fights = [row for row in rows if row["label"] == "violence"]
    assert len(fights) == len(rows) / 2 == 32
    for row in fights:
        frame, _, (left, _, width, _) = json.loads(row["cut"])
        truth = np.loadtxt(row["path"].replace(".mp4", ".txt"), delimiter=",")
        pair = truth[(truth[:, 0] == frame + 1) & (truth[:, 1] <= 2)]
        assert all(left < (x + w / 2) / 192 < left + width for x, w in pair[:, [2, 4]])

    bustle("evaluate", tmp_path, "data=synthetic", *STREET, "--out", tmp_path / "clips")
    tested = {row["path"] for row in rows_of(tmp_path / "clips/predictions.csv")}
    assert tested == {row["path"] for row in rows if row["split"] == "test"}


def test_exported_crops_train_once_sorted(bustle, tmp_path):
    assert "model-labelled" in bustle("crops", "--out", tmp_path / "crops", *STREET, "clip.size=48", "clip.crop=48")
    next((tmp_path / "crops/_unsorted").iterdir()).rename(tmp_path / "crops/normal/scene000__moved.png")
    bustle("train", "--data", tmp_path / "crops", "--out", tmp_path / "run", *UNTRAINED, *QUIET, "train.epochs=1")
    rows = rows_of(tmp_path / "run/split.csv")
    assert len(rows) == 65
    assert len({(row["id"].split("/")[1][:8], row["split"]) for row in rows}) == 8
    assert "is not empty" in bustle("crops", "--out", tmp_path / "crops", code=2)
    assert "still pictures" in bustle("train", "--data", tmp_path / "crops", "model=default", code=2)


XML = """<annotation><header><duration>00:00:05.0</duration><fps>24</fps><frames>120</frames></header>
<event><eventname>assault</eventname><starttime>00:00.0</starttime><duration>00:05.0</duration></event>
<object><objectname>person_1</objectname>
<action><actionname>kicking</actionname><frame><start>48</start><end>60</end></frame></action>
<action><actionname>falldown</actionname><frame><start>110</start><end>119</end></frame></action></object>
<object><action><actionname>punching</actionname><frame><start>55</start><end>71</end></frame></action></object>
</annotation>"""


def test_ai_hub_is_labelled_by_actions_and_only_its_pieces_are_read(bustle, tmp_path, monkeypatch):
    for take in range(4):
        path = tmp_path / f"이상행동/01.폭행/{take}-1/{take}-1_cam01_assault01.mp4"
        street_video(path, (False, 48), (True, 24 + take), (False, 48 - take))
        path.with_suffix(".xml").write_text(XML if take else XML[:-9])
    manifest = AIHub(clearance_frames=10).read(tmp_path / "이상행동")
    pieces = [(sample.label, sample.start, sample.end) for sample in manifest.samples if sample.scene == "1-1"]
    assert pieces == [("violence", 48, 72), ("normal", 0, 38), ("normal", 82, 100)]
    assert [entry.path[-25:] for entry in manifest.skipped] == ["1/0-1_cam01_assault01.xml"]

    read, decode = [], video.decode_parts
    monkeypatch.setattr(video, "decode_parts", lambda *where: (read.append(f) or f for f in decode(*where)))
    words = ["task=group", "detector=mot", "data.clearance_frames=10", *UNTRAINED, *QUIET]
    bustle("train", "--data", tmp_path / "이상행동", "--out", tmp_path / "run", *words)
    assert len(read) == 2 * 3 * (24 + 38 + 18), "each piece is read to check it, and again to describe its groups"
    assert metrics_of(tmp_path / "run")["n_test"] == 3
