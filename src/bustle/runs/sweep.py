"""Running a grid: plan, drop what is finished, and hand the rest to Hydra's launcher."""

import logging
import shutil
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from bustle import __version__
from bustle.data.manifest import Manifest
from bustle.errors import BustleError
from bustle.files import write_text
from bustle.progress import duration, say, track
from bustle.runs.config import Configs
from bustle.runs.folder import RECORD, RUN_FORMAT, Run, write_json
from bustle.runs.forecast import forecast
from bustle.runs.plan import Cell, Job, plan, trainings
from bustle.runs.store import RUN_ENTRIES, Store

Publish = Callable[[Run], None]
_SCRATCH = {"checkpoints", "error.log", "logs", "wandb", RECORD}
_listeners: list[Callable[[str], None]] = []  # Those of this process, so that a job stays picklable.


@dataclass(frozen=True)
class Outcome:
    cell: Cell
    folder: Path
    error: str = ""


@contextmanager
def quiet_libraries() -> Iterator[None]:
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _start_record(job: Job) -> dict[str, Any]:
    record = {
        "format": RUN_FORMAT,
        "bustle": __version__,
        "identity": job.identity,
        "finished": False,
        "name": job.cell.name if job.cell.axes else job.folder.name,
        "group": job.group,
        "axes": dict(job.cell.axes),
        "dataset": job.manifest.name,
        "whole_dataset": job.manifest.whole,
        "task": job.cell.recipe.task,
        "crops": job.manifest.crops,
        "classes": list(job.manifest.classes),
        "notes": [*job.manifest.notes, *job.split.notes],
    }
    write_json(job.folder / RECORD, record)
    write_text(job.folder / "config.yaml", yaml.safe_dump(asdict(job.cell.recipe), sort_keys=False, allow_unicode=True))
    return record


def finish(folder: Path, record: dict[str, Any], publish: Publish) -> None:
    """Publish the results, and only then mark the run as finished."""
    write_json(folder / RECORD, record)
    publish(Run(folder))
    kept = [folder / name for name in RUN_ENTRIES if name not in _SCRATCH]
    files = [file for entry in kept for file in (entry, *entry.glob("[!.]*")) if file.is_file()]
    write_json(folder / RECORD, record | {"finished": True, "files": [f.relative_to(folder).as_posix() for f in files]})
    shutil.rmtree(folder / "checkpoints", ignore_errors=True)
    (folder / "error.log").unlink(missing_ok=True)


def run_job(job: Job, publish: Publish) -> str:
    """The one entry point of every cell. Returns what went wrong, or nothing."""
    from bustle.runs.execute import execute

    start, error = time.monotonic(), ""
    try:
        record = _start_record(job)
        if failed := [stream for stream in job.streams if not Run(stream.folder).finished]:
            raise BustleError(f"Its {failed[0].cell.recipe.modality} stream failed.")
        with quiet_libraries():
            finish(job.folder, record | execute(job), publish)
        metrics = Run(job.folder).metrics
        headline = f"AUC {metrics['auc']:.3f}" if job.cell.recipe.anomaly and metrics["auc"] is not None else ""
        outcome = (headline or f"accuracy {metrics['accuracy']:.1%}") + f" in {duration(time.monotonic() - start)}"
    except Exception as cause:
        error = str(cause) if isinstance(cause, BustleError) else f"{type(cause).__name__}: {cause}"
        write_text(job.folder / "error.log", traceback.format_exc())
        outcome = f"FAILED. {error} See {job.folder / 'error.log'}"
    for listener in _listeners or [say]:
        listener(f"{job.cell.name}: {outcome}")
    return error


@dataclass
class Sweep:
    configs: Configs
    cells: Sequence[Cell]
    launcher: Sequence[str] = ()

    def __post_init__(self) -> None:
        self._foretold: set[str] = set()

    def _before_work(self, cells: Sequence[Cell], manifest: Manifest, frames_cached: bool = False) -> None:
        if manifest.name in self._foretold:
            return
        self._foretold.add(manifest.name)
        with quiet_libraries():
            from bustle.runs.execute import check

            for cell in cells:
                check(cell.recipe)
            if not manifest.synthetic:
                forecast(trainings(cells), manifest, frames_cached=frames_cached)

    def plan(self) -> list[Job]:
        return plan(self.cells, self._before_work)

    def fill_cache(self, jobs: Sequence[Job]) -> None:
        with quiet_libraries():
            from bustle.runs.execute import prepare

            alike = {
                (j.manifest.name, r.clip, r.modality, str(r.encoder), r.people, id(j.split.clips)): j
                for j in jobs
                for r in [j.cell.recipe]
            }
            for job in alike.values():
                prepare(job)

    def run(self, jobs: Sequence[Job], store: Store, publish: Publish) -> list[Outcome]:
        """`jobs` have their folders."""
        streams = {stream.folder: stream for job in jobs for stream in job.streams or [job]}
        to_train = [job for job in streams.values() if not store.claim(job.folder, job.identity)]
        retrained = {job.folder for job in to_train}
        to_fuse = [
            job
            for job in jobs
            if job.streams
            and (not store.claim(job.folder, job.identity) or any(s.folder in retrained for s in job.streams))
        ]
        errors = self._launch(to_train, to_fuse, publish) if to_train or to_fuse else {}
        if not errors:
            say("Nothing to train: all results are there already. --fresh repeats them.")
        return [Outcome(job.cell, job.folder, errors.get(job.folder, "")) for job in jobs]

    def _launch(self, to_train: list[Job], to_fuse: list[Job], publish: Publish) -> dict[Path, str]:
        for name, manifest in {job.manifest.name: job.manifest for job in to_train}.items():
            self._before_work([job.cell for job in to_train if job.manifest.name == name], manifest, True)
        self.fill_cache(to_train)
        errors: dict[Path, str] = {}
        for description, jobs in (("Training", to_train), ("Fusing", to_fuse)):
            with track(description, len(jobs)) as advance:
                _listeners.append(advance)
                try:
                    returned = self.configs.launch(jobs, partial(run_job, publish=publish), self.launcher)
                finally:
                    _listeners.pop()
            errors |= dict(zip((job.folder for job in jobs), returned, strict=True))
        return errors


def placed(job: Job, folder: Path, streams_in: Path, group: str) -> Job:
    streams = [placed(stream, streams_in / stream.cell.name, streams_in, group) for stream in job.streams]
    return replace(job, folder=folder, streams=streams, group=group)
