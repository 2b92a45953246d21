"""Doing one job: training it, or fusing its two streams; then counting its alarms and writing its results."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from bustle.evaluation.embedding import join_features
from bustle.evaluation.results import RunResults
from bustle.runs import results
from bustle.runs.alarms import Alarm, write_rule
from bustle.runs.folder import Run
from bustle.runs.writing import write_alarms, write_results
from bustle.support.files import copy_file, listing
from bustle.sweep.plan import Job
from bustle.tasks.lookup import task_of
from bustle.tasks.recipe import Recipe
from bustle.training.build import check_settings
from bustle.training.building import check_options
from bustle.training.curves import Loggers
from bustle.training.freezing import frozen_network
from bustle.training.hardware import choose_device, choose_threads


def check(recipe: Recipe, *, here: bool = True) -> None:
    """Catch mistyped options, and with `here` a device that this machine lacks."""
    if here:
        choose_device(recipe.machine.device, recipe.machine.devices)
    for group in ("model", "loss", "encoder", "detector"):
        if spec := getattr(recipe, group):
            check_options(group, spec)
    if network := frozen_network(recipe.encoder):
        check_options("model", network)
    check_settings(recipe, "rgb" if recipe.modality == "rgb" else "flow")


def free_device() -> None:
    torch.cuda.empty_cache()


def fetch(recipe: Recipe) -> None:
    task_of(recipe).fetch(recipe)


def has_stages(recipe: Recipe) -> bool:
    return task_of(recipe).has_stages(recipe)


def prepare(job: Job) -> None:
    job.task.prepare(job.training)


def _fuse(job: Job) -> RunResults:
    """The mean of the two streams' saved scores."""
    runs = [Run(stream.folder) for stream in job.streams]
    for weights in (file for run in runs for file in listing(run.folder / "weights")):
        copy_file(weights, job.folder / "weights" / weights.name)
    join_features(job.folder, [run.folder for run in runs])
    cost = {name: sum(run.record["cost"][name] for run in runs) for name in runs[0].record.get("cost", {})}
    scores = np.mean([run.predictions.scores for run in runs], axis=0)
    record = {"cost": cost, **runs[0].views.record()}
    return RunResults(job.manifest, job.split, scores, {"n_padded": runs[0].metrics["n_padded"]}, record)


def execute(job: Job, loggers: Loggers | None = None) -> dict[str, Any]:
    """Write the job's results, and return what its record should add."""
    recipe, task, training = job.cell.recipe, job.task, replace(job.training, loggers=loggers)
    torch.set_num_threads(choose_threads(recipe.machine))  # Not what a launcher, or the cell before, has left.
    found = _fuse(job) if job.streams else task.fit(training)
    write_rule(job.folder, alarm := Alarm(**vars(recipe.alarm), normal=job.normal))
    if held_out := [recording for recording in job.manifest.watched if recording.split != "train"]:
        recordings = task.recording_scorer(training.weights, training.device, job.normal)
        passes = recordings.over("Counting alarms", held_out)
        write_alarms(job.folder, found, passes, recordings.scorer.delay, alarm, recipe.false_alarms_per_hour)
    found.metrics |= {
        "n_skipped": len(job.manifest.skipped) + len(job.split.skipped),
        "n_padded": found.metrics.get("n_padded", 0),
        "protocol": "by_scene" if job.manifest.watched else recipe.protocol,
        "synthetic": job.manifest.synthetic,
    }
    write_results(job.folder, found, results.scenes_seen(found.split), by_frame=task.by_frame)
    return found.record
