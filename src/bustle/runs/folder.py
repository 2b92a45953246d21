"""A run folder: the names of its files, and reading it back. `docs/runs.md` describes the format."""

import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bustle.data.views import Views
from bustle.evaluation.predictions import Predictions
from bustle.support.errors import BustleError
from bustle.support.formats import FORMATS, read_json, reading, require_format
from bustle.support.sheets import read_rows

RUN_FORMAT = FORMATS["run"]
RECORD = "run.json"
SCORE_PREFIX = "score_"
_SETTINGS = ("config.yaml", "metrics.json", "alarm.json")
_FOLDERS = ("weights", "tables", "gallery", "figures", "evaluations")
_FOLDERS_OF_LIBRARIES = ("checkpoints", "logs", "wandb")


def inside(folder: Path, name: str | Path) -> Path:
    """The folder may be a stranger's, so neither a name nor a link in it may lead elsewhere."""
    path = folder / name
    plain = not Path(name).anchor and ".." not in Path(name).parts
    if not plain or not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        raise BustleError(f"{path} leads out of its run folder. If you trust it, copy the folder with `cp -rL`.")
    return path


class Run:
    """Reads lazily, and once."""

    def __init__(self, folder: Path) -> None:
        if not (folder / RECORD).is_file():
            raise BustleError(f"{folder} is not a run folder: it has no {RECORD}.")
        self.folder, self.record = folder, read_json(inside(folder, RECORD))
        with reading(folder):
            require_format(folder, "run", self.record.get("format"))
            if "split_format" in self.record:  # Set when the split is written.
                require_format(folder, "split", self.record["split_format"])
            if not re.fullmatch(r"[\w.]*", self.record.get("identity", "")):
                raise ValueError("its identity is not a hash")
            held = [f"{name}/{file.name}" for name in _FOLDERS for file in (folder / name).glob("*")]
            for name in {*_SETTINGS, *_FOLDERS, *_FOLDERS_OF_LIBRARIES, *held, *self.record.get("files", [])}:
                inside(folder, name)

    @property
    def classes(self) -> list[str]:
        return self.record["classes"]

    @property
    def views(self) -> Views:
        """Those from which each test clip was scored."""
        with reading(self.folder):
            return Views(**self.record.get("views", {}))

    @property
    def finished(self) -> bool:
        return self.record["finished"] and all((self.folder / name).is_file() for name in self.record["files"])

    @cached_property
    def metrics(self) -> dict[str, Any]:
        return read_json(self.folder / "metrics.json")

    @cached_property
    def figures(self) -> dict[str, Any]:
        """All that a table can show: the metrics, and what the network costs."""
        return self.record.get("cost", {}) | self.metrics

    def rows(self, name: str) -> list[dict[str, str]]:
        """The rows of one of the run's CSV files; none if this kind of run has no such file."""
        path = inside(self.folder, f"{name}.csv")
        with reading(self.folder):
            return read_rows(path) if path.is_file() else []

    @cached_property
    def predictions(self) -> Predictions:
        rows, index = self.rows("predictions"), {name: i for i, name in enumerate(self.classes)}
        scene_of = {row["id"]: row["scene"] for row in self.rows("split")}
        return Predictions(
            [row["id"] for row in rows],
            np.array([int(row["fold"]) for row in rows]),
            np.array([scene_of[row["id"]] for row in rows]),
            np.array([index[row["label"]] for row in rows]),
            np.array([[float(row[SCORE_PREFIX + name]) for name in self.classes] for row in rows]),
        )

    @cached_property
    def confusion(self) -> np.ndarray:
        """Counts, with a row for each true class."""
        counts = np.zeros((len(self.classes),) * 2, int)
        np.add.at(counts, (self.predictions.labels, self.predictions.predicted), 1)
        return counts
