"""Runs of every task and default recipe that the first release made, with an untrained backbone on generated footage.

Beside each run, `<name>.json` holds what that release predicted for `probe.mp4`. The footage is kept in `generated/`,
since a run knows its clips by their bytes, and each version of FFmpeg writes others.
"""

import json
import shutil
from pathlib import Path

import pytest
from footage import metrics_of, rows_of, scores_of
from frozen import FROZEN

import bustle as package
from bustle.support.errors import BustleError

TASKS = FROZEN / "1/tasks"
NAMES = sorted(file.stem for file in TASKS.glob("*.json"))
CLOSE = 0.02  # Another processor rounds otherwise.


def by_id(run):
    return dict(zip((row["id"] for row in rows_of(run / "predictions.csv")), scores_of(run)[:, 1], strict=True))


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    shutil.copytree(TASKS / "generated", desk := tmp_path_factory.mktemp("desk"), dirs_exist_ok=True)
    for name in NAMES:
        run = shutil.copytree(TASKS / name, desk / name)
        if "weights/encoder.safetensors" in (run / "run.json").read_text():
            shutil.copy(TASKS / "encoder.safetensors", run / "weights")
    return desk


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_it_evaluates_predicts_reports_and_exports_as_it_did(bustle, desk, name, monkeypatch):
    monkeypatch.chdir(desk)
    run, again = Path(name), Path(f"{name}-again")
    bustle("evaluate", run, "--out", again)
    if (run / "recordings.csv").exists():
        before, after = (rows_of(folder / "tables/alarm_curve.csv") for folder in (run, again))
        for column in ("threshold", "caught", "false_alarms"):
            assert [float(row[column]) for row in after] == pytest.approx([float(r[column]) for r in before], abs=CLOSE)
    if name != "sheet":  # Its own test scores are those of windows, and an evaluation slides over the recording.
        assert by_id(again) == pytest.approx(by_id(run), abs=CLOSE)

    expected, found = json.loads((TASKS / f"{name}.json").read_text()), package.load(run).predict("probe.mp4")
    assert found.curve == pytest.approx(expected["curve"], abs=CLOSE) and found.label == expected["label"]
    assert [event.label for event in found.events] == [label for label, *_ in expected["events"]]
    assert "ONNX Runtime is within" in bustle("export", run)
    monkeypatch.setattr("bustle.report.html.page.Report.write_figures", lambda *_: None)
    bustle("report", run, "--out", f"{name}-report")
    (row,) = rows_of(Path(f"{name}-report/results.csv"))
    assert float(row["accuracy"]) == metrics_of(run)["accuracy"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_it_gives_a_videos_features_or_says_why_not(desk, name):
    model = package.load(desk / name)
    if model.task.name == "clip":
        assert model.embed(desk / "probe.mp4").std() > 0
    else:
        with pytest.raises(BustleError, match="gives a video no features"):
            model.embed(desk / "probe.mp4")
