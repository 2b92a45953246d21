import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from footage import TINY, moving_dataset, rows_of
from processes import AWKWARD, predictions_in, spied_on

from bustle.cli import main
from bustle.sweep.config import Configs
from bustle.sweep.folders import job_config
from bustle.sweep.launch import engines
from bustle.sweep.launch.launcher import launch_here
from bustle.sweep.request import cells_for
from bustle.sweep.settings import HydraSettings
from bustle.training.settings import MachineSettings

# In its second epoch, and once in all, it sends its own process the signals that TROUBLE names.
FRAGILE = """
import os, pathlib, signal, torch

class Fragile(torch.nn.CrossEntropyLoss):
    steps = 0

    def forward(self, logits, labels):
        self.steps += torch.is_grad_enabled()
        if self.steps == 6 and "TROUBLE" in os.environ:
            try:
                os.mkdir(os.environ["SPY_LOG"] + ".troubled")
            except FileExistsError:
                pass
            else:
                for name in os.environ["TROUBLE"].split():
                    os.kill(os.getpid(), getattr(signal, name))
        return super().forward(logits, labels)
"""
# The forecast times the cache's stages on some clips, which in a dataset this small leaves the workers few.
WITHOUT_FORECAST = """
import bustle.cli, bustle.sweep.runner
bustle.sweep.runner.forecast = lambda *_, **__: None
raise SystemExit(bustle.cli.main())
"""
LAUNCHERS = {
    "joblib": ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"],
    "ray": ["hydra/launcher=ray", "+hydra.launcher.ray.init.num_cpus=2"],
    "submitit_local": ["hydra/launcher=submitit_local"],
}
# All 27 cells take minutes for each launcher: set BUSTLE_TEST_WHOLE_TABLE=1.
GRID = [] if os.environ.get("BUSTLE_TEST_WHOLE_TABLE") else ["model=aim", "loss=fragile"]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """The command without its `--out`, and the predictions of a serial run."""
    home = tmp_path_factory.mktemp("launchers") / AWKWARD
    data = moving_dataset(home / "data", classes=("싸움, [a] ${x}", "50%_a&b c"))
    (home / "mine/loss").mkdir(parents=True)
    (home / "mine/loss/fragile.yaml").write_text("_target_: fragile.Fragile")
    (home / "mine/fragile.py").write_text(FRAGILE)
    words = ["reproduce", "aim/table2", "--data", str(data), "--config-dir", str(home / "mine"), *TINY, *GRID]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", list(sys.path))
        assert main([*words, "--out", str(home / "serial")]) == 0
    return words, predictions_in(home / "serial")


@pytest.mark.slow
@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_table2_equals_a_serial_one_although_a_worker_is_killed_or_pre_empted(table, launcher, tmp_path, monkeypatch):
    words, serial = table
    (home := tmp_path / AWKWARD.replace("%", "")).mkdir()  # submitit takes no % in the cache's path.
    out, cache = home / "100%a", home / "cache"
    monkeypatch.setenv("BUSTLE_CACHE", str(cache))
    # Slurm sends these two when it pre-empts a job.
    monkeypatch.setenv("TROUBLE", "SIGTERM SIGUSR2" if launcher == "submitit_local" else "SIGKILL")
    with spied_on(tmp_path / "spy") as heard:
        command = [
            sys.executable,
            "-c",
            WITHOUT_FORECAST,
            *words,
            "--out",
            out,
            *LAUNCHERS[launcher],
            "machine.workers=1",
        ]
        done = subprocess.run(command, cwd=home, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "spy.troubled").exists()
    assert ("A worker died" in done.stderr) == (launcher == "joblib"), "the others try again by themselves"
    assert len(serial) >= 3
    assert predictions_in(out) == serial
    assert {row["label"] for file in out.glob("*/split.csv") for row in rows_of(file)} == {
        "싸움, [a] ${x}",
        "50%_a&b c",
    }

    written = heard("wrote")
    (command_itself,) = {process for process, path in written if path.endswith("table.json")}
    for stage in ("frames", "flow"):
        entries = [(process, path) for process, path in written if Path(path).is_relative_to(cache / stage)]
        assert len(entries) == len({path for _, path in entries}) == 40
        if stage == "flow" or launcher != "submitit_local":  # On one core that has one seat, and decodes here.
            assert command_itself not in dict(entries)
    saves = Counter(path for _, path in written if path.endswith("last.ckpt"))
    assert set(saves.values()) == {2}, "no finished epoch is trained again"
    assert heard("called") == []
    assert sorted(path.name for path in home.iterdir()) == ["100%a", "cache"]
    assert not [*home.rglob(".partial-*"), *cache.glob("launches/*")]


