"""`--dry-run`: a command's cells, with what each still needs."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from bustle.report.tables.text import TextTable
from bustle.runs.folder import RECORD, Run
from bustle.support.errors import BustleError
from bustle.sweep.plan import Job
from bustle.sweep.runner import Sweep


def _runs_under(folder: Path) -> dict[Path, tuple[str, bool]]:
    """Each run's identity, and whether it is finished."""
    runs = {}
    for record in folder.rglob(RECORD):
        with suppress(BustleError, KeyError, AttributeError):
            runs[record.parent] = (run := Run(record.parent)).record["identity"], run.finished
    return runs


def _state(job: Job, runs: dict[Path, tuple[str, bool]]) -> str:
    identity, finished = runs.get(job.folder, (None, False))
    if identity == job.identity:
        return "finished" if finished else "to resume"
    if (job.identity, True) in runs.values():
        return "to copy"
    return "to fuse" if job.streams else "changed, to train" if identity else "to train"


def list_jobs(sweep: Sweep, jobs: Sequence[Job], out: Path, shared: Path, *, fresh: bool) -> bool:
    """Shows the jobs, which have their folders, and the streams that they fuse."""
    runs = {} if fresh else _runs_under(shared)
    listed = list({own.folder: own for job in jobs for own in (*job.streams, job)}.values())
    rows = [[job.cell.name, _state(job, runs)] for job in listed]
    TextTable(f"Cells in {out}", ["cell", "state"], rows, 2).show()
    return True
