"""Which classes raise an alarm: decided once, by one rule, and stored in the run."""

import json
import shutil

import numpy as np
import pytest
from footage import TINY, metrics_of, moving_dataset, rows_of, save, sliding
from frozen import FROZEN, edit_json
from hypothesis import given
from hypothesis import strategies as st

import bustle as package
from bustle.cli import main
from bustle.data.adapters.normal_footage import NormalFootage
from bustle.data.normal import sounds_normal
from bustle.evaluation.scoring import LabelScore
from bustle.runs.folder import Run
from bustle.runs.migrations import implied_normal
from bustle.support.errors import BustleError

RECIPE = [*TINY, "model=resnet3d", "modality=flow", "train.epochs=8"]
NORMAL = [
    "normal",
    "Normal_Videos",
    "noFight",
    "no fight",
    "NO_FIGHT",
    "Non-Violence",
    "NonViolent",
    "none",
    "no_theft",
]
OTHERS = ["no_helmet", "NoMask", "no parking", "no_fall_protection", "not_breathing", "safe", "other", "abnormal"]


def test_only_a_name_that_can_mean_nothing_else_is_normal():
    assert [name for name in [*NORMAL, *OTHERS, "background", "negative", "November"] if sounds_normal(name)] == NORMAL


@given(st.lists(st.integers(1, 1000), min_size=3, max_size=6, unique=True), st.integers(1, 2))
def test_an_alarm_beats_normal_exactly_when_the_likeliest_class_is_one(weights, count):
    scores = np.array(weights) / sum(weights)
    found = LabelScore.of(scores, range(count))
    assert (found.score > 0.5) == (scores.argmax() >= count) and found.label == count + scores[count:].argmax()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Helmets move across, and their absence moves down."""
    site = tmp_path_factory.mktemp("site")
    moving_dataset(site / "clips", ("helmet", "no_helmet"))
    for name, motion in (("with", (2, 0)), ("without", (0, 2))):
        save(site / f"{name}.mp4", sliding(50, *motion, frames=40))
    assert main(["train", "--data", str(site / "clips"), "--out", str(site / "run"), *RECIPE]) == 0
    return site


def test_no_helmet_is_not_normal_and_a_stream_asks_before_it_starts(bustle, site, tmp_path):
    printed = bustle("predict", site / "run", site / "with.mp4", site / "without.mp4", "--out", "out", "--no-video")
    assert [row["predicted"] for row in rows_of(tmp_path / "out/labels.csv")] == ["helmet", "no_helmet"]
    assert "no alarms" in printed and package.load(site / "run").normal is None
    assert "Pass normal=NAME" in bustle("predict", site / "run", "rtsp://127.0.0.1:9/gate", "--out", "live", code=2)
    assert not (tmp_path / "live").exists()
    package.load(site / "run", "normal=[]").require_alarms()


@pytest.mark.parametrize(("normal", "alarmed"), [("helmet", "without"), ("[No-Helmet]", "with")])
def test_predict_is_told_what_is_normal(site, normal, alarmed):
    model = package.load(site / "run", f"normal={normal}")
    assert [name for name in ("with", "without") if model.predict(site / f"{name}.mp4").events] == [alarmed]


def test_a_wrong_name_or_no_class_left_is_refused(bustle, site):
    for words in (["predict", site / "run", site / "with.mp4"], ["evaluate", site / "run"]):
        assert "Did you mean 'helmet'" in bustle(*words, "normal=helmit", code=2)
        assert "no class is left" in bustle(*words, "normal=[helmet,no_helmet]", code=2)
    assert "Did you mean 'helmet'" in bustle("train", "--data", site / "clips", *RECIPE, "normal=helmit", code=2)


def test_training_prints_and_stores_it(bustle, site, tmp_path):
    printed = bustle("train", "--data", site / "clips", "--out", "run", *RECIPE, "normal=helmet")
    assert "Normal: helmet. Alarms: no_helmet." in printed
    assert json.loads((tmp_path / "run/alarm.json").read_text())["normal"] == ["helmet"]
    assert [event.label for event in package.load("run").predict(site / "without.mp4").events] == ["no_helmet"]
    assert not package.load("run").predict(site / "with.mp4").events
    assert "raised by 0 of the 4 normal clips, and by 4 of the 4 others" in bustle("evaluate", "run")


def test_unlisted_time_is_normal_and_other_is_an_incident(bustle, tmp_path):
    rows, motions = ["path,start,end,label"], [(1, 0), (0, 2), (1, 0), (0, -2), (1, 0)]
    for day in range(3):
        parts = [sliding(day, *motion, frames=48, start=day) for motion in motions]
        save(tmp_path / f"{day}.mp4", np.concatenate(parts))
        rows += [f"{day}.mp4,6,12,fight", f"{day}.mp4,18,24,other", f"{day}.mp4,25,28,safe", f"{day}.mp4,,,safe"]
    (tmp_path / "a.csv").write_text("\n".join(rows))
    printed = bustle("train", "--data", "a.csv", "--out", "run", *RECIPE, "normal=safe")
    assert "Normal: normal, safe. Alarms: fight, other." in printed
    assert [event.label for event in package.load("run").predict("0.mp4").events] == ["fight", "other"]
    bustle("evaluate", "run", "--data", "a.csv", "--out", "again")
    assert rows_of(tmp_path / "again/tables/alarm_curve.csv")[0]["incidents"] == "2", "safe stays normal"
    bustle("evaluate", "run", "--out", "fewer", "normal=[safe,other]")
    assert rows_of(tmp_path / "fewer/tables/alarm_curve.csv")[0]["incidents"] == "1"
    assert metrics_of(tmp_path / "fewer")["accuracy"] > 0.8


def test_anomalies_are_never_learned_as_normal_from_a_folder_of_them(tmp_path):
    for name in ("calm", "panic"):
        save(tmp_path / f"in/{name}/a.mp4", sliding(0, frames=2))
    with pytest.raises(BustleError, match="which of calm, panic is normal"):
        NormalFootage().read(tmp_path / "in")
    samples = NormalFootage().read(tmp_path / "in", normal=["calm"]).samples
    assert [bool(sample.incidents) for sample in samples] == [False, True]


@pytest.mark.parametrize(
    ("classes", "normal"),
    [
        (["fight", "noFight"], ["noFight"]),
        (["calm", "panic"], ["calm"]),
        (["fight", "normal", "other"], ["normal"]),
        (["helmet", "no_helmet"], None),
    ],
)
def test_a_run_that_stored_none_keeps_its_normal_class_unless_that_was_wrong(tmp_path, classes, normal):
    run = shutil.copytree(FROZEN / "1/table/seed=0", tmp_path / "run")
    edit_json(run / "run.json", {"classes": classes})
    assert implied_normal(Run(run)) == normal
