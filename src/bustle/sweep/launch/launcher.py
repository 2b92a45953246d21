"""Handing work to Hydra's launcher until every piece has ended, whatever dies on the way."""

import copy
import os
import pickle
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn
from hydra.experimental.callback import Callback
from hydra.types import HydraContext
from omegaconf import DictConfig

from bustle.support.errors import BustleError, explained
from bustle.support.files import cache_root
from bustle.support.parallel import CORES
from bustle.support.progress import say
from bustle.sweep.folders import job_config
from bustle.sweep.grid import Cell
from bustle.sweep.launch.board import Board, Listener
from bustle.sweep.launch.context import job_overrides, planned_context
from bustle.sweep.launch.engines import WorkerPool, engine_for
from bustle.sweep.launch.worker import STARTED, Assignment, Ending, Work, attempt, result_or_death
from bustle.sweep.settings import HydraSettings
from bustle.training.settings import MachineSettings


def launch_here(hydra: HydraSettings, work: Work, config: DictConfig, number: int) -> Ending:
    """Does the work in this process, as job `number` of Hydra's basic launcher, whichever one the config names."""
    master = copy.deepcopy(config)
    master.hydra.launcher = hydra.basic_launcher
    context = planned_context([config], hydra.callbacks, hydra.configs.config_dir)
    launcher = Plugins.instance().instantiate_launcher(context, lambda _: attempt(work, logs=hydra.logs), master)
    (result,) = launcher.launch([job_overrides([config], 0)], number)
    return result.return_value


def _outcome(result: JobReturn | BaseException) -> Any:
    """What a job returned, or what ended it."""
    return result if isinstance(result, BaseException) else result_or_death(lambda: result.return_value, Exception)


class Launcher:
    """The one that `hydra/launcher` chooses. `cell` is any of the sweep's, and `needs` are those of one job."""

    def __init__(self, hydra: HydraSettings, cell: Cell, needs: MachineSettings) -> None:
        self._hydra, self._needs = hydra, needs
        self._bare = job_config(hydra, cell, None)
        self._config = copy.deepcopy(self._bare)
        self._config.hydra.sweep.dir = str(hydra.folder or tempfile.gettempdir())
        self._engine = engine_for(self._config.hydra.launcher)
        self.on_this_machine = self._engine.on_this_machine

    def run(self, works: Sequence[Work], listener: Listener, configs: Sequence[DictConfig] = ()) -> None:
        """Does each work as a Hydra job, under its config if it has one."""
        with self._engine.pool(self._config.hydra.launcher, self._needs) as pool:
            self._until_ended(works, configs, pool, listener)

    def spread(self, work: Work, most: int) -> None:
        """Has several workers do the same work, which they share out themselves. The caller does what they leave."""
        if most > 1:
            with self._engine.pool(self._config.hydra.launcher, self._needs) as pool:
                if (count := min(most, pool.count)) > 1:
                    self._until_ended([work] * count, (), pool, lambda number, ending: None)

    def _launch(
        self, assignment: Assignment, context: HydraContext, overrides: Sequence[Sequence[str]], board: Board
    ) -> dict[int, BaseException]:
        """Returns the cause for each job that did not end, as far as the launcher knows it."""
        launcher = self._engine.launcher(context, assignment, self._config, board.folder)
        results: Sequence[Any]
        with board.watched():
            try:
                results = launcher.launch([overrides[number] for number in assignment.numbers], 0)
            except Exception as error:
                if not any(board.folder.glob(f"*.{STARTED}")):
                    raise BustleError(f"The launcher started nothing. {explained(error)}") from error
                results = [error] * len(assignment.numbers)
        causes = {}
        for number, result in zip(assignment.numbers, results, strict=True):
            outcome = _outcome(result)
            if isinstance(outcome, Ending):  # A network's file system may not show its file yet.
                board.end(number, outcome)
            elif number not in board.ended:
                causes[number] = outcome
        return causes

    def _until_ended(
        self, works: Sequence[Work], configs: Sequence[DictConfig], pool: WorkerPool, listener: Listener
    ) -> None:
        board, deaths, engine, hydra = Board(listener), Counter[int](), self._engine, self._hydra
        environment = {name: value for name, value in os.environ.items() if name == "HF_HUB_DISABLE_TELEMETRY"}
        environment |= {"BUSTLE_CACHE": str(cache_root())} | ({CORES: str(pool.cores)} if pool.cores else {})
        directory = None if configs and hydra.node.job.chdir else Path.cwd()
        place = board.folder, directory, hydra.configs.config_dir, environment, pool.seats
        assignment = Assignment(pickle.dumps(list(works)), [], *place, logs=hydra.logs)
        callbacks = hydra.callbacks if configs else Callback()
        configs = configs or [self._bare] * len(works)
        context = planned_context(configs, callbacks, hydra.configs.config_dir)
        overrides = [job_overrides(configs, number) for number in range(len(works))]
        while waiting := [number for number in range(len(works)) if number not in board.ended]:
            # Where one death ends all jobs, those that were there each time go last and alone, to show which it is.
            numbers = [number for number in waiting if deaths[number] < engine.tries] or waiting[:1]
            causes = self._launch(replace(assignment, numbers=numbers), context, overrides, board)
            started = board.take_started() & causes.keys()
            suspects = started if engine.deaths_spread and started else causes.keys()
            deaths.update(list(suspects))
            for number in suspects if len(suspects) == 1 or not engine.deaths_spread else []:
                if deaths[number] >= engine.tries:
                    details = explained(causes[number])
                    board.end(number, Ending(error="Its worker died, or could not start.", details=details))
            if again := len(causes.keys() - board.ended):
                say(f"A worker died. Starting {again} unfinished job{'s' * (again > 1)} again.")
        with suppress(OSError):  # After an interruption it stays, for the jobs that a cluster still runs.
            shutil.rmtree(board.folder)
