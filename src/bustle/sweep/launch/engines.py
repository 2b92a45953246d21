"""What each of Hydra's launchers needs in order to run cells well: devices, threads, and surviving a dead job."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from omegaconf import DictConfig, OmegaConf, open_dict

from bustle.support.errors import BustleError
from bustle.support.parallel import cores
from bustle.training.settings import MachineSettings

_CORES_A_GPU = 8
_REQUEUES = 200  # At the time limit, which is an hour unless the user sets another. Pre-emptions do not count.
_A_YEAR = 365 * 24 * 60
_DECODING_JOBS = 8


@dataclass(frozen=True)
class WorkerPool:
    """The workers of one launch."""

    count: int
    cores: int | None = None  # Of each. None where the system confines them.
    seats: Sequence[str | None] = ()


def _gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them."""
    import torch

    found = torch.cuda.device_count()
    return os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(found)))).split(",")[:found]


def _pool_here(needs: MachineSettings, count: int | None) -> WorkerPool:
    """A worker for each GPU, or without any, as many as the cores allow. The cores are shared equally."""
    gpus, each = _gpus() if needs.device in {None, "cuda"} else [], needs.devices
    teams = [",".join(gpus[stop - each : stop]) for stop in range(each, len(gpus) + 1, each)]
    count = count or len(teams) or max(cores() // (each * (needs.threads or 1)), 1)
    return WorkerPool(
        count, max(cores() // count, 1), [teams[seat % len(teams)] if teams else None for seat in range(count)]
    )


def _carrying_on(owner: object, name: str, deaths: tuple[type[Exception], ...], wrap: Callable[[Any], Any]) -> Any:
    """Hydra collects results in order, and would stop at the first dead job while the others still run."""
    collect = getattr(owner, name)

    def result_or_death(*arguments: Any, **options: Any) -> Any:
        try:
            return collect(*arguments, **options)
        except deaths as death:
            return wrap(death)

    return patch.object(owner, name, result_or_death)


class Engine:
    """A launcher of which nothing more is known."""

    on_this_machine = False
    deaths_spread = True  # One worker's death ends the others' jobs too.
    tries = 2  # For a job whose worker dies.

    @contextmanager
    def pool(self, settings: DictConfig, needs: MachineSettings) -> Iterator[WorkerPool]:
        """Fill in the launcher's open `settings`. Launches happen inside."""
        yield WorkerPool(1)

    def adjust(self, launcher: Any, board: Path) -> None:
        """For paths, which a config would search for interpolations."""


class _Basic(Engine):
    on_this_machine = True


class _Joblib(Engine):
    on_this_machine = True

    @contextmanager
    def pool(self, settings: DictConfig, needs: MachineSettings) -> Iterator[WorkerPool]:
        from joblib import effective_n_jobs
        from joblib.externals.loky import get_reusable_executor

        pool = _pool_here(needs, None if settings.n_jobs == -1 else effective_n_jobs(settings.n_jobs))
        settings.n_jobs, settings.batch_size = pool.count, "1"
        if pool.count == 1:  # joblib then works in this very process.
            yield WorkerPool(1)
            return
        try:
            yield pool
        finally:  # Idle workers would keep their GPUs for minutes.
            get_reusable_executor(reuse=True).shutdown(kill_workers=True)


class _Ray(Engine):
    deaths_spread = False
    tries = 1  # Ray itself tries again.

    @contextmanager
    def pool(self, settings: DictConfig, needs: MachineSettings) -> Iterator[WorkerPool]:
        options: Any = OmegaConf.to_container(settings.ray.init, resolve=True)
        options["address"] = options.get("address") or os.environ.get("RAY_ADDRESS") or "local"
        with running_ray(**options) as ray, _carrying_on(ray, "get", (ray.exceptions.RayError,), lambda death: death):
            has, wants = ray.cluster_resources(), settings.ray.remote
            with open_dict(wants):
                wants.setdefault("num_gpus", needs.devices * (needs.device in {None, "cuda"} and "GPU" in has))
                nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
                shares = [node.get("CPU", 0) // node["GPU"] for node in nodes if wants.num_gpus and "GPU" in node]
                wants.setdefault("num_cpus", int(needs.devices * (needs.threads or max(min(shares, default=1), 1))))
            asked = {"CPU": wants.num_cpus, "GPU": wants.num_gpus}
            count = int(min((has.get(kind, 0) // each for kind, each in asked.items() if each), default=1))
            if not count and options["address"] == "local":  # It would wait for ever. A cluster may grow.
                raise BustleError(f"A cell needs {asked['CPU']} cores and {asked['GPU']} GPUs, which Ray lacks here.")
            yield WorkerPool(count, max(int(wants.num_cpus), 1))


@contextmanager
def running_ray(address: str, **options: Any) -> Iterator[Any]:
    """Yields the `ray` module, connected. At "local" it is a new cluster, which talks to no other machine."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    options.setdefault("logging_level", "ERROR")
    if address == "local":
        # Despite its name, this keeps Ray to the loopback address on any system. It is read on import.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        options = {"num_cpus": cores(), "object_store_memory": 1 << 29} | options
    import ray

    # Ray's API server asks the clouds' metadata addresses where it is, even with statistics and the dashboard off.
    with patch("ray._private.node.Node.start_api_server"):
        ray.init(address, **options)
    try:
        yield ray
    finally:
        ray.shutdown()


class _Submitit(Engine):
    deaths_spread = False

    def _settle(self, settings: DictConfig, needs: MachineSettings) -> WorkerPool:
        raise NotImplementedError

    @contextmanager
    def pool(self, settings: DictConfig, needs: MachineSettings) -> Iterator[WorkerPool]:
        from submitit import Job
        from submitit.core.utils import FailedJobError, UncompletedJobError

        with _carrying_on(Job, "results", (FailedJobError, UncompletedJobError), lambda death: [death]):
            yield self._settle(settings, needs)

    def adjust(self, launcher: Any, board: Path) -> None:
        """Its own files must be where every node sees them."""
        if launcher.params["submitit_folder"] == "/tmp/.submitit/%j":  # Else the user has chosen a place.
            if "%" in str(board):
                raise BustleError(f"submitit would misread the % in {board}. Pass hydra.launcher.submitit_folder=DIR.")
            launcher.params["submitit_folder"] = str(board / "%j")


class _SubmititLocal(_Submitit):
    on_this_machine = True

    def _settle(self, settings: DictConfig, needs: MachineSettings) -> WorkerPool:
        """It starts every job at once, and they wait for their seats on its clock."""
        if settings.timeout_min == OmegaConf.structured(OmegaConf.get_type(settings)).timeout_min:
            settings.timeout_min = _A_YEAR
        return _pool_here(needs, None)


class _Slurm(_Submitit):
    def _settle(self, settings: DictConfig, needs: MachineSettings) -> WorkerPool:
        settings.max_num_timeout = settings.max_num_timeout or _REQUEUES
        gpus_chosen = any(settings[name] is not None for name in ("gpus_per_node", "gpus_per_task", "gres"))
        if not gpus_chosen and needs.device != "cpu":
            settings.gpus_per_node = needs.devices
        if not settings.cpus_per_task and not settings.cpus_per_gpu:
            settings.cpus_per_task = needs.devices * (needs.threads or _CORES_A_GPU)
        return WorkerPool(min(settings.array_parallelism, _DECODING_JOBS), settings.cpus_per_task)


_ENGINES = {
    "BasicLauncher": _Basic,
    "JoblibLauncher": _Joblib,
    "RayLauncher": _Ray,
    "LocalLauncher": _SubmititLocal,
    "SlurmLauncher": _Slurm,
}


def engine_for(settings: DictConfig) -> Engine:
    return _ENGINES.get(settings._target_.rpartition(".")[2], Engine)()