ERRANDS = """
import contextlib, json, os, signal, sys, threading, time
from functools import partial
from pathlib import Path

def errand(name):
    with open("tries", "a") as tries:
        print(name, file=tries)
    time.sleep(0.3)
    if name == "deadly":
        os.kill(os.getpid(), signal.SIGKILL)
    if name == "c" and "SUBMITIT_EXECUTOR" in os.environ and Path("tries").read_text().count("c") == 1:
        os.kill(os.getpid(), signal.SIGTERM)
        threading.Timer(1, os.kill, [os.getpid(), signal.SIGUSR2]).start()
        raise RuntimeError("pre-emption has killed a loader")
    if name == "wrong":
        raise ValueError("no")
    return json.dumps([os.environ.get("CUDA_VISIBLE_DEVICES"), os.environ["BUSTLE_CORES"]])

def run(overrides):
    import submitit
    from bustle.sweep.config import Configs
    from bustle.sweep.launch import engines, launcher
    from bustle.sweep.request import cells_for
    from bustle.sweep.settings import HydraSettings

    submitit.Job._results_timeout_s = 0
    engines.cores, engines._gpus = lambda: 7, lambda: ["2", "5"]
    names, endings = ["deadly", "wrong", "a", "b", "c"], {}
    (cell,) = cells_for([])
    launcher.Launcher(HydraSettings(Configs(), overrides), cell, cell.recipe.machine).run(
        [partial(errand, name) for name in names], lambda number, ending: endings.update({names[number]: vars(ending)})
    )
    Path("endings.json").write_text(json.dumps(endings))

def run_on_a_cluster(overrides):
    import psutil, subprocess
    from bustle.sweep.launch.ray_launcher import running_ray

    with running_ray("local", num_cpus=6, num_gpus=2) as ray:
        address = f"hydra.launcher.ray.init.address='{ray.get_runtime_context().gcs_address}'"
        subprocess.run([sys.executable, "-c", f"import errands; errands.run({[*overrides, address]})"], check=True)
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = []
        for process in family:
            with contextlib.suppress(psutil.NoSuchProcess):  # Ray ends its idle workers.
                sockets += process.net_connections()
        Path("hosts.json").write_text(json.dumps([end.ip for one in sockets for end in (one.laddr, one.raddr) if end]))
"""


@pytest.mark.slow
@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_failure_and_a_job_that_always_dies_cancel_nothing_else(launcher, tmp_path):
    """Workers also get a GPU and equal cores each. The GPUs are only names."""
    (tmp_path / "errands.py").write_text(ERRANDS)
    call = f"run(['hydra/launcher={launcher}'])"
    if launcher == "ray":
        call = "run_on_a_cluster(['hydra/launcher=ray', '+hydra.launcher.ray.remote.max_retries=1'])"
    with spied_on(tmp_path / "spy") as heard, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        subprocess.run([sys.executable, "-c", f"import errands; errands.{call}"], check=True)
    endings = json.loads((tmp_path / "endings.json").read_text())
    assert "worker died" in endings.pop("deadly")["error"]
    wrong = endings.pop("wrong")
    assert (wrong["error"], "errands.py" in wrong["details"]) == ("ValueError: no", True)
    given = [json.loads(endings[name]["summary"]) for name in "abc"]
    assert {gpu for gpu, _ in given} <= ({"0", "1"} if launcher == "ray" else {"2", "5"})
    assert {cores for _, cores in given} == {"3"}
    assert 2 <= (tmp_path / "tries").read_text().count("deadly") <= 3
    assert heard("called") == []
    if launcher == "ray":
        assert set(json.loads((tmp_path / "hosts.json").read_text())) <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


