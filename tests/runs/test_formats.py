"""Every format version opens. `tests/formats/<version>/` holds a tiny run, trained on `footage.py`'s clips."""

import json
import shutil
from pathlib import Path

import pytest
from footage import moving_dataset, rows_of, scores_of
from frozen import FROZEN, edit_json, edit_weights

import bustle as package
from bustle.support.formats import FORMATS

VERSIONS = sorted(folder.name for folder in FROZEN.iterdir())


def test_the_newest_version_is_frozen():
    table = FROZEN / VERSIONS[-1] / "table"
    record, frozen = (json.loads(file.read_text()) for file in (table / "seed=0/run.json", table / "table.json"))
    header = edit_weights(shutil.copytree(table / "seed=0", Path("run")), {})
    stated = {"run": record["format"], "split": record["split_format"], "table": frozen["format"]}
    assert stated | {"weights": header["format"]} == FORMATS


@pytest.mark.parametrize("version", VERSIONS)
def test_each_version_gives_the_scores_that_it_gave(bustle, tmp_path, version):
    run = shutil.copytree(FROZEN / version, tmp_path / "frozen") / "table/seed=0"
    moving_dataset(tmp_path / "footage", scenes=5, per_scene=1)
    bustle("evaluate", run, "--out", "again")
    assert scores_of(tmp_path / "again") == pytest.approx(scores_of(run), abs=0.1)  # Encoders and flow may change.
    for row in rows_of(run / "predictions.csv"):
        assert package.load(run).predict(row["path"]).label == row["predicted"] == row["label"]


@pytest.mark.parametrize("version", VERSIONS)
def test_each_version_is_reported(bustle, tmp_path, version, monkeypatch):
    monkeypatch.setattr("bustle.report.html.page.Report.write_figures", lambda *_: None)
    bustle("report", FROZEN / version / "table", "--out", "out")
    assert [row["accuracy"] for row in rows_of(tmp_path / "out/results.csv")] == ["1.0"]


@pytest.mark.parametrize(
    ("kind", "command", "change"),
    [
        ("run", "evaluate", lambda run, newer: edit_json(run / "run.json", {"format": newer})),
        ("split", "evaluate", lambda run, newer: edit_json(run / "run.json", {"split_format": newer})),
        ("weights", "evaluate", lambda run, newer: edit_weights(run, {"format": newer})),
        ("table", "report", lambda run, newer: edit_json(run.parent / "table.json", {"format": newer})),
    ],
)
def test_a_newer_version_is_refused(bustle, tmp_path, kind, command, change):
    run = shutil.copytree(FROZEN / VERSIONS[-1], tmp_path / "frozen") / "table/seed=0"
    change(run, newer := FORMATS[kind] + 1)
    printed = bustle(command, run.parent if kind == "table" else run, code=2)
    assert f"has {kind} format {newer}, which needs a newer Bustle" in printed
