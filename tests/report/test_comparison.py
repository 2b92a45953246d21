import base64
import gzip
import json
import re
import shutil

import numpy as np
import pytest
from footage import rows_of
from report.fabricated import AWKWARD, fabricate, fabricate_anomaly
from sklearn.metrics import roc_auc_score

from bustle.report.figures.kinds import plots_of
from bustle.report.figures.roc import mean_curve, roc_curves
from bustle.report.grid_report import publish_grid
from bustle.report.html import markup, page
from bustle.report.results import Result, Results
from bustle.report.run_report import show_run, write_run_page
from bustle.runs.folder import Run
from bustle.sweep.experiment import Experiment, Figure


def content_of(folder):
    packed = re.search(r'id="content">([^<]*)', (folder / "report.html").read_text())[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def test_a_comparison_has_a_page_figures_and_tables_and_keeps_the_users_files(bustle, tmp_path):
    fabricate(tmp_path / "all/first", AWKWARD, bare=True)
    fabricate(tmp_path / "all/deeper/second", AWKWARD, 30, seed=1, bare=True)
    fabricate(tmp_path / "all/earlier/old")
    fabricate(tmp_path / "all/running", record={"finished": False})
    printed = bustle("report", "all", "all/first", "--out", out := tmp_path / "out")
    assert [row["run"] for row in rows_of(out / "results.csv")] == ["deeper/second", "first"]
    assert "running, which is not finished" in printed
    assert "do not compare directly" in (out / "results.tex").read_text()
    assert (out / "figures/roc.pdf").read_bytes().startswith(b"%PDF")
    assert (out / "figures/confusion-matrix.png").read_bytes().startswith(b"\x89PNG")

    (out / "figures/mine.png").write_text("mine")
    bustle("report", "all/first", "--out", out)
    assert sorted(file.stem for file in out.glob("figures/*.png")) == ["confusion-matrix", "mine", "roc"]
    assert "already holds a run.json" in bustle("report", "all", "--out", "all/first", code=2)


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("run.json", "[]", "run is damaged"),
        ("metrics.json", "{}", "run is damaged: 'protocol' is missing"),
        ("predictions.csv", "id,fold\n1", "run is damaged"),
        ("config.yaml", "!!python/object/apply:print [1]", "run is damaged"),
        ("tables/bad.csv", "a,b\n1", "bad.csv is damaged"),
    ],
)
def test_damage_is_named(bustle, tmp_path, file, text, message):
    fabricate_anomaly(tmp_path / "run", 10, 10)
    (tmp_path / "run" / file).write_text(text)
    assert message in bustle("report", "run", code=2)


def test_folders_without_runs(bustle, tmp_path):
    assert "no such folder" in bustle("report", "nowhere", code=2)
    assert "holds no runs" in bustle("report", tmp_path, code=2)


def test_a_run_cannot_show_files_from_outside_its_folder(bustle, tmp_path):
    (tmp_path / "private.csv").write_text("name\nunlisted")
    fabricate(tmp_path / "run", bare=True, record={"tables": [{"file": "../../private.csv"}]})
    (tmp_path / "run/tables").mkdir()
    write_run_page(Run(tmp_path / "run"))
    assert "unlisted" not in (tmp_path / "run/report.html").read_text()
    (tmp_path / "run/tables/link.csv").symlink_to(tmp_path / "private.csv")
    assert "leads out of its run folder" in bustle("report", "run", code=2)


def test_two_streams_and_evaluations_borrow_thumbnails(tmp_path):
    fabricate(rgb := tmp_path / "modality=rgb")
    for borrower in (tmp_path / "modality=two_stream", rgb / "evaluations/other"):
        fabricate(borrower, bare=True)
        shutil.copy(rgb / "sources.csv", borrower)
        write_run_page(Run(borrower))
        assert content_of(borrower)["runs"][0]["pictures"] == list(range(40))


@pytest.mark.parametrize("classes", [("abnormal", "normal"), ("normal", "abnormal"), ("a", "b", "c")])
def test_roc_agrees_with_scikit_learn_and_thinning_keeps_its_area(tmp_path, classes):
    labels, _ = fabricate(tmp_path, classes, 1500, bare=True)
    curves, scores = roc_curves(run := Run(tmp_path)), run.predictions.scores
    expected = np.mean([roc_auc_score(labels == index, scores[:, index]) for index in range(len(classes))])
    curve, auc = mean_curve(curves)
    false, true = curve.thinned()
    assert (auc, np.trapezoid(true, false)) == (pytest.approx(expected), pytest.approx(expected, abs=1e-3))
    assert len(false) <= 202
    assert [curve.name for curve in curves] in (["abnormal"], ["a", "b", "c"])


def test_a_runs_own_tables_and_charts(tmp_path, capsys):
    fabricate_anomaly(tmp_path, 12_000)
    show_run(run := Run(tmp_path))
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("Events found", "0.3333", "91.2 (85–95)", "12.5", "12,000 test frames"))
    assert "Scores" not in printed

    (plot,) = plots_of(Results(Experiment(), [Result({}, run)]), [Figure("", "charts", file="scores.csv")])
    first, (series,) = plot.panels[0], plot.panels[0].series
    assert ([panel.title for panel in plot.panels], first.level, first.shaded) == (["v0", "v1"], 0.5, [(1200, 1300)])
    assert (len(series.x) <= 1202, series.x[np.argmax(series.y)]) == (True, 1234)

    write_run_page(run)
    (listed,) = content_of(tmp_path)["runs"]
    assert (len(listed["labels"]), np.sum(listed["counts"])) == (2000, 12_000)


def test_an_experiment_of_tables_and_charts_alone(tmp_path):
    for name in "ab":
        fabricate_anomaly(tmp_path / name, 20, 20)
    figures = [Figure("Figure 3", "charts", file="events.csv")]
    cells = [Result({"data": name}, Run(tmp_path / name)) for name in "ab"]
    experiment = Experiment(paper="P", metrics=[], tables=["events.csv"], figures=figures)
    publish_grid(tmp_path, Results(experiment, cells), page=True)
    assert (tmp_path / "results.md").read_text().startswith("## Events found")
    assert r"b & wrong way & 9 & 1 \\" in (tmp_path / "results.tex").read_text()
    assert [panel["title"] for panel in content_of(tmp_path)["plots"][0]["panels"]] == ["a", "b"]
    assert (tmp_path / "figures/figure-3.pdf").exists()


def test_without_plotly_the_figures_are_pictures(tmp_path, monkeypatch):
    monkeypatch.setattr(markup.importlib.util, "find_spec", lambda name: None)
    monkeypatch.setattr(page, "plotly_js", markup.plotly_js.__wrapped__)
    fabricate(tmp_path, bare=True)
    write_run_page(Run(tmp_path))
    assert (tmp_path / "report.html").read_text().count("data:image/png") == 2
