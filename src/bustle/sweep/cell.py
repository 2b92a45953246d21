"""One cell, from its first record to its last: the entry point in this process and in any worker."""

import gc
import shutil
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from bustle import __version__
from bustle.evaluation.headline import headline
from bustle.runs.folder import RECORD, RUN_FORMAT, Run
from bustle.runs.store import RUN_ENTRIES, WORK, is_finished, working_in
from bustle.support.errors import BustleError
from bustle.support.files import write_text
from bustle.support.formats import write_json
from bustle.support.progress import duration
from bustle.sweep.plan import Job
from bustle.training.settings import TrainingSettings

_ERROR_LOG = "error.log"
_DEBUG_NOTE = "This is a debug run. Its figures say nothing about the model."
_SCRATCH = {WORK, _ERROR_LOG, "logs", "wandb", RECORD}
_WORTH_COLLECTING = 30  # Seconds. A shorter cell leaves little behind.


class Publisher(NamedTuple):
    """What shows a run: its live loggers while it trains, and its page and final logs after."""

    live_loggers: Callable[[Path, TrainingSettings], AbstractContextManager[Any]]
    publish: Callable[[Run], None]


def _start_record(job: Job) -> dict[str, Any]:
    record = {
        "format": RUN_FORMAT,
        "bustle": __version__,
        "identity": job.identity,
        "finished": False,
        "ingredients": job.ingredients and vars(job.ingredients),
        "name": job.cell.name if job.cell.axes else job.folder.name,
        "group": job.group,
        "axes": dict(job.cell.axes),
        "dataset": job.manifest.name,
        "whole_dataset": job.manifest.whole,
        "task": job.cell.recipe.task,
        "crops": job.manifest.crops,
        "classes": list(job.manifest.classes),
        "notes": [*[_DEBUG_NOTE] * bool(job.cell.recipe.debug), *job.manifest.notes, *job.split.notes],
    }
    write_json(job.folder / RECORD, record)
    write_text(job.folder / "config.yaml", yaml.safe_dump(asdict(job.cell.recipe), sort_keys=False, allow_unicode=True))
    return record


def finish(folder: Path, record: dict[str, Any], publish: Callable[[Run], None]) -> None:
    """Publish the results, and only then mark the run as finished."""
    write_json(folder / RECORD, record)
    publish(Run(folder))
    kept = [folder / name for name in RUN_ENTRIES if name not in _SCRATCH]
    files = [file for entry in kept for file in (entry, *entry.glob("[!.]*")) if file.is_file()]
    write_json(folder / RECORD, record | {"finished": True, "files": [f.relative_to(folder).as_posix() for f in files]})
    shutil.rmtree(folder / WORK, ignore_errors=True)
    (folder / _ERROR_LOG).unlink(missing_ok=True)


def log_failure(job: Job, details: str) -> Path:
    if not (job.folder / RECORD).exists():  # Without one, the log would pass for someone else's file.
        _start_record(job)
    write_text(log := job.folder / _ERROR_LOG, details)
    return log


def _headline(job: Job) -> str:
    return headline(Run(job.folder).metrics)


def run_job(job: Job, publisher: Publisher) -> str:
    """Do a job, and return how it went. A worker can outlive its command, so another may have come first."""
    from bustle.sweep.execute import execute

    start = time.monotonic()
    with working_in(job.folder):
        present = Run(job.folder) if (job.folder / RECORD).exists() else None
        if present and present.record["identity"] != job.identity:
            raise BustleError(f"{job.folder} now holds another run.")
        if job.streams or not (present and present.finished):
            record = _start_record(job)
            if failed := [stream for stream in job.streams if not is_finished(stream.folder)]:
                raise BustleError(f"Its {failed[0].cell.recipe.modality} stream failed.")
            with publisher.live_loggers(job.folder, job.cell.recipe) as loggers:
                more = execute(job, loggers)
                finish(
                    job.folder, record | more | {"notes": [*record["notes"], *more.get("notes", [])]}, publisher.publish
                )
        if time.monotonic() - start > _WORTH_COLLECTING:
            gc.collect()  # Lightning's cycles would keep the network and its optimiser through the next cells.
        return f"{_headline(job)} in {duration(time.monotonic() - start)}"
