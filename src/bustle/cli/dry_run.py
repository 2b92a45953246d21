"""`--dry-run`: a command's cells, each with its state and its cost."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from bustle.report.tables.text import TextTable
from bustle.runs.folder import RECORD, Run
from bustle.support.errors import BustleError
from bustle.support.progress import duration, quiet_libraries
from bustle.sweep.forecast import seconds_for
from bustle.sweep.plan import Job

_READY = {"finished", "to copy"}


def _runs_under(folder: Path) -> dict[Path, tuple[str, bool]]:
    """Each run's identity, and whether it is finished."""
    runs = {}
    for record in folder.rglob(RECORD):
        with suppress(BustleError, KeyError, AttributeError):
            runs[record.parent] = (run := Run(record.parent)).record["identity"], run.finished
    return runs


def _state(job: Job, out: Path, runs: dict[Path, tuple[str, bool]]) -> str:
    identity, finished = runs.get(job.folder, (None, False))
    if identity == job.identity:
        return "finished" if finished else "to resume"
    if finished and job.folder == out:
        return "another run is here: needs --fresh"
    if (job.identity, True) in runs.values():
        return "to copy"
    return "to fuse" if job.streams else "changed, to train" if identity else "to train"


def list_jobs(jobs: Sequence[Job], out: Path, shared: Path, *, fresh: bool, trials: int = 0) -> bool:
    """Shows the jobs, which have their folders, and the streams that they fuse. A search has `trials` like them."""
    runs = {} if fresh else _runs_under(shared)
    listed = {own.folder: own for job in jobs for own in (*job.streams, job)}
    states = {folder: _state(job, out, runs) for folder, job in listed.items()}
    to_train = [job for folder, job in listed.items() if not job.streams and states[folder] not in _READY]
    with quiet_libraries():
        seconds = dict(zip((job.folder for job in to_train), seconds_for(to_train), strict=True))
    times = {folder: duration(own) if own else "unknown" for folder, own in seconds.items()}
    rows = [[job.cell.name, states[folder], times.get(folder, "")] for folder, job in listed.items()]
    total = f"About {duration(sum(seconds.values()))} on this machine, one cell after another."
    if trials and to_train:
        total = f"These are at the ends of the search's ranges. {trials} trials like them take about "
        total += f"{duration(trials * sum(seconds.values()) / len(seconds))} on this machine."
    TextTable("Cells", ["cell", "state", "time"], rows, 2, total if to_train else "Nothing to train.").show()
    print(f"Folder: {out}")
    return True
