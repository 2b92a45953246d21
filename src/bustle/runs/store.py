"""Giving jobs their folders. Finished work is kept or shared, and nothing is ever overwritten."""

import itertools
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from bustle.runs.folder import RECORD, Run
from bustle.runs.identity import Ingredients
from bustle.support.errors import BustleError
from bustle.support.files import partials_of
from bustle.support.formats import write_json
from bustle.support.locks import locked_folder
from bustle.support.progress import say
from bustle.tasks.job import WORK

EARLIER = "earlier"
DEBUG = "debug-runs"  # Inside the folder that a real run would get. Each is trained afresh, and no report takes it in.
RUN_ENTRIES = (
    *("config.yaml", "split.csv", "sources.csv", "skipped.csv", "predictions.csv", "classes.csv", "history.csv"),
    *("embedding.csv", "features.safetensors", "recordings.csv", "alarm.json", "tables"),
    *(
        "metrics.json",
        "report.html",
        "error.log",
        "weights",
        "gallery",
        "figures",
        "logs",
        WORK,
        "wandb",
        RECORD,
    ),
)
_SUBFOLDERS = [name for name in RUN_ENTRIES if "." not in name]
_CELL_LOCK = ".cell-lock"


def require_ours(folder: Path, marker: str, entries: Sequence[str]) -> None:
    """Other files may lie in the folder, but none that would be replaced."""
    if folder.exists() and not folder.is_dir():
        raise BustleError(f"{folder} is a file. --out takes a folder.")
    if not (folder / marker).exists() and (taken := [name for name in entries if (folder / name).exists()]):
        raise BustleError(f"{folder} already holds a {taken[0]} from something else. Choose another --out.")


def is_finished(folder: Path) -> bool:
    return (folder / RECORD).exists() and Run(folder).finished


def _remove_partials(folder: Path) -> None:
    """What a killed process had half written. Nobody else may be writing."""
    for pattern in (partials_of(), *(f"{name}/**/{partials_of()}" for name in _SUBFOLDERS)):
        for partial in folder.glob(pattern):
            partial.unlink(missing_ok=True)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """For the command that owns a folder."""
    with locked_folder(folder, ".lock"):
        # In a run's own folder, a killed command's worker may still be writing.
        with locked_folder(folder, _CELL_LOCK) if (folder / _CELL_LOCK).exists() else nullcontext():
            _remove_partials(folder)
        yield


@contextmanager
def working_in(folder: Path) -> Iterator[None]:
    """For the process that does a run, which may be another one."""
    with locked_folder(folder, _CELL_LOCK):
        _remove_partials(folder)
        yield


class Store:
    """`out` is the folder being written. Finished runs anywhere under `shared` are reused."""

    def __init__(self, out: Path, shared: Path, *, fresh: bool) -> None:
        self._out, self._fresh = out, fresh
        self._finished: dict[str, Run] = {}
        for record in sorted(shared.rglob(RECORD)) if not fresh else []:
            with suppress(BustleError, KeyError, AttributeError):
                if (run := Run(record.parent)).finished:
                    self._finished[run.record["identity"]] = run

    def claim(self, folder: Path, identity: str, ingredients: Ingredients | None = None) -> bool:
        """Make `folder` this run's. True if its results are already there. `ingredients` tell what has changed."""
        require_ours(folder, RECORD, RUN_ENTRIES)
        if (folder / RECORD).exists():
            present = Run(folder)
            if present.record["identity"] == identity and not self._fresh:
                if present.finished:
                    shutil.rmtree(folder / WORK, ignore_errors=True)  # Left by a kill just as it finished.
                    return True
                if "files" not in present.record:  # It resumes. Else it is half a copy, or has lost a file.
                    return False
            else:
                differs = ingredients and present.record["identity"] != identity
                changes = (
                    ingredients.changes_since(present.record.get("ingredients")) if ingredients and differs else ""
                )
                self._make_way(present, changes and f": {changes}")
        if same := self._finished.get(identity):
            _copy(same, folder)
        return same is not None

    def _make_way(self, present: Run, why: str) -> None:
        if present.folder == self._out and present.finished and not self._fresh:
            raise BustleError(
                f"{self._out} holds a run with other settings or data{why}. "
                f"Choose another --out, or pass --fresh to move that run into {self._out / EARLIER}."
            )
        with working_in(present.folder):
            self._set_aside(present, why)

    def _set_aside(self, run: Run, why: str) -> None:
        stem = f"{run.folder.name[:200]}-{run.record['identity'][:8]}"
        places = (self._out / EARLIER / f"{stem}-{number}" for number in itertools.count(1))
        place = next(place for place in places if not place.exists())
        place.mkdir(parents=True)
        for name in RUN_ENTRIES:
            if (run.folder / name).exists():
                (run.folder / name).rename(place / name)
        say(f"Moved the earlier run in {run.folder} to {place}{why}.")
        if run.record["identity"] in self._finished and (moved := Run(place)).finished:
            self._finished[run.record["identity"]] = moved


def _copy(run: Run, folder: Path) -> None:
    """The record goes first as unfinished, so that an interrupted copy is recognised and redone."""
    write_json(folder / RECORD, run.record | {"finished": False})
    for name in run.record["files"]:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(run.folder / name, folder / name)
    write_json(folder / RECORD, run.record)
