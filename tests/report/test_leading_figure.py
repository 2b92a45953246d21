"""The figure that is seen first, and what is said when a score could mislead."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from report.fabricated import fabricate_anomaly

from bustle.cli.grid import which_cells
from bustle.data.cache.ingest import Clip
from bustle.data.cache.thumbnails import Length
from bustle.data.manifest import Sample
from bustle.data.splits.clips import OWN_SPLIT, Split
from bustle.evaluation.frames import frame_metrics
from bustle.evaluation.headline import headline
from bustle.report.comparison import compare
from bustle.report.discovery import find
from bustle.report.results import Result, Results
from bustle.report.run_report import run_notes, run_report, show_run
from bustle.report.tables.grid import main_table
from bustle.report.tables.unanswered import unanswered
from bustle.runs.folder import Run
from bustle.runs.results import write_scores
from bustle.support.formats import write_json
from bustle.support.sheets import write_rows
from bustle.sweep.experiment import Experiment

SWEEP = Experiment(metrics=["accuracy", "balanced_accuracy", "f1"])


def scored(name, labels, answers, trained="", notes=(), classes="fn"):
    """A run on one clip a scene, with a letter for each test clip, for its answer, and for each training clip."""
    folder, parts = Path(name).absolute(), ["test"] * len(labels) + ["train"] * len(trained)
    clips = [
        Clip(Sample(str(i), Path("x"), c, f"s{i}"), str(i), Length(1, 1, 1, 1)) for i, c in enumerate(labels + trained)
    ]
    rows = [
        {
            "id": clip.sample.id,
            "path": "x",
            "start": 0,
            "end": 1,
            "label": clip.sample.label,
            "scene": clip.sample.scene,
        }
        | {"fold": 0, "split": part}
        for clip, part in zip(clips, parts, strict=True)
    ]
    write_rows(folder / "split.csv", list(rows[0]), rows)
    split, scores = (
        Split(clips, [row["scene"] for row in rows], [parts]),
        np.eye(len(classes))[[*map(classes.index, answers)]],
    )
    write_scores(
        folder, split, classes, scores, np.zeros(len(labels), bool), {"protocol": "by_scene", "synthetic": False}
    )
    record = {"format": 1, "finished": True, "files": [], "name": name, "dataset": "yard", "classes": list(classes)}
    write_json(folder / "run.json", record | {"notes": list(notes)})
    return Run(folder)


def as_grid(experiment, *runs):
    return main_table(Results(experiment, [Result({"model": run.folder.name}, run) for run in runs]))


def test_a_constant_answer_on_unbalanced_classes_leads_with_chance_everywhere(capsys):
    labels = "n" * 200 + "fff"
    useless, good = scored("useless", labels, "n" * 203), scored("good", labels, "f" * 10 + "n" * 190 + "fff")
    assert useless.metrics["accuracy"] > good.metrics["accuracy"]
    assert re.fullmatch(
        r"balanced accuracy 50.0% \(.* to .*; chance 50.0%; no better than .*\)", headline(useless.metrics)
    )
    assert "no better" not in headline(good.metrics) + "".join(run_notes(good))
    show_run(useless)
    assert "Warning: the model is no better than always answering one class" in capsys.readouterr().out
    summary = run_report(useless).tables[0]
    assert summary.header[:3] == ["balanced accuracy", "chance", "accuracy"]
    assert summary.rows[0][0].startswith("50.0 (") and summary.rows[0][1] == "50.0"
    for table in (as_grid(SWEEP, useless, good), compare(find(["useless", "good"])).tables[0]):
        assert table.header[1:4] == ["balanced accuracy", "chance", "accuracy"]
        assert [row[1][:4] for row in table.rows] == ["50.0", "97.5"]
        assert "No better than always answering one class (1 of 2 runs)" in table.caption
    paper = as_grid(Experiment(paper="A paper"), useless)
    assert paper.header[1] == "accuracy" and "one class has 98.5% accuracy" in paper.caption


def test_balanced_classes_keep_accuracy():
    run = scored("run", "nf" * 50, "nf" * 45 + "fn" * 5)
    assert headline(run.metrics).startswith("accuracy 90.0% (")
    assert run_report(run).tables[0].header[0] == as_grid(SWEEP, run).header[1] == "accuracy"
    assert not run_notes(run) and "one class" not in as_grid(Experiment(paper="A paper"), run).caption


@pytest.mark.parametrize(
    ("trained", "notes", "reason"),
    [
        ("fn", [], "one scene, s8"),
        ("ffn", [OWN_SPLIT], "own split"),
        ("ffn", [], "no split"),
        ("", [], "has none of it"),
    ],
)
def test_no_score_hides_an_untested_class(trained, notes, reason):
    run = scored("run", "n" * 8, "n" * 8, trained, notes)
    assert {run.metrics[name] for name in ("balanced_accuracy", "precision", "recall", "f1", "auc")} == {None}
    assert headline(run.metrics) == "no balanced accuracy ('f' not tested)"
    assert re.match(f"Not tested: 'f', because .*{reason}", run_notes(run)[0])
    report = run_report(run)
    assert (report.tables[0].header[0], report.tables[0].rows[0][0]) == ("balanced accuracy", "–")
    assert report.tables[-1].rows == [["f", "0", "–", "–", "–"], ["n", "8", "–", "100.0", "–"]]
    report.write_page(run.folder)
    assert reason in (run.folder / "report.html").read_text(encoding="utf-8")
    whole = scored("whole", "nf", "nf")
    for table in (as_grid(SWEEP, run, whole), compare(find(["run", "whole"])).tables[0]):
        assert table.rows[0][1] == "–" and "Not tested: 'f' (1 of 2 runs)" in table.caption


def test_the_tested_classes_get_a_score_under_its_own_name():
    run = scored("run", "aaab", "aaaa", classes="abc")
    assert headline(run.metrics).startswith(
        "no balanced accuracy ('c' not tested), balanced accuracy on tested classes 50"
    )
    assert run_report(run).tables[0].header[:3] == [
        "balanced accuracy",
        "balanced accuracy on tested classes",
        "chance",
    ]


def test_an_older_run_keeps_its_numbers_and_gets_the_warnings():
    folder = scored("run", "n" * 8, "n" * 8, "ffn").folder
    stored = {
        "accuracy": 1.0,
        "balanced_accuracy": 1.0,
        "f1": 1.0,
        "n_test": 8,
        "protocol": "by_scene",
        "synthetic": False,
    }
    (folder / "metrics.json").write_text(json.dumps(stored))
    report = run_report(Run(folder))
    assert report.tables[0].rows == [["100.0"] * 3]
    assert "Not tested: 'f'" in report.results.notes[0] and "leave out" in report.results.notes[1]


def test_scores_by_frame_lead_with_the_auc():
    fabricate_anomaly(folder := Path("frames"))
    run = Run(folder)
    write_json(folder / "metrics.json", run.metrics | frame_metrics(run.predictions, run.classes))
    run = Run(folder)
    assert headline(run.metrics) == "AUC 0.912 (0.850 to 0.950)"
    assert run_report(run).tables[0].header[0] == as_grid(SWEEP, run).header[1] == "AUC"


@pytest.mark.parametrize(
    ("chosen", "prefix"),
    [(range(6), ""), ([0, 1, 2], "model=a: "), ([0, 1], "model=a, 2 of 3 runs: "), ([0, 4], "2 of 6 runs: ")],
)
def test_a_warning_in_a_table_says_which_cells_it_is_about(chosen, prefix):
    cells = [SimpleNamespace(axes={"model": model, "loss": loss}) for model in "ab" for loss in "xyz"]
    assert which_cells([cells[index] for index in chosen], cells) == prefix


def test_the_latex_holds_no_path_of_a_clip_that_was_left_out():
    run = scored("run", "fn", "fn")
    write_rows(run.folder / "skipped.csv", ["path", "cause"], [{"path": "/home/me/a.mp4", "cause": "it is empty"}])
    run_report(run).write_texts(run.folder)
    assert "/home/me" in (run.folder / "results.md").read_text()
    assert "/home/me" not in (run.folder / "results.tex").read_text()


@pytest.mark.parametrize(("grid", "notes"), [({}, 0), ({"loss": ["bce"]}, 1)])
def test_top5_with_two_classes_is_remarked_on_only_where_a_table_asked_for_it(grid, notes):
    experiment = Experiment(grid=grid, metrics=["accuracy", "top5_accuracy"])
    assert len(unanswered(Results(experiment, [Result({}, scored("run", "fn", "fn"))]))) == notes