@pytest.mark.parametrize(
    ("gpus", "requested", "count", "expected"),
    [
        ("4567", {}, None, (4, 4, ["4", "5", "6", "7"])),
        ("45678", {"devices": 2}, None, (2, 8, ["4,5", "6,7"])),
        ("45", {}, 3, (3, 5, ["4", "5", "4"])),
        ("45", {"device": "cpu", "threads": 5}, None, (3, 5, [None] * 3)),
    ],
)
def test_gpus_and_cores_are_shared_out_equally(monkeypatch, gpus, requested, count, expected):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", ",".join(gpus))
    monkeypatch.setattr("torch.cuda.device_count", lambda: len(gpus))
    monkeypatch.setattr(engines, "cores", lambda: 16)
    assert engines._pool_here(MachineSettings(**requested), count) == engines.WorkerPool(*expected)


def test_a_cell_sets_its_threads_whatever_its_worker_had(bustle, footage, tmp_path, monkeypatch):
    import torch

    from bustle.tasks.clip.task import ClipTask

    seen, before = [], torch.get_num_threads()
    monkeypatch.setattr(ClipTask, "fit", lambda task, job: seen.append(torch.get_num_threads()) or 1 / 0)
    monkeypatch.setattr("bustle.sweep.runner.forecast", lambda *_, **__: None)
    try:
        bustle("train", "-m", "--data", footage, *TINY, "model=aim", "machine.threads=3,2", code=1)
    finally:
        torch.set_num_threads(before)
    assert seen == [3, 2]


def test_slurm_is_asked_for_the_gpus_and_a_signal_before_the_end(bustle, footage, tmp_path, monkeypatch):
    """A stand-in for sbatch keeps the script, and refuses it."""
    for name in ("sbatch", "srun"):
        (tmp_path / name).write_text('#!/bin/sh\ncp "$1" script; echo "no such partition" >&2; exit 1\n')
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    words = ["--data", footage, *TINY, "model=aim"]
    monkeypatch.setattr("bustle.sweep.runner.forecast", lambda *_, **__: None)
    bustle("prepare", *words)
    asked = ["machine.device=cuda", "machine.devices=2", "seed=0,1", "hydra.launcher.partition=gpu"]
    printed = bustle("train", "-m", *words, "hydra/launcher=submitit_slurm", *asked, code=2)
    assert "The launcher started nothing" in printed
    assert "no such partition" in printed
    script = (tmp_path / "script").read_text()
    for option in ("gpus-per-node=2", "cpus-per-task=2", "ntasks-per-node=1", "signal=USR2@120", "array=0-1"):
        assert f"#SBATCH --{option}" in script
    (tmp_path / "50%a").symlink_to(os.environ["BUSTLE_CACHE"])
    monkeypatch.setenv("BUSTLE_CACHE", str(tmp_path / "50%a"))
    assert "would misread the %" in bustle("train", *words, "hydra/launcher=submitit_slurm", code=2)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["hydra/launcher=jobib"], "Did you mean 'joblib'?"),
        (["hydra/launcher=joblib", "hydra.launcher.jobs=2"], "hydra.launcher.jobs"),
        (["hydra/launcher=joblib", "hydra.launcher.n_jobs=many"], "n_jobs"),
        (["machine.devices=5"], "each of the 5 devices needs two clips or more"),
    ],
)
def test_a_bad_setting_is_refused_before_any_work(bustle, footage, tmp_path, words, message):
    assert message in bustle("train", "--data", footage, *TINY, *words, code=2)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_awkward_paths_pass_through_make(tmp_path):
    """A stand-in for the command prints its arguments."""
    (command := tmp_path / "bustle").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    command.chmod(0o755)
    data, out = f'{AWKWARD} "q" $(x) `y` #z', f"out;{AWKWARD}\\"
    makefile = Path(__file__).parents[2] / "Makefile"
    words = [f"BIN={tmp_path}", "READY=", f"DATA={data}", f"OUT={out}", "ARGS=seed=1"]
    printed = subprocess.check_output(["make", "-s", "-f", makefile, "reproduce-table2", *words], text=True)
    assert printed.splitlines() == ["reproduce", "aim/table2", "--data", data, "--out", out, "seed=1"]


def test_work_that_stays_in_this_process_never_starts_the_chosen_launcher(tmp_path, monkeypatch):
    """As fusing does. Hydra's own Ray launcher would start a Ray with its API server."""
    monkeypatch.setattr("joblib.Parallel.__call__", lambda *_: pytest.fail("it was started"))
    hydra, (cell,) = HydraSettings(Configs(), ["hydra/launcher=joblib"]), cells_for([])
    config = job_config(hydra, cell, tmp_path / "cell")
    assert launch_here(hydra, lambda: str(os.getpid()), config, 0).summary == str(os.getpid())
