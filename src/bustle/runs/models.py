"""A finished run's task and weights."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from bustle.runs.folder import Run
from bustle.support.errors import BustleError
from bustle.support.formats import reading
from bustle.tasks.base import Task
from bustle.tasks.lookup import task_from
from bustle.training.settings import Spec
from bustle.training.weights import Weights


@dataclass(frozen=True)
class StoredModel:
    """What is needed to use a run. It may be a stranger's, so it can only choose among the code that configs name."""

    run: Run
    task: Task[Any]
    weights: Weights

    @classmethod
    def of(cls, run: Run, tasks: Mapping[str, Spec], trusted_targets: Collection[str]) -> "StoredModel":
        with reading(run.folder):
            if not run.finished:
                raise BustleError(
                    f"{run.folder} is not finished, or has lost files. Repeat the command that trained it."
                )
            run.metrics["synthetic"], run.record["dataset"], run.classes
            if (name := run.record["task"]) not in tasks:
                raise BustleError(f"{run.folder} has the task {name!r}, which no config here names. Pass --config-dir.")
        weights = Weights(run.folder, trusted_targets)
        assert weights.files
        return cls(run, task_from(tasks[name]), weights)
