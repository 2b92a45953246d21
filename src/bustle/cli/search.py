"""`hydra/sweeper=optuna`: running a study's trials, and the table of them. It shows no test metric."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from optuna.trial import FrozenTrial

from bustle.cli.app import Command
from bustle.cli.dry_run import list_jobs
from bustle.data.cache.entries import key_of
from bustle.report.html.page import PAGE
from bustle.report.run_report import PUBLISHER
from bustle.report.table_folder import TABLE_RECORD
from bustle.report.tables.text import TextTable
from bustle.runs.folder import RECORD, Run
from bustle.runs.store import Store, exclusive, require_ours
from bustle.support.errors import BustleError
from bustle.support.files import write_text
from bustle.support.progress import console, say
from bustle.support.sheets import write_rows
from bustle.sweep.cell import Publisher, run_job
from bustle.sweep.config import Choices
from bustle.sweep.folders import cell_folders, placed_in
from bustle.sweep.grid import Cell
from bustle.sweep.plan import Job
from bustle.sweep.study import DATABASE, SearchSettings, Study, point_of, space_of

_BEST, _TRIALS = "optimization_results.yaml", "trials.csv"


def _run_trial(metric: str, job: Job, publisher: Publisher) -> str:
    run_job(job, publisher)
    value = Run(job.folder).metrics.get(metric)
    return f"no {metric}" if value is None else f"{metric} {value:.4f}"


def _require_validation(job: Job) -> None:
    if job.cell.recipe.folds > 1:
        raise BustleError("A search takes folds=1: with more, one fold's validation clips are another's test clips.")
    if job.streams:
        raise BustleError("Two-stream only fuses test scores. Search with modality=rgb, or with modality=flow.")
    if why := job.task.unused_options(job.cell.recipe, job.manifest, {}).get("loss"):
        raise BustleError(f"There is no validation metric to search by: {why}.")
    if not job.split.members(0, "val"):
        raise BustleError("A search chooses by validation clips, and there are none. Pass split.val=0.2, say.")


@dataclass
class _Search:
    command: Command
    settings: SearchSettings
    values: dict[Path, float | None] = field(default_factory=dict)  # By folder, since a point may be drawn twice.

    def cell(self, point: Choices) -> Cell:
        request = self.command.request
        cell, *others = request.cells(request.sources(), point=dict(sorted(point.items())))
        if others:
            raise BustleError(f"A search takes one dataset, not {cell.source.name} and {others[0].source.name}.")
        return cell

    def probes(self) -> list[Job]:
        """Plans each choice and each end of a range once, so that bad input shows before any training."""
        hydra = self.command.request.hydra
        points = [hydra.first_point | {key: [value]} for key, values in hydra.landmarks.items() for value in values]
        jobs = self.command.sweep.plan(list({cell.name: cell for cell in map(self.cell, points)}.values()))
        for job in jobs:
            _require_validation(job)
        return jobs

    def folders(self, trial: FrozenTrial, cell: Cell) -> dict[str, str]:
        return cell_folders(self.command.request.hydra, [cell], [trial.number])

    def _job(self, trial: FrozenTrial, group: str) -> Job | None:
        """A trial's job with its folder, or None if its values do not go together."""
        try:
            with console.capture():  # Planning the probes has said all this about the dataset.
                jobs = self.command.sweep.plan([cell := self.cell(point_of(trial))])
        except BustleError as error:
            say(f"Trial {trial.number}: FAILED. {error}")
            return None
        return placed_in(self.command.out, jobs, self.folders(trial, cell), group)[0]

    def run(self, trials: Sequence[FrozenTrial], group: str) -> list[float | None]:
        """Each trial's validation metric, or None if it failed."""
        command, metric = self.command, self.settings.metric
        jobs = [self._job(trial, group) for trial in trials]
        new = list({job.folder: job for job in jobs if job and job.folder not in self.values}.values())
        store = Store(command.out, command.shared, fresh=command.fresh)
        for outcome in command.sweep.run(new, store, PUBLISHER, partial(_run_trial, metric)) if new else []:
            metrics = {metric: None} if outcome.error else Run(outcome.folder).metrics
            if metric not in metrics:
                raise BustleError(f"{outcome.cell.name} has no {metric} to choose by.")
            self.values[outcome.folder] = metrics[metric] if math.isfinite(metrics[metric] or 0) else None
        return [self.values[job.folder] if job else None for job in jobs]

    def report(self, ranked: Sequence[FrozenTrial]) -> None:
        """Writes and shows the trials, and names the best."""
        out, metric, rows = self.command.out, self.settings.metric, list[dict[str, Any]]()
        for trial in ranked:
            point, run = point_of(trial), ""
            if trial.values:
                run = self.folders(trial, cell := self.cell(point))[cell.name]
            values = {key.lstrip("+"): value for key, (value,) in point.items()}
            rows.append({"trial": trial.number, **values, metric: trial.value, "run": run})
        write_rows(out / _TRIALS, list(rows[0]), rows)
        header = list(rows[0])[:-1]
        lines = [[*(str(r[key]) for key in header[:-1]), f"{r[metric]:.4f}" if r["run"] else "failed"] for r in rows]
        simulated = "" if self.command.request.paths else " (simulated footage)"
        TextTable(f"Trials, ranked by {metric}{simulated}", header, lines).show()
        if (best := ranked[0]).values:
            params = {key: yaml.safe_load(value) for key, (value,) in point_of(best).items()}
            write_text(out / _BEST, yaml.safe_dump({"name": "optuna", "best_params": params, "best_value": best.value}))
            print("Best:", *(f"{key}={value}" for key, (value,) in point_of(best).items()))
            print(f"Quote the test result of that trial alone: {out / rows[0]['run'] / PAGE}")


def run_search(command: Command, options: Mapping[str, Any]) -> bool:
    """Runs the trials that the study still lacks. True if none has failed."""
    request, out = command.request, command.out
    try:
        settings = SearchSettings(**options)
    except TypeError as error:
        raise BustleError(f"hydra.sweeper: {str(error).partition('got an ')[2] or error}") from error
    space, search = space_of(request.configs, request.hydra.space), _Search(command, settings)
    require_ours(out, _BEST, (_TRIALS, DATABASE, TABLE_RECORD, RECORD))
    probes = search.probes()
    if command.dry_run:
        jobs = placed_in(out, probes, cell_folders(request.hydra, [job.cell for job in probes]))
        return list_jobs(jobs, out, command.shared, fresh=command.fresh, trials=settings.n_trials)
    subject = key_of(sorted(job.identity for job in probes), sorted(map(repr, space.items())), settings.metric)
    with exclusive(out):
        if not (out / _BEST).exists():  # It marks the folder as a search's.
            write_text(out / _BEST, "name: optuna\n")
        study = Study(settings, space, key_of(subject, settings.direction), out, fresh=command.fresh)
        while trials := study.next_batch():
            for trial, value in zip(trials, search.run(trials, f"search-{subject[:6]}"), strict=True):
                study.tell(trial, value)
        search.report(ranked := study.ranked())
    return all(trial.values for trial in ranked)
