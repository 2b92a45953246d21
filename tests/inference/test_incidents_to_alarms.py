"""Ground that drifts across is normal, and ground that drifts down is an incident."""

import json
import shutil

import numpy as np
import pytest
from footage import TINY, metrics_of, rows_of, save, scores_of, texture

import bustle as package
from bustle import video
from bustle.cli import main

FPS, INCIDENTS = 8, [(20, 23), (61, 66), (100, 102)]
RECIPE = [*TINY, "model=resnet3d", "modality=flow", "train.epochs=8"]


class Ground:
    def __init__(self, seed=0):
        self.image, self.offset, self.step = texture(seed), np.zeros(2, int), (0, 1)

    def __call__(self, _=None):
        self.offset += self.step
        return np.roll(self.image, self.offset, (0, 1))


def record(path, seed, incidents=INCIDENTS, seconds=160):
    ground, frames = Ground(seed), []
    for index in range(seconds * FPS):
        ground.step = (1, 0) if any(start <= index / FPS < end for start, end in incidents) else (0, 1)
        frames.append(ground())
    return save(path, frames, FPS)


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("yard")
    rows = [
        f"{record(folder / f'{day}.mp4', day).name},0:{a // 60:02}:{a % 60:02},{b},slide"
        for day in range(3)
        for a, b in INCIDENTS
    ]
    (folder / "incidents.csv").write_text("\n".join(["path,start,end,label", *rows]))
    return folder / "incidents.csv"


@pytest.fixture(scope="module")
def run(sheet):
    out = sheet.parent / "run"
    assert main(["train", "--data", str(sheet), "--out", str(out), *RECIPE]) == 0
    return out


def test_training_on_a_sheet_catches_the_test_incidents(run):
    metrics = metrics_of(run)
    assert (metrics["n_incidents"], metrics["incidents_caught"], metrics["false_alarms_per_hour"]) == (3, 1, 0)
    assert 0 < metrics["delay_seconds"] < 1.5 and metrics["normal_hours"] == pytest.approx(150 / 3600)
    parts = {row["path"]: row["split"] for row in rows_of(run / "recordings.csv")}
    assert sorted(parts.values()) == ["test", "train", "val"]
    assert all(parts[row["path"]] == row["split"] for row in rows_of(run / "split.csv"))


def test_false_alarms_join_the_training_windows(bustle, tmp_path):
    """One stretch of the normal time looks like the incidents, and is too short to be drawn by chance."""
    for day in range(2):
        record(tmp_path / f"{day}.mp4", day, [(10, 14), (50, 51.5)], seconds=90)
    (tmp_path / "a.csv").write_text("path,start,end\n0.mp4,10,14\n1.mp4,10,14\n")
    assert "cut from 3 min of recordings" in bustle("train", "--data", "a.csv", "--out", "run", *RECIPE)
    added = rows_of(tmp_path / "run/split.csv")[-metrics_of(tmp_path / "run")["n_false_alarms_added"] :]
    assert 0 < len(added) < 4 and all(r["label"] == "normal" and 49 < int(r["start"]) / FPS < 52 for r in added)


def test_a_wanted_rate_sets_the_threshold_or_is_refused(bustle, run, sheet, tmp_path):
    moved = shutil.copytree(run, tmp_path / "moved")
    assert "Too little footage" in bustle("evaluate", moved, "false_alarms_per_hour=1", code=2)
    assert "Too little footage" in bustle("train", "--data", sheet, *RECIPE, "false_alarms_per_hour=1", code=2)
    assert package.load(moved).rule.threshold == 0.5
    assert "threshold is now" in bustle("evaluate", moved, "false_alarms_per_hour=100")
    assert package.load(moved).rule.threshold == json.loads((moved / "alarm.json").read_text())["threshold"] < 0.5

    printed = bustle("evaluate", run, "--data", sheet, "--out", tmp_path / "strict", "alarm.min_seconds=4")
    assert "the run trained on it" in printed and "false alarms an hour" in printed
    assert metrics_of(tmp_path / "strict")["incidents_caught"] == pytest.approx(1 / 3)


def test_predict_finds_the_events_at_another_frame_rate_and_from_an_array(bustle, run, tmp_path):
    frames = video.read(record(tmp_path / "a.mp4", 7, [(6, 10)], seconds=16))
    save(tmp_path / "in/fast.mp4", frames.repeat(3, 0), 3 * FPS)
    bustle("predict", run, tmp_path / "in", "--out", tmp_path / "out")
    (row,), (event,) = rows_of(tmp_path / "out/events.csv"), package.load(run).predict(frames).events
    for label, *times in ((row["label"], row["start"], row["end"]), (event.label, event.start, event.end)):
        assert (label, *map(float, times)) == ("slide", pytest.approx(6, abs=0.5), pytest.approx(10, abs=0.5))
    assert len(video.read(tmp_path / "out/fast.annotated.mp4")) == 3 * len(frames)


@pytest.mark.parametrize(
    "recipe",
    [
        [*TINY, "model=resnet3d", "modality=two_stream", "folds=2"],
        [
            "encoder.backbone=test_resnet",
            "+encoder.pretrained=false",
            "clip.size=64",
            "clip.crop=64",
            *TINY[-2:],
            "train.epochs=3",
        ],
    ],
    ids=["two streams in folds", "default recipe"],
)
@pytest.mark.slow
def test_a_copied_run_predicts_its_own_test_clips_and_exports(bustle, footage, tmp_path, monkeypatch, recipe):
    bustle("train", "--data", footage, "--out", tmp_path / "run", *recipe)
    rows = rows_of(tmp_path / "run/predictions.csv")
    copies = [shutil.copy(row["path"], tmp_path / f"{number}.mp4") for number, row in enumerate(rows)]
    moved = shutil.move(tmp_path / "run", tmp_path / "elsewhere")
    monkeypatch.setenv("BUSTLE_CACHE", str(tmp_path / "new cache"))
    bustle("predict", moved, *copies, "--out", tmp_path / "out", "--no-video")
    labels, events = rows_of(tmp_path / "out/labels.csv"), rows_of(tmp_path / "out/events.csv")
    assert (
        [row["predicted"] for row in labels] == [row["label"] for row in events] == [row["predicted"] for row in rows]
    )
    assert [float(row["score_down"]) for row in labels] == pytest.approx(scores_of(moved)[:, 1], abs=1e-4)

    # A long video that repeats a clip gives windows like that clip, whichever way they share their work.
    model, long = package.load(moved), video.read(record(tmp_path / "long.mp4", 3, [], seconds=6))
    assert model.predict(long).scores["down"] == pytest.approx(model.predict(long[16:24]).scores["down"], abs=0.1)
    assert "ONNX Runtime is within" in bustle("export", moved)
