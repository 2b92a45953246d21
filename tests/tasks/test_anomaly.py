import json
import shutil
import tracemalloc

import numpy as np
import onnx
import pytest
from footage import metrics_of, rows_of, scores_of
from PIL import Image
from sklearn.metrics import roc_auc_score

import bustle as package
from bustle import video
from bustle.cli import main
from bustle.data.adapters.synthetic import SyntheticCircle
from bustle.data.manifest import recording
from bustle.data.simulator.circle import film_circle, offence
from bustle.evaluation.scoring import ScoringOptions
from bustle.models import cells
from bustle.sweep.config import Configs
from bustle.tasks.anomaly.learn import learn

QUIET = ["wandb.mode=disabled", "machine.threads=1"]
SMALL = ["data.train=3", "data.test=5", "data.frames=24", "data.size=64", "data.kinds=[counterflow]", *QUIET]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("anomaly") / "run"
    assert main(["train", "task=anomaly", "--out", str(out), "data.test=4", "data.kinds=[wrong_way]", *QUIET]) == 0
    return out


def test_wrong_way_walkers_are_found_and_the_heat_lies_on_them(run):
    metrics, rows = metrics_of(run), rows_of(run / "predictions.csv")
    assert metrics["auc"] == pytest.approx(
        roc_auc_score([r["label"] == "abnormal" for r in rows], scores_of(run)[:, 1])
    )
    assert metrics["auc"] > 0.98 and metrics["pixel_auc"] > 0.9 and metrics["peak_on_target"] > 0.9
    assert (metrics["synthetic"], metrics["n_test"]) == (True, 4 * 96)
    paths = {
        part: {r["path"] for r in rows_of(run / "split.csv") if r["split"] == part} for part in ("train", "val", "test")
    }
    assert sum(map(len, paths.values())) == len(set().union(*paths.values())) == 10


def test_a_moved_run_draws_heat_on_a_runner_and_scores_as_it_did(bustle, run, tmp_path, monkeypatch):
    moved, rows = shutil.copytree(run, tmp_path / "moved"), rows_of(run / "predictions.csv")[:96]
    monkeypatch.setenv("BUSTLE_CACHE", str(tmp_path / "new cache"))
    found = package.load(moved).predict(rows[0]["path"])
    assert found.curve == pytest.approx(scores_of(run)[1:96, 1], abs=1e-6)

    frames, masks = film_circle(seed=0, take=99, kind="runner", frames=96, size=160)
    video.write(tmp_path / "yard.mp4", frames, fps=12)
    bustle("predict", moved, tmp_path / "yard.mp4", "--out", tmp_path / "out")
    (event,), (start, end) = rows_of(tmp_path / "out/events.csv"), offence(0, 99, 96)
    assert (float(event["start"]), float(event["end"])) == pytest.approx((start / 12, end / 12), abs=1.2)
    drawn = video.read(tmp_path / "out/yard.annotated.mp4").astype(int) - video.read(tmp_path / "yard.mp4")
    redder = drawn[start + 8 : end - 8, 20:-20] @ [1, -0.5, -0.5]
    on = masks[start + 8 : end - 8, 20:-20]
    assert redder[on].mean() > 30 > 5 * redder[~on].mean()
    assert (redder.mean((1, 2)) < 8).all(), "no frame blames the crowd"
    assert len(rows_of(tmp_path / "out/yard.scores.csv")) == 95 and (tmp_path / "out/yard.scores.png").exists()


def test_a_score_depends_only_on_the_frames_within_the_stated_delay(run):
    model, frames = package.load(run), film_circle(seed=0, take=98, kind="wrong_way", frames=60, size=160)[0]
    known = 39 - round(model.scorer.delay * 12)
    assert model.predict(frames[:40]).curve[:known] == pytest.approx(model.predict(frames).curve[:known], abs=1e-6)


def test_a_stream_gets_the_scores_that_a_file_gets(run):
    model, frames = package.load(run), film_circle(seed=0, take=98, kind="wrong_way", frames=30, size=160)[0]
    live = model.scorer.score_unbroken(video.from_array(frames, 12), ScoringOptions(live=True, threads=1))
    assert [interval.score for interval in live] == pytest.approx(model.predict(frames).curve, abs=1e-6)


def test_another_frame_rate_or_a_corrupt_frame_raises_no_alarm(run, tmp_path):
    model, frames = package.load(run), film_circle(seed=0, take=97, kind="normal", frames=60, size=160)[0]
    usual = model.predict(frames).curve.max()
    assert model.predict(frames[::2], fps=6).curve.max() < 0.6 > usual
    assert model.predict(frames[::2], fps=12).curve.min() > 0.7, "the same frames, twice as fast, are running"
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(tmp_path / f"{number}.png")
    (tmp_path / "30.png").write_bytes(b"broken")
    assert len(model.predict(tmp_path).times) > 25


@pytest.mark.slow
def test_export_agrees_and_says_how_to_use_it(bustle, run, tmp_path):
    assert "4 simulated clips" in bustle("export", run, "--out", tmp_path / "a.onnx")
    about = {entry.key: json.loads(entry.value) for entry in onnx.load(tmp_path / "a.onnx").metadata_props}
    assert (about["classes"], about["preprocessing"]["resize_to"]) == (["normal", "abnormal"], [160, 160])
    assert b"site-packages" not in (tmp_path / "a.onnx").read_bytes()
    assert "is there already" in bustle("export", run, "--out", tmp_path / "a.onnx", code=2)


