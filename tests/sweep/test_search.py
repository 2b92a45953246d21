"""The Optuna sweeper."""

import os
import re
import signal

import pytest
import yaml
from footage import TINY, metrics_of, rows_of
from omegaconf import OmegaConf
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from processes import AWKWARD, exit_code, forked

from bustle.support.errors import BustleError
from bustle.sweep.config import Configs
from bustle.sweep.study import SearchSettings, Study, point_of, space_of

SEARCH = ["train", "-m", *TINY, "model=aim", "hydra/sweeper=optuna"]
RATE = "train.lr=tag(log,interval(1e-4,1e-1))"


@pytest.fixture(autouse=True)
def no_forecast(monkeypatch):
    monkeypatch.setattr("bustle.sweep.runner.forecast", lambda *_, **__: None)  # It times a network for seconds.


def study_in(folder, *, subject="same", fresh=False, **changes):
    sampler = OmegaConf.create({"_target_": "optuna.samplers.TPESampler", "seed": 0, "n_startup_trials": 4})
    settings = {"metric": "val/loss", "direction": None, "n_trials": 9, "n_jobs": 2, "storage": None}
    settings = SearchSettings(sampler, **settings | {"study_name": None} | changes)
    folder.mkdir(exist_ok=True)
    return Study(settings, {"x": FloatDistribution(-1, 1)}, subject, folder, fresh=fresh)


def test_the_space_is_written_as_for_hydras_own_optuna_sweeper():
    words = [RATE, "a=int(interval(1,8))", "b=range(2,10,4)", "c=range(0,1,0.25)", "loss=glob(s*)", "+d=choice(1,x)"]
    assert space_of(Configs(), words) == {
        "train.lr": FloatDistribution(1e-4, 1e-1, log=True),
        "a": IntDistribution(1, 8),
        "b": IntDistribution(2, 6, step=4),
        "c": FloatDistribution(0, 0.75, step=0.25),
        "loss": CategoricalDistribution(["separation", "softmax"]),
        "+d": CategoricalDistribution(["1", "x"]),
    }


@pytest.mark.slow
def test_a_study_opened_anew_before_each_step_draws_what_an_undisturbed_one_does(tmp_path):
    def finish(study, trials):
        for trial in trials:
            study.tell(trial, trial.params["x"] ** 2)

    calm = study_in(tmp_path / "calm")
    while trials := calm.next_batch():
        finish(calm, trials)
    while trials := study_in(tmp_path / AWKWARD).next_batch():
        again = (study := study_in(tmp_path / AWKWARD)).next_batch()
        assert again == trials, "interrupted trials are taken up"
        finish(study, trials)
    points = [point_of(trial)["x"][0] for trial in study.ranked()]
    assert points == [point_of(trial)["x"][0] for trial in calm.ranked()]
    assert len(set(points)) == 9
    assert points == sorted(points, key=lambda x: abs(float(x))), "a loss is minimised"


def test_trials_of_another_search_are_never_mixed_in(tmp_path):
    for name in (None, "named"):
        (study := study_in(tmp_path, study_name=name)).tell(study.next_batch()[0], 1.0)
    assert study_in(tmp_path, subject="other").ranked() == []
    with pytest.raises(BustleError, match="is of another search"):
        study_in(tmp_path, subject="other", study_name="named")
    assert study_in(tmp_path, study_name="named", fresh=True).ranked() == []
    assert len(study_in(tmp_path).ranked()) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([RATE, "split.val=0.2", "hydra.sweeper.metric=accuracy"], "chooses by validation data, not 'accuracy'"),
        ([RATE, "split.val=0.2", "hydra.sweeper.metric=val_los"], "Did you mean 'val_loss'?"),
        ([RATE], "there are none. Pass split.val"),
        ([RATE, "split.val=0.2", "modality=two_stream"], "only fuses test scores"),
        ([RATE, "split.val=0.2", "folds=2"], "takes folds=1"),
        ([RATE, "split.val=0.2", "split.seed=0,1"], "must share one split"),
        ([RATE, "split.val=0.2", "seed=0,1"], "only the luckiest"),
        (["split.val=0.2"], "nothing to search"),
        (["split.val=0.2", "clip.crop=range(20,60,10)"], "clip.crop must lie between"),
    ],
)
def test_a_search_that_cannot_choose_fairly_is_refused_before_any_training(bustle, footage, tmp_path, words, message):
    assert message in bustle(*SEARCH, "--data", footage, *words, code=2)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_killed_search_resumes_without_losing_or_repeating_a_trial(bustle, footage, tmp_path):
    words = [*SEARCH, "--data", footage, "split.val=0.2", RATE, "loss=bce,focal", "--out", out := tmp_path / AWKWARD]
    words += ["hydra.sweeper.n_trials=4", "hydra.sweeper.metric=val_loss"]

    def die_in_the_fourth_trial():
        replace, saved = os.replace, set()

        def counting(source, path):
            replace(source, path)
            saved.update([path] if str(path).endswith("last.ckpt") else [])
            if len(saved) == 4:
                os.kill(os.getpid(), signal.SIGKILL)

        os.replace = counting

    assert exit_code(forked(words, tmp_path / "log", die_in_the_fourth_trial)) == -signal.SIGKILL
    folders = {file.parent.name for file in out.glob("*/run.json")}
    finished = {file: file.stat().st_mtime_ns for file in out.glob("*/metrics.json")}
    assert (len(folders), len(finished)) == (4, 3)

    printed = bustle(*words)
    assert len(re.findall(r"(?m)^\[\d/", printed)) == 1
    assert {file: file.stat().st_mtime_ns for file in finished} == finished
    rows = rows_of(out / "trials.csv")
    assert {row["run"] for row in rows} == folders
    losses = [metrics_of(out / row["run"])["val_loss"] for row in rows]
    assert [float(row["val_loss"]) for row in rows] == losses == sorted(losses)
    assert not re.search(r"(?<!train/)(?<!val/)accuracy", printed + (out / "trials.csv").read_text()), "of the test"
    best = yaml.safe_load((out / "optimization_results.yaml").read_text())["best_params"]
    assert best == {"loss": rows[0]["loss"], "train.lr": float(rows[0]["train.lr"])}
    assert yaml.safe_load((out / rows[0]["run"] / "config.yaml").read_text())["train"]["lr"] == best["train.lr"]
    assert "[1/" not in bustle(*words)
