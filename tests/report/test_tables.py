from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from report.fabricated import fabricate

from bustle.report.figures.kinds import plots_of
from bustle.report.results import Result, Results
from bustle.report.tables.claims import judge
from bustle.report.tables.grid import leading_tables, main_table
from bustle.report.tables.text import TextTable
from bustle.runs.folder import Run
from bustle.sweep.experiment import Claim, Experiment, Figure, select


def run_with(right, of=100):
    predictions = SimpleNamespace(ids=list(range(of)), correct=np.arange(of) < right, scenes=np.arange(of))
    metrics = {"accuracy": right / of, "accuracy_low": 0.1, "accuracy_high": 0.9, "synthetic": False}
    return SimpleNamespace(predictions=predictions, metrics=metrics, figures=metrics, rows=lambda name: [])


def test_claims_are_supported_contradicted_or_undecided():
    cells = [Result({"loss": name}, run_with(right)) for name, right in {"a": 80, "b": 60, "c": 79}.items()]
    claims = [Claim("loss", "a", "b"), Claim("loss", "b", "c"), Claim("loss", "a", "c"), Claim("loss", "a", "absent")]
    verdicts = judge(Results(Experiment(claims=claims), cells))
    assert [(v.verdict, round(v.gain, 2)) for v in verdicts] == [
        ("supported", 0.2),
        ("contradicted", -0.19),
        ("undecided", 0.01),
    ]


def test_protocols_stand_side_by_side_and_seeds_are_averaged():
    scores = {("paper", "0"): 90, ("paper", "1"): 94, ("by_scene", "0"): 70, ("by_scene", "1"): 70}
    cells = [
        Result({"protocol": protocol, "seed": seed}, run_with(right)) for (protocol, seed), right in scores.items()
    ]
    table = main_table(Results(Experiment(), cells))
    assert (table.header, table.rows) == (["accuracy, paper", "accuracy, by_scene"], [["92.0 ± 2.8", "70.0 ± 0.0"]])


def test_a_gap_to_the_published_value_shows_only_where_all_matches():
    experiment = select("cnn3d/table3")["cnn3d/table3"]
    cells = [
        Result({"data": "ucf11"}, run_with(80), dataset="ucf11", as_published=True),
        Result({"data": "ucf101"}, run_with(80), dataset="ucf101"),
        Result({"data": "mine"}, run_with(80), dataset="folder"),
        Result({"data": "ucf50"}, None, "not run", "ucf50"),
    ]
    assert [row[2:] for row in main_table(Results(experiment, cells)).rows if row[1] == "accuracy"] == [
        ["80.0 (10–90)", "85.2 (ours -5.2)"],
        ["80.0 (10–90)", "79.9"],
        ["80.0 (10–90)", "unknown"],
        ["not run", "82.2"],
    ]


def test_the_published_confusion_matrices_give_the_stated_contradiction():
    matrices = [
        np.array(list(table.published_confusion.values()))
        for table in select("cnn3d").values()
        if table.published_confusion
    ]
    assert [(matrix.trace(), matrix.sum()) for matrix in matrices] == [(240, 314), (305, 400)]


def test_shares_plain_numbers_and_missing_values():
    run = run_with(80)
    run.figures |= {
        "auc": 0.9,
        "auc_low": 0.8,
        "auc_high": 0.95,
        "f1_abnormal": 0.5,
        "delay_seconds": 1.26,
        "eer": None,
    }
    metrics = ["auc", "f1_abnormal", "delay_seconds", "eer", "pixel_auc"]
    table = main_table(Results(Experiment(metrics=metrics), [Result({}, run)]))
    assert table.header == ["AUC", "F1 (abnormal)", "delay (s)", "EER", "pixel AUC"]
    assert table.rows == [["90.0 (80–95)", "50.0", "1.3", "–", "–"]]


def test_names_stay_text_in_markdown_and_latex():
    table = TextTable("T", ["class"], [["50%_a&b|<i>"]])
    assert r"| 50%\_a\&b\|\<i\> |" in table.markdown()
    assert r"50\%\_a\&b\textbar{}\textless{}i\textgreater{} \\" in table.latex()


def grid_of(axis, scores):
    cells = [
        Result({"loss": loss, axis: str(number)}, run_with(right, 1000))
        for loss, own in scores.items()
        for number, right in enumerate(own)
    ]
    return Results(Experiment(claims=[Claim("loss", "a", "b")]), cells)


@pytest.mark.parametrize(("axis", "name"), [("seed", "seeds"), ("data.split", "splits")])
def test_a_claim_uses_every_repeat(axis, name):
    lucky = grid_of(axis, {"a": [900, 700, 710], "b": [700, 710, 700]})
    steady = grid_of(axis, {"a": [770, 765, 775], "b": [700, 705, 705]})
    (by_luck,), (real,) = judge(lucky), judge(steady)
    assert (by_luck.verdict, real.verdict) == ("undecided", "supported")
    assert by_luck.gain == real.gain == pytest.approx(0.2 / 3)
    assert by_luck.low < 0 < real.low
    table, *_, claims = leading_tables(steady)
    assert table.rows == [["a", "77.0 ± 0.5"], ["b", "70.3 ± 0.3"]]
    assert f"over 3 {name}" in table.caption
    assert (claims.header[-1], claims.rows[0][-1]) == (name, "3")


def test_with_seeds_and_splits_the_spread_is_that_of_each_seeds_mean():
    scores = {("0", "1"): 60, ("0", "2"): 80, ("1", "1"): 62, ("1", "2"): 82}
    cells = [Result({"data.split": split, "seed": seed}, run_with(right)) for (seed, split), right in scores.items()]
    table = main_table(Results(Experiment(), cells))
    assert table.rows == [["71.0 ± 1.4"]]
    assert "over 2 seeds, each the mean over 2 splits" in table.caption


def test_figures_show_the_mean_over_seeds_or_else_the_first(tmp_path):
    cells = []
    for number, (loss, seed) in enumerate(product("ab", "01")):
        fabricate(tmp_path / str(number), bare=True, metrics={"accuracy": 0.5 + number / 10})
        cells.append(Result({"loss": loss, "seed": seed}, Run(tmp_path / str(number))))
    figures = [Figure("", kind, metrics=["accuracy"]) for kind in ("bars", "grid", "confusion")]
    bars, grid, confusion = plots_of(Results(Experiment(grid={"loss": ["a", "b"]}), cells), figures)
    assert [(one.x, one.y) for one in bars.panels[0].series] == [
        (["a"], [pytest.approx(55)]),
        (["b"], [pytest.approx(75)]),
    ]
    assert [(one.x, one.y) for one in grid.panels[0].series] == [(["a", "b"], pytest.approx([55, 75]))]
    assert [panel.title for panel in confusion.panels] == ["a, seed=0", "b, seed=0"]
