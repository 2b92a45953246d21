import shutil

import numpy as np
import pytest
from footage import TINY, metrics_of, moving_dataset, rows_of, scores_of, texture

from bustle import video
from bustle.cli import main


@pytest.fixture(scope="module")
def two_stream(footage, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    words = [*TINY, "model=aim", "modality=two_stream", "loss=separation", "folds=2", "train.epochs=8"]
    assert main(["train", "--data", str(footage), "--out", str(out), *words]) == 0
    return out


def scores_by_id(run):
    return dict(zip((row["id"] for row in rows_of(run / "predictions.csv")), scores_of(run), strict=True))


def test_a_moved_run_with_no_cache_repeats_its_own_predictions(bustle, two_stream, tmp_path, monkeypatch):
    moved = shutil.copytree(two_stream, tmp_path / "moved", ignore=shutil.ignore_patterns("modality=*"))
    monkeypatch.setenv("BUSTLE_CACHE", str(tmp_path / "new cache"))
    bustle("evaluate", moved, "--out", tmp_path / "again")
    first, again = scores_by_id(two_stream), scores_by_id(tmp_path / "again")
    assert len(first) == metrics_of(two_stream)["n_test"] == 40
    assert np.array([again[name] for name in first]) == pytest.approx(np.array(list(first.values())), abs=1e-3)
    assert metrics_of(tmp_path / "again")["seen_scene_share"] == 0


def test_classes_are_matched_by_name_not_by_position(bustle, two_stream, tmp_path):
    data = moving_dataset(tmp_path / "new", ("ACROSS", "Down", "a_still"), scenes=3, named=False, first_seed=50)
    assert "the run has no class 'a_still'" in bustle("evaluate", two_stream, "--data", data, "--out", tmp_path / "out")
    metrics = metrics_of(tmp_path / "out")
    assert (metrics["n_test"], metrics["n_skipped"]) == (12, 6)
    assert metrics["accuracy"] > 0.9

    other = moving_dataset(tmp_path / "other", ("cats", "dogs"), scenes=1)
    assert "None of the classes cats, dogs" in bustle("evaluate", two_stream, "--data", other, code=2)
    assert "is not a run folder" in bustle("evaluate", tmp_path, code=2)


def test_the_default_recipe_learns_motion_and_never_scores_its_training_clips(bustle, tmp_path, monkeypatch):
    for scene in range(10):
        for name, reach in (("calm", 0), ("fight", 3)):
            frames = np.stack([texture(scene, 64, 64)] * 12)
            frames[1::2, 20:44, 20:44] = np.roll(frames[0], reach, 1)[20:44, 20:44]
            video.write(tmp_path / f"data/{name}/{scene}.mp4", frames, fps=10)
    words = ["encoder.backbone=test_resnet", "+encoder.pretrained=false", "clip.size=64", "clip.crop=64"]
    bustle(
        "train",
        "--data",
        tmp_path / "data",
        "--out",
        tmp_path / "run",
        *words,
        "wandb.mode=disabled",
        "machine.threads=1",
    )
    assert metrics_of(tmp_path / "run")["accuracy"] == 1

    monkeypatch.setenv("BUSTLE_CACHE", str(tmp_path / "new cache"))
    assert "the run trained on it" in bustle("evaluate", tmp_path / "run", "--data", tmp_path / "data")
    (again,) = (tmp_path / "run/evaluations").iterdir()
    assert scores_of(again) == pytest.approx(scores_of(tmp_path / "run"), abs=1e-4)


def test_check_names_bad_files_duplicates_and_leaks(bustle, tmp_path):
    moving_dataset(tmp_path / "data/train", scenes=2, per_scene=1, named=False)
    moving_dataset(tmp_path / "data/test", scenes=1, per_scene=1, named=False, first_seed=20)
    shutil.copyfile(tmp_path / "data/train/down/s1_0.mp4", tmp_path / "data/test/down/copy.mp4")
    (tmp_path / "data/train/down/broken.avi").write_text("not a video")
    printed = bustle("check", tmp_path / "data")
    assert "down 4 2 2 3 8 / 8 / 8 1.0 / 1.0 / 1.0" in [" ".join(line.split()) for line in printed.splitlines()]
    assert "broken.avi: not a video" in printed
    assert (
        "Duplicates that cross the given split: 1\n  identical: test/down/copy.mp4 (test), train/down/s1_0.mp4 (train)"
        in printed
    )
