"""Passing a training's curves on to a run's loggers, so that they go on unbroken when it resumes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import Logger
from pytorch_lightning.loggers.logger import DummyLogger

Row = dict[str, float]
FIRST_TRAINING = "fold0"


@dataclass(frozen=True)
class Loggers:
    """A run's Lightning loggers. They outlast its trainings, one for each fold, and start empty."""

    each: Sequence[Logger] = ()
    folder: Path | None = None  # For the files of callbacks and profilers, in a folder for each training.

    def log(self, training: str, step: int, row: Row) -> None:
        """The curves of all but a run's first training go under its name, as in `fold1/train/loss`."""
        prefix = "" if training == FIRST_TRAINING else f"{training}/"
        named = {name if name == "epoch" else prefix + name: value for name, value in row.items()}
        for logger in self.each:
            logger.log_metrics(named, step)
            logger.save()


class Curves(Logger):
    """The Trainer's logger. It joins all that is logged at one step into a row, keeps that, and sends it on.

    Epochs count from 1, as in `history.csv`. `experiment` and the like are those of `first`, for users' callbacks.
    """

    def __init__(self, send: Callable[[int, Row], None], folder: Path, first: Logger | None = None) -> None:
        super().__init__()
        self._send, self._folder, self._first = send, folder, first or DummyLogger()
        self.rows: list[tuple[int, Row]] = []
        self.epochs: list[Row] = []  # The rows that end an epoch.
        self._step, self._open = 0, Row()

    name, version = "", ""

    @property
    def save_dir(self) -> str:
        return str(self._folder)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._first, name)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """Nothing: the run's loggers have its whole config."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        step = self._step if step is None else step
        row = {name: value + 1 if name == "epoch" else float(value) for name, value in metrics.items()}
        if self.rows and self.rows[-1][0] == step and row.keys() <= self.rows[-1][1].keys():
            return  # An epoch's means, which `end_epoch` has had.
        if step != self._step:
            self.close_row()
        self._step, self._open = step, self._open | row

    def close_row(self) -> None:
        """Send on what the latest step has logged."""
        if row := self._open:
            self.rows.append((self._step, row))
            self._open = {}
            self._send(self._step, row)

    def end_epoch(self, metrics: Row, step: int) -> Row:
        self.log_metrics(metrics, step)
        self.close_row()
        self.epochs.append(self.rows[-1][1])
        return self.epochs[-1]

    def finalize(self, status: str) -> None:
        if status == "success":
            self.close_row()
