"""Training, evaluating and predicting on footage of several frame rates."""

import shutil

import numpy as np
import pytest
from footage import TINY, rows_of, save, scores_of, sliding
from frozen import edit_weights
from scipy import ndimage

import bustle as package
from bustle import video
from bustle.data.adapters.folder import Folder
from bustle.data.cache import frame_codec
from bustle.data.cache.entries import open_entry
from bustle.data.cache.ingest import Ingest
from bustle.data.preprocessing import Preprocessing
from bustle.support.errors import BustleError

OPTIONS = ["model=aim", *TINY]


def film(path, seed, fps):
    """One second of a scene that moves by 20 pixels. Its class is its direction."""
    way = (20 // fps, 0) if path.parent.name == "across" else (0, 20 // fps)
    return save(path, sliding(seed, *way, frames=fps), fps)


def dataset(root, rates, first_seed=0):
    for seed, fps in enumerate(rates, first_seed):
        for name in ("across", "down"):
            film(root / name / f"{seed}_{fps}.mp4", seed, fps)
    return root


def test_the_cache_holds_steady_motion_for_slow_footage(tmp_path):
    form = Preprocessing(48, 10, 4, None, 48)
    clip = Ingest(Folder().read(dataset(tmp_path / "data", [5])), [form]).run()[1][0]
    with open_entry(form.frames_entry(clip.source)) as entry:
        greys = np.stack([frame_codec.grey(entry[index], 48) for index in range(len(entry))]).astype(float)
    errors = [np.abs(ndimage.shift(greys[:-1], (0, 0, dx)) - greys[1:])[..., 8:-8].mean((1, 2)) for dx in range(5)]
    assert np.argmin(errors, 0).tolist() == [2] * 8


def test_a_set_of_mixed_rates_is_taken_at_one_and_what_is_too_slow_is_named(bustle, tmp_path):
    data, run = dataset(tmp_path / "data", [10, 10, 10, 10, 20, 20, 5, 2]), tmp_path / "run"
    said = bustle("train", "--data", data, "--out", run, *OPTIONS)
    assert "clip.fps=10" in said and "7_2.mp4: its frame rate is 2 fps, and this model needs at least" in said
    assert len(rows_of(run / "skipped.csv")) == 2
    model = package.load(run)
    with pytest.raises(BustleError, match="is 2 fps"):
        model.predict(sliding(0, 10, frames=2), fps=2)
    bustle("predict", run, data / "down/7_2.mp4", data / "down/6_5.mp4", "--out", tmp_path / "found", code=1)
    assert [row["path"][-7:] for row in rows_of(tmp_path / "found/labels.csv")] == ["6_5.mp4"]


def test_the_papers_protocol_takes_its_own_frames_as_they_come_and_new_ones_in_real_time(bustle, tmp_path):
    data, run = dataset(tmp_path / "data", [10, 10, 10, 10, 20, 20, 2]), tmp_path / "run"
    said = bustle("train", "--data", data, "--out", run, *OPTIONS, "protocol=paper", "folds=2")
    assert "clip.fps" not in said and not rows_of(run / "skipped.csv")
    model = package.load(run)
    for row, scores in zip(rows_of(run / "predictions.csv"), scores_of(run), strict=True):
        assert list(model.predict(row["path"]).scores.values()) == pytest.approx(scores, abs=1e-5)

    bustle("evaluate", run, "--data", dataset(tmp_path / "new", [20, 5, 2], 20), "--out", out := tmp_path / "out")
    assert [row["cause"][:23] for row in rows_of(out / "skipped.csv")] == ["its frame rate is 2 fps"] * 2
    for row, scores in zip(rows_of(out / "predictions.csv"), scores_of(out), strict=True):
        assert list(model.predict(row["path"]).scores.values()) == pytest.approx(scores, abs=1e-5)
    fast = video.read(tmp_path / "new/down/20_20.mp4")
    assert model.predict(fast, fps=20).scores == pytest.approx(model.predict(fast[::2], fps=10).scores, abs=1e-6)


def test_a_run_that_repeated_frames_keeps_its_own_scores_and_retimes_new_footage(bustle, tmp_path):
    data, run = dataset(tmp_path / "data", [10, 5, 10, 5, 10, 5, 10]), tmp_path / "run"
    options = [one.replace("fps=null", "fps=10") for one in OPTIONS]
    bustle("train", "--data", data, "--out", run, *options, "+clip.interpolated=false", "split.test=0.6")
    form = edit_weights(run, {})["clip"]
    edit_weights(newer := shutil.copytree(run, tmp_path / "newer"), {"clip": form | {"interpolated": True}})
    edit_weights(run, {"clip": {name: value for name, value in form.items() if name != "interpolated"}})
    bustle("evaluate", run, "--out", tmp_path / "own")
    assert scores_of(tmp_path / "own") == pytest.approx(scores_of(run), abs=1e-6)
    older, newer = package.load(run), package.load(newer)
    own = next(row["path"] for row in rows_of(run / "predictions.csv") if row["path"].endswith("_5.mp4"))
    assert older.predict(own).scores != newer.predict(own).scores

    bustle("evaluate", run, "--data", dataset(tmp_path / "new", [5], 30), "--out", out := tmp_path / "out")
    for row, scores in zip(rows_of(out / "predictions.csv"), scores_of(out), strict=True):
        assert older.predict(row["path"]).scores == newer.predict(row["path"]).scores
        assert list(older.predict(row["path"]).scores.values()) == pytest.approx(scores, abs=1e-5)
