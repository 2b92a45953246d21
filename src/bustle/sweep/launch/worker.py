"""A worker's side of a launch. It may be on another machine, with nothing of ours but the shared file system."""

import copy
import json
import multiprocessing
import os
import pickle
import signal
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from bustle.data.cache.upkeep import using_cache
from bustle.support.errors import explained
from bustle.support.files import write_text
from bustle.support.locks import locked
from bustle.support.progress import quiet_libraries

Work = Callable[[], str | None]  # Returns a few words on how it went.
STARTED, ENDED = "started", "ended"
_GRACE_SECONDS = 3600  # More than a cluster leaves between its warning and the end.
_seats: dict[Path, ExitStack] = {}  # Kept while the process lives, since CUDA reads its devices only once.


@dataclass(frozen=True)
class Ending:
    summary: str = ""
    error: str = ""
    details: str = ""  # Of the error.


def attempt(work: Work) -> Ending:
    try:
        with quiet_libraries():
            return Ending(work() or "")
    except Exception as error:
        return Ending(error=explained(error), details=traceback.format_exc())


def _attempt_unless_pre_empted(work: Work) -> Ending:
    """Slurm's SIGTERM reaches all of a job's processes. This one bears it, but its loaders and DDP processes die.

    That is no failure of the work. So wait to be requeued: a job that ends by itself is not.
    """
    if not callable(handler := signal.getsignal(signal.SIGTERM)):
        return attempt(work)
    warned = []

    def note(number: int, frame: FrameType | None) -> None:
        warned.append(number)
        handler(number, frame)

    signal.signal(signal.SIGTERM, note)
    try:
        if (ending := attempt(work)).error and warned:
            time.sleep(_GRACE_SECONDS)
        return ending
    finally:
        signal.signal(signal.SIGTERM, handler)


def _take_seat(seats: Sequence[str | None], folder: Path) -> None:
    """Wait until one is free."""
    while folder not in _seats:
        for number, gpus in enumerate(seats):
            with ExitStack() as stack:
                if stack.enter_context(locked(folder / f"seat{number}", wait=False)):
                    _seats[folder] = stack.pop_all()
                    os.environ.update({"CUDA_VISIBLE_DEVICES": gpus} if gpus else {})
                    return
        time.sleep(0.2)


class SameConfig:
    """Stands in for Hydra's config loader. Cells are composed already, so a job needs only the launcher's config."""

    def load_sweep_config(self, master_config: DictConfig, sweep_overrides: list[str]) -> DictConfig:
        return copy.deepcopy(master_config)


@dataclass(frozen=True)
class Assignment:
    """What Hydra calls for each job. Work holds paths, which cannot pass through overrides, so it goes by number."""

    works: bytes  # Still pickled: loading them imports code, which must find the process set up.
    numbers: Sequence[int]  # For each of Hydra's jobs, its work.
    board: Path  # Where each says that it has started, and how it ended. A launcher's results come only all together.
    directory: Path
    config_dir: Path | None
    environment: Mapping[str, str]
    seats: Sequence[str | None]  # Where the launcher gives out no GPUs: those of each worker that may run at once.

    def __call__(self, _: object) -> Ending:
        number = self.numbers[HydraConfig.get().job.num]
        if self.seats:
            _take_seat(self.seats, self.board)
        (self.board / f"{number}.{STARTED}").touch()
        os.environ.update(self.environment)
        if multiprocessing.get_start_method(allow_none=True) == "loky":  # joblib's, which cannot start a loader.
            multiprocessing.set_start_method(None, force=True)
        if self.directory.is_dir():
            os.chdir(self.directory)  # An override may hold a relative path.
        if self.config_dir and str(self.config_dir) not in sys.path:
            sys.path.insert(0, str(self.config_dir))
        with using_cache():
            ending = _attempt_unless_pre_empted(lambda: pickle.loads(self.works)[number]())
            write_text(self.board / f"{number}.{ENDED}", json.dumps(vars(ending)))
        return ending
