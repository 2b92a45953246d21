"""Doing one job: training and scoring its folds, or fusing its two streams."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from bustle.data.cache import open_entry
from bustle.data.ingest import Clip
from bustle.files import copy_file, listing
from bustle.runs import results
from bustle.runs.folder import Run
from bustle.runs.gallery import write_gallery
from bustle.runs.plan import Job
from bustle.sheets import write_rows
from bustle.tasks.building import check_options
from bustle.tasks.classifier import blueprint_for
from bustle.tasks.clip import Blueprint
from bustle.tasks.cost import total_cost
from bustle.tasks.fit import Fitted, fit
from bustle.tasks.machine import choose_device, describe
from bustle.tasks.recipe import Recipe

WORK = "checkpoints"


def check(recipe: Recipe) -> None:
    choose_device(recipe.machine.device)
    for group in ("model", "loss", "encoder", "detector"):
        if spec := getattr(recipe, group):
            check_options(group, spec)


def fill_cache(job: Job) -> Blueprint:
    recipe = job.cell.recipe
    blueprint = blueprint_for(recipe, job.manifest.classes)
    blueprint.fill_cache(job.split.clips, choose_device(recipe.machine.device))
    return blueprint


def _cached_clips(job: Job) -> Sequence[Clip]:
    """Those whose frames are in the cache. A task that looks for groups reads its videos as they are."""
    return job.split.clips if job.manifest.crops or not job.cell.recipe.group else []


def _megabytes(job: Job) -> float:
    form = job.cell.recipe.clip
    entry = form.flow_entry if job.cell.recipe.modality == "flow" else form.frames_entry
    return sum(entry(clip.source).stat().st_size for clip in _cached_clips(job)) / 1e6


def _facts(job: Job) -> dict[str, Any]:
    form, padded = job.cell.recipe.clip, 0
    for clip in _cached_clips(job):
        with open_entry(form.frames_entry(clip.source)) as entry:
            padded += len(entry) < form.frames
    return {
        "n_skipped": len(job.manifest.skipped) + len(job.split.skipped),
        "n_padded": padded,
        "protocol": job.cell.recipe.protocol,
        "synthetic": job.manifest.synthetic,
    }


def _fit_fold(job: Job, blueprint: Blueprint, fold: int) -> Fitted:
    recipe, parts = job.cell.recipe, {}
    for part in ("train", "val", "test"):
        if clips := [job.split.clips[index] for index in job.split.members(fold, part)]:
            labels = [blueprint.classes.index(clip.sample.label) for clip in clips]
            parts[part] = blueprint.dataset(clips, labels)
    fitted = fit(
        blueprint,
        parts,
        training=recipe.train,
        wishes=recipe.machine,
        seed=recipe.seed,
        work=job.folder / WORK / f"fold{fold}",
        pretrained=job.pretrained,
    )
    fitted.classifier.save(job.folder / "weights" / f"{recipe.modality}-fold{fold}.safetensors")
    return fitted


def _losses(folds: Sequence[Fitted]) -> dict[str, float]:
    """Training figures are those of the kept epoch, measured as it ran."""
    kept = [row for fold in folds for row in fold.history if (row["epoch"], row["part"]) == (fold.epoch, "train")]
    with torch.no_grad():
        test = [float(fold.classifier.loss(fold.test.logits, fold.test.labels)) for fold in folds]
    return {
        "train_accuracy": float(np.mean([row["accuracy"] for row in kept])),
        "train_loss": float(np.mean([row["loss"] for row in kept])),
        "test_loss": float(np.average(test, weights=[len(fold.test.labels) for fold in folds])),
    }


def _train(job: Job) -> tuple[np.ndarray, dict[str, Any], dict[str, Any]]:
    blueprint = fill_cache(job)
    folds = [_fit_fold(job, blueprint, fold) for fold in range(len(job.split.folds))]
    history = [{"fold": index, **row} for index, fold in enumerate(folds) for row in fold.history]
    write_rows(job.folder / "history.csv", list(history[0]), history)
    # One fold only: the features of two networks share no space.
    first, tested = folds[0], [job.split.clips[index] for index in job.split.members(0, "test")]
    results.write_embedding(job.folder, tested, first.test.embeddings, job.cell.recipe.seed)
    write_gallery(job.folder, job.split, folds)
    about = {
        "input": first.classifier.input_shape,
        "cost": total_cost(first.classifier, first.example, first.machine.device) | {"dataset_mb": _megabytes(job)},
        "kept_epochs": [fold.epoch for fold in folds],
        "machine": asdict(first.machine) | describe(first.machine.device),
    }
    return np.concatenate([fold.test.scores for fold in folds]), _losses(folds), about


def _fuse(job: Job) -> tuple[np.ndarray, dict[str, Any], dict[str, Any]]:
    runs = [Run(stream.folder) for stream in job.streams]
    for weights in (file for run in runs for file in listing(run.folder / "weights")):
        copy_file(weights, job.folder / "weights" / weights.name)
    cost = {name: sum(run.record["cost"][name] for run in runs) for name in runs[0].record["cost"]}
    return np.mean([run.predictions.scores for run in runs], axis=0), {}, {"cost": cost}


def execute(job: Job) -> dict[str, Any]:
    """Write the job's results, and return what its record should add."""
    results.write_split(job.folder, job.split, job.manifest)
    scores, losses, about = _fuse(job) if job.streams else _train(job)
    seen = results.scenes_seen(job.split)
    results.write_scores(job.folder, job.split, list(job.manifest.classes), scores, seen, losses | _facts(job))
    return about
