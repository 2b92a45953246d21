"""`bustle train` and `reproduce` as a Hydra user meets them."""

import json
import logging
import re
import sys
from datetime import date
from pathlib import Path

import pytest
import yaml
from footage import TINY, rows_of
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from processes import AWKWARD

AIM = [*TINY, "model=aim", "train.epochs=1"]
NOTING = """
import json, logging, os
from hydra.experimental.callback import Callback
import torch

def note(*words):
    with open(os.environ["NOTES"], "a") as notes:
        print(json.dumps(words), file=notes)

class Noting(Callback):
    def on_run_start(self, config, **_): note("run")
    def on_multirun_start(self, config, **_): note("multirun")
    def on_job_end(self, config, job_return, **_): note("job", config.seed, job_return.working_dir)

class Loss(torch.nn.CrossEntropyLoss):
    def __init__(self):
        super().__init__()
        logging.getLogger("noting").info("made in %s with %s", os.getcwd(), os.environ.get("GIVEN"))
"""


@pytest.fixture(autouse=True)
def no_forecast(monkeypatch):
    monkeypatch.setattr("bustle.sweep.runner.forecast", lambda *_, **__: None)  # It times a network for seconds.


@pytest.fixture
def noted(tmp_path, monkeypatch):
    """Overrides for a Hydra callback and a loss that logs, and a function that reads the callback's notes."""
    (tmp_path / "mine/loss").mkdir(parents=True)
    (tmp_path / "mine/noting.py").write_text(NOTING)
    (tmp_path / "mine/loss/noting.yaml").write_text("_target_: noting.Loss")
    monkeypatch.setenv("NOTES", str(tmp_path / "notes"))
    words = ["--config-dir", "mine", "loss=noting", "+hydra.callbacks.mine._target_=noting.Noting"]
    words += ["hydra.job.chdir=true", "hydra.output_subdir=.hydra", "hydra/job_logging=default"]
    words += ["+hydra.job.env_set.GIVEN=yes"]
    return words, lambda: [json.loads(line) for line in (tmp_path / "notes").read_text().splitlines()]


