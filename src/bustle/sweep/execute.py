"""Doing one job: training it, or fusing its two streams; then counting its alarms and writing its results."""

from typing import Any

import numpy as np
import torch

from bustle.data.cache.entries import open_entry
from bustle.evaluation.frames import scores_for
from bustle.runs import results
from bustle.runs.alarms import write_rule
from bustle.runs.folder import Run
from bustle.runs.models import weights_file
from bustle.runs.run_results import RunResults
from bustle.runs.training import cached_clips, fill_cache, recording_scorer_of, train
from bustle.support.files import copy_file, listing
from bustle.sweep.plan import Job
from bustle.tasks.anomaly.learn import learn
from bustle.tasks.recipe import Recipe
from bustle.training.building import check_options
from bustle.training.encoder import FrozenEncoder
from bustle.training.hardware import choose_device, choose_threads, describe


def check(recipe: Recipe, *, here: bool = True) -> None:
    """`here` says that it will run on this machine."""
    if here:
        choose_device(recipe.machine.device, recipe.machine.devices)
    for group in ("model", "loss", "encoder", "detector"):
        if spec := getattr(recipe, group):
            check_options(group, spec)


def _normal_only(recipe: Recipe) -> bool:
    return recipe.anomaly is not None and not recipe.anomaly.supervised


def free_device() -> None:
    torch.cuda.empty_cache()


def fetch(recipe: Recipe) -> None:
    """Once, and on this machine: a cluster's nodes often have no network."""
    if recipe.encoder:
        FrozenEncoder.fetch(recipe.encoder)


def has_stages(recipe: Recipe) -> bool:
    """Whether anything is cached after the frames."""
    return bool(recipe.encoder or recipe.anomaly or recipe.modality == "flow") and not _normal_only(recipe)


def prepare(job: Job) -> None:
    """A detector that learns from normal footage reads its videos as they are."""
    if not _normal_only(job.cell.recipe):
        fill_cache(job)


def _facts(job: Job) -> dict[str, Any]:
    form, padded = job.cell.recipe.clip, 0
    for clip in cached_clips(job):
        with open_entry(form.frames_entry(clip.source)) as entry:
            padded += len(entry) < form.frames
    return {
        "n_skipped": len(job.manifest.skipped) + len(job.split.skipped),
        "n_padded": padded,
        "protocol": "by_scene" if job.manifest.watched else job.cell.recipe.protocol,
        "synthetic": job.manifest.synthetic,
    }


def _learn_normal(job: Job) -> RunResults:
    recipe, device = job.cell.recipe, choose_device(job.cell.recipe.machine.device)
    normal, held_out, test = ([job.split.clips[i] for i in job.split.members(0, p)] for p in ("train", "val", "test"))
    detector, count = learn(recipe, [clip.sample for clip in normal], [clip.sample for clip in held_out], device)
    detector.save(weights_file(job.folder, recipe.modality, 0))
    passes = recording_scorer_of(job).over("Testing", [r for r in job.manifest.watched if r.split == "test"])
    assert recipe.anomaly
    note = (
        f"The threshold is set so that {100 * recipe.anomaly.false_alarm_share:g}% of {count:,} held-out normal frames "
        f"pass it. A frame's score is known {round(detector.delay / detector.hop)} sampled frames later."
    )
    about = {"machine": {"device": device} | describe(device), "notes": [*job.manifest.notes, *job.split.notes, note]}
    return RunResults(job.folder, job.manifest, job.split, scores_for(test, passes), record=about)


def _fuse(job: Job) -> RunResults:
    runs = [Run(stream.folder) for stream in job.streams]
    for weights in (file for run in runs for file in listing(run.folder / "weights")):
        copy_file(weights, job.folder / "weights" / weights.name)
    cost = {name: sum(run.record["cost"][name] for run in runs) for name in runs[0].record["cost"]}
    scores = np.mean([run.predictions.scores for run in runs], axis=0)
    return RunResults(job.folder, job.manifest, job.split, scores, record={"cost": cost})


def execute(job: Job) -> dict[str, Any]:
    """Write the job's results, and return what its record should add."""
    recipe = job.cell.recipe
    torch.set_num_threads(choose_threads(recipe.machine))  # Not what a launcher, or the cell before, has left.
    found = _fuse(job) if job.streams else _learn_normal(job) if _normal_only(recipe) else train(job)
    write_rule(job.folder, recipe.alarm)
    if held_out := [recording for recording in job.manifest.watched if recording.split != "train"]:
        recording_scorer = recording_scorer_of(job)
        passes = recording_scorer.over("Counting alarms", held_out)
        found.add_passes(passes, recording_scorer.scorer.delay, recipe.alarm, recipe.false_alarms_per_hour)
    found.metrics |= _facts(job)
    found.write(results.scenes_seen(found.split), by_frame=bool(recipe.anomaly))
    return found.record
