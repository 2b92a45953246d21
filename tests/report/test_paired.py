import shutil

import numpy as np
import pytest
from footage import metrics_of, rows_of
from frozen import FROZEN
from report.fabricated import fabricate, fabricate_anomaly, write
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, recall_score, roc_auc_score

from bustle.evaluation.predictions import Predictions
from bustle.report.html.page import Report
from bustle.report.results import Result, Results
from bustle.report.tables.claims import pooled_test
from bustle.report.tables.paired import paired
from bustle.runs.folder import Run
from bustle.sweep.experiment import Experiment

CLASSES = ("calm", "fight", "fall")


@pytest.fixture(autouse=True)
def without_figures(monkeypatch):
    monkeypatch.setattr(Report, "write_figures", lambda self, folder: None)


def compared(*folders):
    return paired(Results(Experiment(), [Result({"run": folder.name}, Run(folder)) for folder in folders]))


def hashed(folder, hashes):
    write(folder, "sources", [{"id": f"c{i}", "video": video, "cut": "[0]"} for i, video in enumerate(hashes)])


def test_two_runs_get_the_test_and_their_classes_everywhere(bustle, tmp_path):
    labels, weak = fabricate(tmp_path / "weak", CLASSES, 300, skill=0.5, bare=True, metrics={"synthetic": True})
    _, strong = fabricate(tmp_path / "strong", CLASSES, 300, skill=3, seed=1, bare=True, metrics={"synthetic": True})
    printed = bustle("report", "weak", "strong", "--out", out := tmp_path / "out")
    (row,), by_class = rows_of(out / "paired.csv"), rows_of(out / "paired_classes.csv")
    assert (row["run"], row["against"], row["verdict"], row["synthetic"]) == ("strong", "weak", "better", "True")
    assert float(row["gain"]) == pytest.approx(np.mean(strong == labels) - np.mean(weak == labels))
    gains = recall_score(labels, strong, average=None) - recall_score(labels, weak, average=None)
    assert {r["class"]: float(r["gain"]) for r in by_class} == pytest.approx(dict(zip(CLASSES, gains, strict=True)))
    for text in (printed, *((out / name).read_text() for name in ("report.html", "results.tex", "results.md"))):
        assert "Paired test (simulated footage)" in text
        assert "By class: strong against weak (simulated footage)" in text

    fabricate(tmp_path / "other", CLASSES, 200, bare=True)
    printed, reason = (
        bustle("report", "weak", "other", "--out", out),
        "of their 300 and 200 test clips, 200 are the same",
    )
    assert all(reason in text for text in (printed, (out / "results.tex").read_text()))
    assert not list(out.glob("paired*"))


def test_with_one_clip_a_scene_it_is_mcnemars_test(tmp_path):
    for seed, name in enumerate("ab"):
        fabricate(tmp_path / name, count=120, skill=1 + seed, seed=seed, bare=True)
        write(tmp_path / name, "split", [r | {"scene": r["id"]} for r in rows_of(tmp_path / name / "split.csv")])
    (found,) = compared(tmp_path / "a", tmp_path / "b").overall
    exact = stats.binomtest(found.only_run_right, found.only_run_right + found.only_against_right).pvalue
    assert found.p == pytest.approx(exact, rel=0.1, abs=0.001)


def test_clips_are_matched_by_content_and_not_by_name_or_order(tmp_path):
    fabricate(first := tmp_path / "first", bare=True)
    hashed(first, range(40))
    shutil.copytree(first, moved := tmp_path / "moved")
    for name in ("predictions", "split", "sources"):
        write(moved, name, [row | {"id": f"new/{row['id']}"} for row in reversed(rows_of(moved / f"{name}.csv"))])
    (same,) = compared(first, moved).overall
    assert (same.gain, same.p, same.only_run_right, same.only_against_right) == (0, 1, 0, 0)

    shutil.copytree(first, other := tmp_path / "other")
    hashed(other, range(100, 140))
    assert "none are the same" in compared(first, other).notes[0]
    hashed(other, [1, 0, *range(2, 40)])
    assert "different labels to 2 of their 40" in compared(first, other).notes[0]


def test_where_the_runs_disagree_on_scenes_the_coarser_ones_count(tmp_path):
    fabricate(weak := tmp_path / "weak", count=200, skill=0, bare=True)
    fabricate(strong := tmp_path / "strong", count=200, skill=5, bare=True)
    write(weak, "split", [row | {"scene": i // 50} for i, row in enumerate(rows_of(weak / "split.csv"))])
    assert {compared(*order).overall[0].verdict for order in [(weak, strong), (strong, weak)]} == {"undecided"}


def test_the_test_is_of_the_leading_figure(tmp_path):
    found = []
    for seed, name in enumerate("ab"):
        found.append(fabricate(tmp_path / name, CLASSES, 7, seed=seed, metrics={"chance": 0.3, "majority_share": 0.4}))
        fabricate_anomaly(tmp_path / f"frames-{name}", 200, 10, seed=seed)
        (file := tmp_path / f"frames-{name}/metrics.json").write_text(
            file.read_text().replace("pixel_auc", "false_alarm_share")
        )
    (balanced,) = compared(tmp_path / "a", tmp_path / "b").overall
    assert balanced.gain == pytest.approx(balanced_accuracy_score(*found[1]) - balanced_accuracy_score(*found[0]))
    frames = [tmp_path / "frames-a", tmp_path / "frames-b"]
    aucs = [roc_auc_score(one.labels, one.scores[:, 1]) for one in (Run(folder).predictions for folder in frames)]
    assert (auc := compared(*frames).overall[0]).measure == "auc"
    assert auc.gain == pytest.approx(aucs[1] - aucs[0])


@pytest.mark.slow
@pytest.mark.parametrize("count", [12, 100])
def test_the_test_of_aucs_holds_its_level_and_finds_a_gain(count):
    rng, scenes = np.random.default_rng(count), np.arange(count).repeat(10)
    labels = (rng.random(len(scenes)) < 0.3).astype(int)

    def detector(skill):
        score = skill * labels + rng.normal(size=len(scenes)) + rng.normal(0, 0.7, count)[scenes]
        return Predictions([""] * len(scenes), 0 * scenes, scenes, labels, np.c_[-score, score])

    def decided(skill, trials):
        return np.mean(
            [pooled_test([(detector(skill), detector(1), "")], "auc").p_value() < 0.05 for _ in range(trials)]
        )

    assert decided(1, 200) <= 0.05
    assert count < 100 or decided(2, 20) >= 0.9


def test_runs_of_the_first_release_are_paired(bustle, tmp_path):
    for number, record in enumerate(sorted(FROZEN.glob("1/tasks/*/run.json"))):
        shutil.copytree(record.parent, copy := tmp_path / str(number))
        (found,) = compared(record.parent, copy).overall
        assert (found.gain, found.n_test) == (0, metrics_of(copy)["n_test"])
    assert number >= 2
