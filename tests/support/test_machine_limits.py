"""Containers, Slurm jobs and old drivers."""

import os
import warnings
from types import SimpleNamespace

import pytest
import torch

from bustle.acceleration import driver
from bustle.support import cgroups, parallel
from bustle.support.errors import BustleError
from bustle.training.hardware import choose_device, choose_threads, free_memory
from bustle.training.settings import MachineSettings

GB = 10**9
V2 = ["30 25 0:26 / {} rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"]
V1 = [
    "31 25 0:27 ROOT {}/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct",
    "32 25 0:28 ROOT {}/memory rw master:1 - cgroup cgroup rw,memory",
    "33 25 0:29 / {}/unified rw - cgroup2 cgroup2 rw",
]


def v1_files(at):
    return {
        f"cpu,cpuacct/{at}cpu.cfs_quota_us": 400000,
        f"cpu,cpuacct/{at}cpu.cfs_period_us": 100000,
        f"cpu,cpuacct/{at}step/cpu.cfs_quota_us": -1,
        f"cpu,cpuacct/{at}step/cpu.cfs_period_us": 100000,
        f"memory/{at}memory.limit_in_bytes": 8 * GB,
        f"memory/{at}memory.usage_in_bytes": 7 * GB,
        f"memory/{at}memory.stat": f"inactive_file 0\ntotal_inactive_file {2 * GB}",
        f"memory/{at}step/memory.limit_in_bytes": 9223372036854771712,
        f"memory/{at}step/memory.usage_in_bytes": GB,
    }


MACHINES = {
    "no cgroups": ("", [], {}, 64, 500),
    "v2 without limits": ("0::/", V2, {"cpu.max": "max 100000", "memory.max": "max", "memory.current": GB}, 64, 500),
    "v2 container": ("0::/", V2, {"cpu.max": "150000 100000", "memory.max": 4 * GB, "memory.current": GB}, 2, 3),
    "v2 over its limit": ("0::/", V2, {"cpu.max": "5000 100000", "memory.high": GB, "memory.current": 2 * GB}, 1, 0),
    "v2 job, limited above its step": (
        "0::/slurm/job/step",
        V2,
        {
            "slurm/job/cpu.max": "300000 100000",
            "slurm/job/memory.max": 16 * GB,
            "slurm/job/memory.current": 15 * GB,
            "slurm/job/memory.stat": f"anon {GB}\nshmem {GB}\nactive_file {GB}\ninactive_file {4 * GB}",
            "slurm/job/step/cpu.max": "800000 100000",
            "slurm/job/step/memory.max": 12 * GB,
            "slurm/job/step/memory.current": GB,
            "slurm/other/cpu.max": "100000 100000",
        },
        3,
        6,
    ),
    "v1 job": (
        "4:memory:/job/step\n3:cpu,cpuacct:/job/step\n0::/",
        [line.replace("ROOT", "/") for line in V1],
        v1_files("job/"),
        4,
        3,
    ),
    "v1 container, with only its own group mounted": (
        "4:memory:/docker/a1\n3:cpu,cpuacct:/docker/a1",
        [line.replace("ROOT", "/docker/a1") for line in V1],
        v1_files(""),
        4,
        3,
    ),
}


@pytest.fixture(autouse=True)
def forgetful():
    remembered = (parallel.cpu_quota, driver.cuda_fault, driver.report_cuda_fault)
    for one in remembered:
        one.cache_clear()
    yield
    for one in remembered:
        one.cache_clear()


@pytest.mark.parametrize("name", MACHINES)
def test_work_is_fitted_to_a_containers_or_a_jobs_limits(name, tmp_path, monkeypatch):
    own, mounts, files, cores, gigabytes = MACHINES[name]
    mounted = "\n".join(line.format(tmp_path) for line in ["1 0 8:1 / / rw - ext4 /dev/sda rw", *mounts])
    for path, content in (files | ({"cgroup": own, "mountinfo": mounted} if own else {})).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"{content}\n")
    monkeypatch.setattr(cgroups, "PROCESS", tmp_path)
    monkeypatch.delenv(parallel.CORES, raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 64)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=500 * GB))
    threads = [64]
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads[-1])
    monkeypatch.setattr(torch, "set_num_threads", threads.append)
    choose_device("cpu")
    assert parallel.cores() == choose_threads(MachineSettings()) == threads[-1] == cores
    assert free_memory("cpu") == gigabytes * GB


@pytest.mark.parametrize("warned_already", [False, True])
@pytest.mark.parametrize(
    ("reason", "said"),
    [("The NVIDIA driver on your system is too old (found version 11040).", 1), ("Found no NVIDIA driver.", 0)],
)
def test_a_gpu_that_pytorch_cannot_use_is_reported_once(reason, said, warned_already, monkeypatch, capsys):
    pending = [] if warned_already else [f"CUDA initialization: {reason}"]

    def is_available():
        if pending:
            warnings.warn(pending.pop(), stacklevel=1)
        return False

    def init():
        raise RuntimeError(reason)

    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    monkeypatch.setattr(torch.cuda, "init", init)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    assert choose_device("cpu") == "cpu"
    assert not capsys.readouterr().err
    assert choose_device() == choose_device() == "cpu"
    assert capsys.readouterr().err.count(reason) == said
    with pytest.raises(BustleError, match="too old" if said else r"no such device here\.$"):
        choose_device("cuda")
