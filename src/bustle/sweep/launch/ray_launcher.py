"""A Hydra launcher for Ray, which carries on past a dead job. The Ray that it starts talks to no other machine."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from hydra.core.singleton import Singleton
from hydra.core.utils import JobReturn, run_job
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

from bustle.support.errors import BustleError
from bustle.support.parallel import cores
from bustle.sweep.config import plain
from bustle.sweep.launch.worker import result_or_death


@contextmanager
def _without_api_server() -> Iterator[None]:
    """Keeps Ray from starting its API server, which asks the clouds' metadata addresses where it runs.

    It does so even with statistics and the dashboard off, and no option of Ray's leaves it out. Should Ray rename this
    method, the launch fails here, before anything has started.
    """
    from ray._private.node import Node

    start = Node.start_api_server
    Node.start_api_server = lambda *_, **__: None  # type: ignore[method-assign]
    try:
        yield
    finally:
        Node.start_api_server = start  # type: ignore[method-assign]


@contextmanager
def running_ray(address: str, **options: Any) -> Iterator[Any]:
    """Yields the `ray` module, connected. At "local" it is a new cluster, which talks to no other machine."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    options.setdefault("logging_level", "ERROR")
    if address == "local":
        # Despite its name, this keeps Ray to the loopback address on any system. It is read on import.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        options = {"num_cpus": cores(), "object_store_memory": 1 << 29} | options
    try:
        import ray
    except ImportError as error:
        raise BustleError("The ray launcher needs Bustle's `ray` extra.") from error

    with _without_api_server():
        ray.init(address, **options)
    try:
        yield ray
    finally:
        ray.shutdown()


def _run(context: HydraContext, config: DictConfig, task: TaskFunction, state: Any) -> JobReturn:
    Singleton.set_state(state)
    return run_job(task, config, "hydra.sweep.dir", "hydra.sweep.subdir", context)


class RayLauncher(Launcher):
    """Gives a dead job's error as its result, so that the other jobs still run."""

    def __init__(self, ray: DictConfig) -> None:
        self.ray_cfg = ray

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.hydra_context, self.task_function, self.config = hydra_context, task_function, config

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[Any]:
        import ray

        remote, state, runs = ray.remote(**plain(self.ray_cfg.remote))(_run), Singleton.get_state(), []
        for number, overrides in enumerate(job_overrides, initial_job_idx):
            config = self.hydra_context.config_loader.load_sweep_config(self.config, list(overrides))
            config.hydra.job.num, config.hydra.job.id = number, str(number)
            runs.append(remote.remote(self.hydra_context, config, self.task_function, state))
        return [result_or_death(partial(ray.get, run), ray.exceptions.RayError) for run in runs]
