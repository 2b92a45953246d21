"""A worker's side of a launch. It may be on another machine, with nothing of ours but the shared file system."""

import json
import multiprocessing
import os
import pickle
import signal
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

from hydra.core.hydra_config import HydraConfig

from bustle.data.cache.upkeep import using_cache
from bustle.support.errors import explained
from bustle.support.files import write_text
from bustle.support.locks import locked
from bustle.support.progress import quiet_libraries
from bustle.sweep.launch.context import make_importable

Work = Callable[[], str | None]  # Returns a few words on how it went.
STARTED, ENDED = "started", "ended"
_GRACE_SECONDS = 3600  # More than a cluster leaves between its warning and the end.
_seats: dict[Path, ExitStack] = {}  # Kept while the process lives, since CUDA reads its devices only once.


@dataclass(frozen=True)
class Ending:
    summary: str = ""
    error: str = ""
    details: str = ""  # Of the error.


def result_or_death(collect: Callable[..., Any], *deaths: type[Exception]) -> Any:
    try:
        return collect()
    except deaths as death:
        return death


def attempt(work: Work, *, logs: bool = False) -> Ending:
    """Does the work, and says how it went. Python's logging is kept quiet, unless `logs`."""
    try:
        with nullcontext() if logs else quiet_libraries():
            return Ending(work() or "")
    except Exception as error:
        return Ending(error=explained(error), details=traceback.format_exc())


def _attempt_unless_pre_empted(work: Work, *, logs: bool) -> Ending:
    """Attempts the work, and waits to be requeued if it failed after Slurm's SIGTERM.

    That signal reaches all of a job's processes. This one bears it, but its loaders and DDP processes die, which is no
    failure of the work. A job that ends by itself is not requeued.
    """
    if not callable(handler := signal.getsignal(signal.SIGTERM)):
        return attempt(work, logs=logs)
    warned = []

    def note(number: int, frame: FrameType | None) -> None:
        warned.append(number)
        handler(number, frame)

    signal.signal(signal.SIGTERM, note)
    try:
        if (ending := attempt(work, logs=logs)).error and warned:
            time.sleep(_GRACE_SECONDS)
        return ending
    finally:
        signal.signal(signal.SIGTERM, handler)


def _take_seat(seats: Sequence[str | None], folder: Path) -> None:
    """Takes a seat and its GPUs, waiting until one is free."""
    while folder not in _seats:
        for number, gpus in enumerate(seats):
            with ExitStack() as stack:
                if stack.enter_context(locked(folder / f"seat{number}", wait=False)):
                    _seats[folder] = stack.pop_all()
                    os.environ.update({"CUDA_VISIBLE_DEVICES": gpus} if gpus else {})
                    return
        time.sleep(0.2)


@dataclass(frozen=True)
class Assignment:
    """What Hydra calls for each job. Work holds paths, which cannot pass through overrides, so it goes by number."""

    works: bytes  # Still pickled: loading them imports code, which must find the process set up.
    numbers: Sequence[int]  # For each of Hydra's jobs, its work.
    board: Path  # Where each says that it has started, and how it ended. A launcher's results come only all together.
    directory: Path | None  # To work in. None leaves it to `hydra.job.chdir`.
    config_dir: Path | None
    environment: Mapping[str, str]
    seats: Sequence[str | None]  # Where the launcher gives out no GPUs: those of each worker that may run at once.
    logs: bool

    def __call__(self, _: object) -> Ending:
        number = self.numbers[HydraConfig.get().job.num]
        if self.seats:
            _take_seat(self.seats, self.board)
        (self.board / f"{number}.{STARTED}").touch()
        os.environ.update(self.environment)
        if multiprocessing.get_start_method(allow_none=True) == "loky":  # joblib's, which cannot start a loader.
            multiprocessing.set_start_method(None, force=True)
        if self.directory and self.directory.is_dir():
            os.chdir(self.directory)  # An override may hold a relative path.
        make_importable(self.config_dir)
        with using_cache():
            ending = _attempt_unless_pre_empted(lambda: pickle.loads(self.works)[number](), logs=self.logs)
            write_text(self.board / f"{number}.{ENDED}", json.dumps(vars(ending)))
        return ending