@pytest.mark.slow
def test_fitting_on_ten_times_the_footage_takes_the_same_memory(tmp_path, monkeypatch):
    import torch

    video.write(path := tmp_path / "a.mp4", film_circle(seed=0, take=0, kind="normal", frames=64, size=48)[0], fps=12)
    monkeypatch.setattr("bustle.tasks.anomaly.learn.cores", lambda: 1)
    recipe, stretch, peaks = Configs().recipe(["task=anomaly"]), recording("a", path, end=64), []
    # PyTorch's memory is not traced, so the descriptions are made to live in NumPy's.
    monkeypatch.setattr(
        "bustle.models.places.Places.describe",
        lambda _, *inputs: torch.from_numpy(cells.describe(*inputs).numpy().copy()),
    )
    for copies in (1, 2, 20):
        tracemalloc.start()
        learn(recipe, [stretch] * copies, [stretch], "cpu")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.1 * peaks[1]


@pytest.mark.slow
def test_the_cascade_with_a_real_backbone_on_normal_footage_alone(bustle, tmp_path):
    frames = film_circle(seed=0, take=0, kind="normal", frames=100, size=64)[0]
    video.write(tmp_path / "calm/monday/a.mp4", frames, fps=12)
    options = ["model=cascade", "model.backbone=resnet18.a1_in1k", "model.hidden=32", "train.epochs=1", *QUIET]
    options += ["model.input=frames", "model.border=0"]  # The oddity stands still, at the edge.
    assert "cut by time" in bustle("train", "--data", tmp_path / "calm", "--out", tmp_path / "run", *options)
    assert (metrics_of(tmp_path / "run")["auc"], metrics_of(tmp_path / "run")["n_test"]) == (None, 20)
    frames[50:, 8:24, 40:56] = np.indices((16, 16)).sum(0)[..., None] // 2 % 2 * 255
    intervals = []
    assert package.load(tmp_path / "run").predict(frames[30:], on_interval=intervals.append).label == "abnormal"
    heat = intervals[-1].heat
    assert heat[1:3, 5:7].min() > 0.5 and heat[1:3, 5:7].min() > heat[6:, :2].max()
    assert "ONNX Runtime is within" in bustle("export", tmp_path / "run")


@pytest.mark.slow
def test_the_cascade_finds_a_counterflow_in_flow(bustle, tmp_path):
    bustle("train", "model=cascade", "scale=small", "--out", tmp_path, *SMALL, "data.frames=48", "data.size=96")
    assert metrics_of(tmp_path)["auc"] > 0.8
    assert "ONNX Runtime is within" in bustle("export", tmp_path)


@pytest.mark.slow
def test_the_supervised_tables_by_frame_and_by_video(bustle, tmp_path):
    options = [
        "--out",
        tmp_path,
        *SMALL,
        "train.epochs=6",
        "clip.size=32",
        "folds=2",
        "train.lr=0.005",
        "train.batch=8",
    ]
    assert "has seen abnormal labels" in bustle("reproduce", "fcnn/table3", *options)
    by_frame, by_video = rows_of(tmp_path / "results.csv")
    assert [float(row["seen_scene_share"]) for row in (by_frame, by_video)] == [1, 0]
    assert by_video["n_test"] == "120" and float(by_video["auc"]) > 0.9
    run = tmp_path / by_video["run"]
    assert rows_of(run / "tables/anova.csv")[0]["degrees of freedom"] == "7, 192"
    bustle("export", run)
    first = rows_of(run / "predictions.csv")[0]["path"]
    assert package.load(run).predict(first).label == "abnormal"


@pytest.mark.slow
def test_a_search_never_sees_the_test_share(bustle, tmp_path):
    options = ["model=resnet50", *SMALL, "data.test=6", "train.epochs=1", "clip.size=32"]
    bustle("train", "--out", tmp_path, *options, "folds=2", "anomaly.search=true")
    assert len({row["path"] for row in rows_of(tmp_path / "split.csv")}) == 5


@pytest.mark.parametrize("course", ["circling", "normal"])
def test_the_labelling_rule_finds_a_counterflow_and_its_sheet_trains(bustle, tmp_path, course):
    samples = SyntheticCircle(train=1, test=4, kinds=["counterflow", "wrong_way"], frames=36).read().samples
    how = ["--circling", "anticlockwise"] if course == "circling" else ["--normal", samples[0].path]
    assert "model-labelled" in bustle("label", *(s.path for s in samples[1:]), *how, "--share", "0.15")
    rows = rows_of(tmp_path / "labels.csv")
    assert [row["label"] for row in rows] == ["abnormal", "normal"] * 2
    # Two fifths of the crowd turn round for three fifths of the time.
    assert float(rows[0]["departing_share"]) == pytest.approx(0.24, abs=0.08)
    assert "may hold corrections" in bustle("label", samples[1].path, *how, code=2)
    if course == "normal":
        printed = bustle("train", "model=fcnn", "--data", "labels.csv", "scale=small", "train.epochs=1", *QUIET)
        assert "model-labelled" in printed
