"""Hydra's submitit launchers, carrying on past a dead job."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import submitit
from hydra.core.singleton import Singleton
from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
from hydra_plugins.hydra_submitit_launcher.submitit_launcher import BaseSubmititLauncher
from submitit.core.utils import FailedJobError, UncompletedJobError

from bustle.sweep.launch.worker import result_or_death


class SubmititLauncher(BaseSubmititLauncher):
    """Gives a dead job's error as its result. Hydra's own would raise it while the other jobs still run."""

    def __init__(self, cluster: str, **params: Any) -> None:
        super().__init__(**params)
        self.cluster = cluster

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[Any]:
        shared = {field.name for field in fields(BaseQueueConf)}
        params = {name if name in shared else f"{self.cluster}_{name}": own for name, own in self.params.items()}
        requeues = {name: params.pop(name) for name in ["slurm_max_num_timeout"] if name in params}
        executor = submitit.AutoExecutor(params.pop("submitit_folder"), self.cluster, **requeues)
        executor.update_parameters(**params)
        state = Singleton.get_state()
        with executor.batch():
            jobs = [
                executor.submit(self, list(overrides), "hydra.sweep.dir", number, str(number), state)
                for number, overrides in enumerate(job_overrides, initial_job_idx)
            ]
        return [result_or_death(lambda job=job: job.results()[0], FailedJobError, UncompletedJobError) for job in jobs]