def test_cfg_and_info_show_what_would_run_and_leave_nothing(bustle, footage, tmp_path, monkeypatch):
    (home := tmp_path / AWKWARD).mkdir()
    monkeypatch.chdir(home)
    argv, handlers = sys.argv, list(logging.getLogger().handlers)
    job = yaml.safe_load(bustle("train", "model=aim", "seed=${folds}", "--cfg", "job"))
    assert (job["scale"], job["model"]["width"], job["seed"], "hydra" in job) == ("small", 0.25, "${folds}", False)
    resolved = bustle("train", "--data", footage, "clip.keep=${clip.frames}", "-c", "job", "-p", "clip", "--resolve")
    assert yaml.safe_load(resolved)["keep"] == yaml.safe_load(resolved)["frames"]
    own = yaml.safe_load(bustle("reproduce", "aim/table2", "hydra/launcher=joblib", "--cfg", "hydra"))["hydra"]
    assert (own["mode"], own["launcher"]["n_jobs"], own["output_subdir"]) == ("MULTIRUN", -1, None)
    assert "experiment/quick" in bustle("train", "+experiment=quick", "--info", "defaults")
    assert (sys.argv, logging.getLogger().handlers, Path.cwd(), list(home.iterdir())) == (argv, handlers, home, [])
    assert not GlobalHydra.instance().is_initialized()
    assert not HydraConfig.initialized()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["hydra.run.dir=a", "--out", "b"], "are the same setting"),
        (["-m", "hydra.run.dir=a"], "hydra.sweep.dir, or --out"),
        (["hydra/sweeper=optuna"], "Add -m"),
        (["-m", "hydra.mode=RUN"], "is for a single run"),
        (["-m", "hydra/sweeper=basic"], "Choose hydra/sweeper=grid or optuna"),
        (["-m", "seed=0,1", "hydra.sweep.subdir=same"], "would share the folder 'same'"),
        (["-m", "hydra.sweep.subdir=../up"], "inside the sweep's"),
        (["-m", "hydra/launcher=joblib,ray"], "cannot be swept"),
        (["-m", "experiment=quick,tune"], "cannot be one of several"),
        (["hydra.job.env_copy=[NOT_SET]"], "'NOT_SET', which is not in the environment"),
        (["hydra.output_subdir=weights"], "a new folder inside the run's"),
        (["hydra.job.chdir=true", "--out", "a${b}"], "would misread the ${"),
        (["hydra.run.dir=${nothing}"], "nothing"),
        (["hydra.searchpath=[here]"], "--config-dir"),
        (["hydra.job.num=3"], "no use for that setting"),
        (["seed=0,1", "--cfg", "job"], "Choose one value of seed"),
        (["--resolve"], "go with --cfg"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(bustle, footage, tmp_path, words, message):
    printed = bustle("train", "--data", footage, *AIM, *words, code=2)
    assert message in printed
    assert len(printed.splitlines()) == 1
    assert not list(tmp_path.rglob("*.*"))


@pytest.mark.slow
def test_a_single_run_obeys_hydras_keys(bustle, footage, tmp_path, noted):
    words, notes = noted
    bustle("train", "--data", footage, *AIM, *words, "seed=3", "hydra.run.dir=out/${now:%Y}/${hydra.job.name}${seed}")
    out = tmp_path / f"out/{date.today().year}/train3"
    assert notes() == [["run"], ["job", 3, str(out)]]
    assert f"made in {out} with yes" in (out / "train.log").read_text()
    assert yaml.safe_load((out / ".hydra/config.yaml").read_text())["seed"] == 3
    assert (out / "metrics.json").exists()
    assert sorted(path.name for path in Path.cwd().iterdir()) == ["mine", "notes", "out"]
    bustle("train", "--data", footage, *AIM, *words, "seed=4", "--out", out, code=2)
    assert "seed=3" in (out / ".hydra/overrides.yaml").read_text(), "a refused command writes nothing there"


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["auto", "submitit_local"])
def test_a_multirun_obeys_hydras_keys(bustle, footage, tmp_path, noted, launcher):
    words, notes = noted
    words += ["hydra.mode=MULTIRUN", "+hydra.sweeper.params.seed='1,2'", f"hydra/launcher={launcher}"]
    words += ["hydra.sweep.dir=out", "hydra.sweep.subdir=${hydra.job.num}/${hydra:runtime.choices.model}-${seed}"]
    bustle("train", "--data", footage, *AIM, *words)
    folders = [tmp_path / "out/0/aim-1", tmp_path / "out/1/aim-2"]
    assert sorted(notes()) == [["job", 1, str(folders[0])], ["job", 2, str(folders[1])], ["multirun"]]
    assert [tmp_path / "out" / row["run"] for row in rows_of(tmp_path / "out/results.csv")] == folders
    for seed, folder in enumerate(folders, 1):
        assert f"made in {folder} with yes" in (folder / "train.log").read_text()
        assert yaml.safe_load((folder / ".hydra/config.yaml").read_text())["seed"] == seed
    assert "not run" not in bustle("report", tmp_path / "out")
    assert "Nothing to train" in bustle("train", "--data", footage, *AIM, *words)


@pytest.mark.slow
def test_a_dry_run_lists_each_cells_state_and_cost_and_writes_nothing(bustle, footage, tmp_path):
    words = ["train", "-m", "--data", footage, *AIM, "--out", "out"]
    assert "to train" in bustle(*words, "seed=0,1", "--dry-run")
    assert not list(tmp_path.iterdir())
    bustle(*words, "seed=0", "modality=rgb")
    before = sorted(tmp_path.rglob("*"))
    printed = bustle(*words, "modality=rgb,two_stream", "--dry-run")
    states = {line.split()[0]: line for line in printed.splitlines() if line.startswith(" modality=")}
    assert "to copy" in states["modality=rgb"]
    assert re.search(r"to train +\d+ s", states["modality=flow"])
    assert "to fuse" in states["modality=two_stream"]
    assert "finished" in bustle(*words, "--dry-run")
    assert "finished" not in bustle(*words, "--dry-run", "--fresh")
    assert sorted(tmp_path.rglob("*")) == before
