"""Bustle's sweepers. Every Hydra app on the machine imports this module, so it imports Bustle only when it sweeps."""

from typing import Any

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


class GridSweeper(Sweeper):
    """Plans every cell, skips those that are finished, gives the rest to the launcher, and fuses two-stream.

    The command has composed the cells from `params` and the arguments already, to refuse bad input before Hydra starts.
    """

    def __init__(self, params: DictConfig | None = None) -> None:
        self.params = params

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.hydra_context, self.config = hydra_context, config

    def sweep(self, arguments: list[str]) -> None:
        from bustle.cli.app import called_by_hydra

        with called_by_hydra(self.hydra_context) as command:
            command.succeeded = command.tabulate(command.sweep)


class OptunaSweeper(GridSweeper):
    """Draws its cells from an Optuna study. `conf/hydra/sweeper/optuna.yaml` explains the settings."""

    def __init__(self, params: DictConfig | None = None, **settings: Any) -> None:
        super().__init__(params)
        self.settings = settings

    def sweep(self, arguments: list[str]) -> None:
        from bustle.cli.app import called_by_hydra
        from bustle.cli.search import run_search

        with called_by_hydra(self.hydra_context) as command:
            command.succeeded = run_search(command, self.settings)
