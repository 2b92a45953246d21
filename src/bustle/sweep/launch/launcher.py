"""Handing work to a launcher until every piece has ended, whatever dies on the way."""

import json
import os
import pickle
import shutil
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.types import HydraContext

from bustle.data.cache.upkeep import LAUNCHES
from bustle.support.errors import BustleError, explained
from bustle.support.files import cache_root
from bustle.support.parallel import CORES
from bustle.support.progress import say
from bustle.sweep.config import Configs
from bustle.sweep.launch.engines import WorkerPool, engine_for
from bustle.sweep.launch.worker import ENDED, STARTED, Assignment, Ending, SameConfig, Work
from bustle.training.settings import MachineSettings

Listener = Callable[[int, Ending], None]
_POLL_SECONDS = 0.5


class _Board:
    """A folder in the cache, where workers leave word."""

    def __init__(self, listener: Listener) -> None:
        self.folder = cache_root() / LAUNCHES / uuid.uuid4().hex
        self.folder.mkdir(parents=True)
        self.ended: set[int] = set()
        self._listener = listener

    def end(self, number: int, ending: Ending) -> None:
        if number not in self.ended:
            self.ended.add(number)
            self._listener(number, ending)

    def _read(self) -> None:
        for file in self.folder.glob(f"[0-9]*.{ENDED}"):
            if int(file.stem) not in self.ended:
                self.end(int(file.stem), Ending(**json.loads(file.read_text())))

    @contextmanager
    def watched(self) -> Iterator[None]:
        """So that each ending is told when it happens."""
        over = threading.Event()

        def watch() -> None:
            while not over.wait(_POLL_SECONDS):
                self._read()

        (thread := threading.Thread(target=watch, daemon=True)).start()
        try:
            yield
        finally:
            over.set()
            thread.join()
        self._read()

    def take_started(self) -> set[int]:
        files = list(self.folder.glob(f"*.{STARTED}"))
        for file in files:
            file.unlink()
        return {int(file.stem) for file in files}


class Launcher:
    """The one that the `hydra/...` overrides choose. `needs` are those of one piece of work."""

    def __init__(self, configs: Configs, overrides: Sequence[str], needs: MachineSettings) -> None:
        self._config_dir, self._needs = configs.config_dir, needs
        self._config = configs.for_launcher(overrides)
        self._engine = engine_for(self._config.hydra.launcher)
        self.on_this_machine = self._engine.on_this_machine

    def run(self, works: Sequence[Work], listener: Listener) -> None:
        with self._engine.pool(self._config.hydra.launcher, self._needs) as pool:
            self._until_ended(works, pool, listener)

    def spread(self, work: Work, most: int) -> None:
        """Have several workers do the same work, which they share out themselves. The caller does what they leave."""
        if most > 1:
            with self._engine.pool(self._config.hydra.launcher, self._needs) as pool:
                if (count := min(most, pool.count)) > 1:
                    self._until_ended([work] * count, pool, lambda number, ending: None)

    def _launch(self, assignment: Assignment, board: _Board) -> dict[int, BaseException]:
        """Returns the cause for each job that did not end, as far as the launcher knows it."""
        context = HydraContext(cast(Any, SameConfig()), Callbacks(self._config))
        launcher = Plugins.instance().instantiate_launcher(context, assignment, self._config)
        self._engine.adjust(launcher, board.folder)
        results: Sequence[Any]
        with board.watched():
            try:
                results = launcher.launch([[] for _ in assignment.numbers], 0)
            except Exception as error:
                if not any(board.folder.glob(f"*.{STARTED}")):
                    raise BustleError(f"The launcher started nothing. {explained(error)}") from error
                results = [error] * len(assignment.numbers)
        causes = {}
        for number, result in zip(assignment.numbers, results, strict=True):
            outcome = result if isinstance(result, BaseException) else result._return_value
            if isinstance(outcome, Ending):  # A network's file system may not show its file yet.
                board.end(number, outcome)
            elif number not in board.ended:
                causes[number] = outcome
        return causes

    def _until_ended(self, works: Sequence[Work], pool: WorkerPool, listener: Listener) -> None:
        board, deaths, engine = _Board(listener), Counter[int](), self._engine
        environment = {name: value for name, value in os.environ.items() if name == "HF_HUB_DISABLE_TELEMETRY"}
        environment |= {"BUSTLE_CACHE": str(cache_root())} | ({CORES: str(pool.cores)} if pool.cores else {})
        place = board.folder, Path.cwd(), self._config_dir, environment, pool.seats
        assignment = Assignment(pickle.dumps(list(works)), [], *place)
        while waiting := [number for number in range(len(works)) if number not in board.ended]:
            # Where one death ends all jobs, those that were there each time go last and alone, to show which it is.
            numbers = [number for number in waiting if deaths[number] < engine.tries] or waiting[:1]
            causes = self._launch(replace(assignment, numbers=numbers), board)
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
