"""What each of Hydra's launchers needs in order to run cells well: devices, threads, and surviving a dead job."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hydra.core.plugins import Plugins
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf, open_dict

from bustle.support.errors import BustleError
from bustle.support.parallel import cores
from bustle.sweep.config import plain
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
    """This machine's GPUs, as CUDA_VISIBLE_DEVICES names them."""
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


class Engine:
    """A launcher of which nothing more is known."""

    on_this_machine = False
    deaths_spread = True  # One worker's death ends the others' jobs too.
    tries = 2  # For a job whose worker dies.

    @contextmanager
    def pool(self, settings: DictConfig, needs: MachineSettings) -> Iterator[WorkerPool]:
        """Fill in the launcher's open `settings`. Launches happen inside."""
        yield WorkerPool(1)

    def launcher(self, context: HydraContext, task: TaskFunction, config: DictConfig, board: Path) -> Launcher:
        """The Hydra launcher that `config` chooses, set up. `board` is a folder that every worker sees."""
        return Plugins.instance().instantiate_launcher(context, task, config)


def _set_up(launcher: Launcher, context: HydraContext, task: TaskFunction, config: DictConfig) -> Launcher:
    launcher.setup(hydra_context=context, task_function=task, config=config)
    return launcher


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
        from bustle.sweep.launch.ray_launcher import running_ray

        options = plain(settings.ray.init)
        options["address"] = options.get("address") or os.environ.get("RAY_ADDRESS") or "local"
        with running_ray(**options) as ray:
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

    def launcher(self, context: HydraContext, task: TaskFunction, config: DictConfig, board: Path) -> Launcher:
        from bustle.sweep.launch.ray_launcher import RayLauncher

        return _set_up(RayLauncher(config.hydra.launcher.ray), context, task, config)


class _Submitit(Engine):
    deaths_spread = False
    cluster: str

    def _settle(self, settings: DictConfig, needs: MachineSettings) -> WorkerPool:
        raise NotImplementedError

    @contextmanager
    def pool(self, settings: DictConfig, needs: MachineSettings) -> Iterator[WorkerPool]:
        yield self._settle(settings, needs)

    def launcher(self, context: HydraContext, task: TaskFunction, config: DictConfig, board: Path) -> Launcher:
        from bustle.sweep.launch.submitit_launcher import SubmititLauncher

        params = {name: value for name, value in plain(config.hydra.launcher).items() if name != "_target_"}
        if params["submitit_folder"] == f"{config.hydra.sweep.dir}/.submitit/%j":  # Else the user has chosen a place.
            if "%" in str(board):
                raise BustleError(f"submitit would misread the % in {board}. Pass hydra.launcher.submitit_folder=DIR.")
            params["submitit_folder"] = str(board / "%j")
        return _set_up(SubmititLauncher(self.cluster, **params), context, task, config)


class _SubmititLocal(_Submitit):
    on_this_machine, cluster = True, "local"

    def _settle(self, settings: DictConfig, needs: MachineSettings) -> WorkerPool:
        """Lifts the time limit: every job starts at once, and waits for its seat on that clock."""
        if settings.timeout_min == OmegaConf.structured(OmegaConf.get_type(settings)).timeout_min:
            settings.timeout_min = _A_YEAR
        return _pool_here(needs, None)


class _Slurm(_Submitit):
    cluster = "slurm"

    def _settle(self, settings: DictConfig, needs: MachineSettings) -> WorkerPool:
        settings.max_num_timeout = settings.max_num_timeout or _REQUEUES
        gpus_chosen = any(settings[name] is not None for name in ("gpus_per_node", "gpus_per_task", "gres"))
        if not gpus_chosen and needs.device != "cpu":
            settings.gpus_per_node = needs.devices
        if not settings.cpus_per_task and not settings.cpus_per_gpu:
            settings.cpus_per_task = needs.devices * (needs.threads or _CORES_A_GPU)
        return WorkerPool(min(settings.array_parallelism, _DECODING_JOBS), settings.cpus_per_task)


_ENGINES = {
    "JoblibLauncher": _Joblib,
    "RayLauncher": _Ray,
    "LocalLauncher": _SubmititLocal,
    "SlurmLauncher": _Slurm,
}


def engine_for(settings: DictConfig) -> Engine:
    return _ENGINES.get(settings["_target_"].rpartition(".")[2], Engine)()
