"""Training a job's classifier: each fold, and on long recordings once more with its false alarms."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
import torch

from bustle.data.cache.ingest import Clip
from bustle.data.recordings import part_of
from bustle.evaluation.anova import write_anova
from bustle.evaluation.passes import RecordingScorer, frames_a_second
from bustle.runs import results
from bustle.runs.gallery import write_gallery
from bustle.runs.models import weights_file
from bustle.runs.run_results import RunResults
from bustle.runs.store import WORK
from bustle.support.sheets import write_rows
from bustle.sweep.plan import Job
from bustle.tasks.hard_negatives import with_hard_negatives
from bustle.training.classifier import model_spec_for
from bustle.training.code_key import targets_in
from bustle.training.cost import total_cost
from bustle.training.fit import Fitted, fit
from bustle.training.hardware import choose_device, describe
from bustle.training.model_spec import ModelSpec

_TIMED_FRAMES = 96


def fill_cache(job: Job) -> ModelSpec:
    recipe = job.cell.recipe
    model_spec = model_spec_for(recipe, job.manifest.classes, job.split.clips)
    model_spec.fill_cache(job.split.clips, choose_device(recipe.machine.device))
    return model_spec


def cached_clips(job: Job) -> Sequence[Clip]:
    """Those whose frames are in the cache. The other tasks read their videos as they are."""
    return job.split.clips if job.manifest.crops or job.cell.recipe.task == "clip" else []


def _megabytes(job: Job) -> float:
    form = job.cell.recipe.clip
    entry = form.flow_entry if job.cell.recipe.modality == "flow" else form.frames_entry
    return sum(entry(clip.source).stat().st_size for clip in cached_clips(job)) / 1e6


def _fit_fold(job: Job, model_spec: ModelSpec, fold: int, name: str) -> Fitted:
    recipe, parts = job.cell.recipe, {}
    for part in ("train", "val", "test"):
        if clips := [job.split.clips[index] for index in job.split.members(fold, part)]:
            labels = [model_spec.classes.index(clip.sample.label) for clip in clips]
            parts[part] = model_spec.dataset(clips, labels)
    fitted = fit(
        model_spec,
        parts,
        recipe,
        work=job.folder / WORK / name,
        pretrained=job.pretrained,
    )
    fitted.classifier.save(weights_file(job.folder, recipe.modality, fold))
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


def recording_scorer_of(job: Job, fold: int | None = None) -> RecordingScorer:
    """Through the saved weights, as a user's recordings will go."""
    recipe = job.cell.recipe
    return RecordingScorer(job.folder, set(targets_in(asdict(recipe))), choose_device(recipe.machine.device), fold)


def _speed_of_one_fold(job: Job) -> float:
    sample = job.manifest.samples[0]
    start = replace(part_of(sample, sample.start, min(sample.end or 0, sample.start + _TIMED_FRAMES)), masks=None)
    return frames_a_second(recording_scorer_of(job, 0).over("Timing", [start]))


def train(job: Job) -> RunResults:
    recipe, model_spec = job.cell.recipe, fill_cache(job)
    folds = [_fit_fold(job, model_spec, fold, f"fold{fold}") for fold in range(len(job.split.folds))]
    metrics = {}
    if job.manifest.watched and not recipe.anomaly:
        trained_on = [recording for recording in job.manifest.watched if recording.split == "train"]
        first_count = len(job.split.clips)
        job = with_hard_negatives(job, recording_scorer_of(job).over("Looking for false alarms", trained_on))
        metrics["n_false_alarms_added"] = len(job.split.clips) - first_count
        if metrics["n_false_alarms_added"]:
            model_spec.fill_cache(job.split.clips, choose_device(recipe.machine.device))
            folds = [_fit_fold(job, model_spec, 0, "enriched")]
    history = [{"fold": index, **row} for index, fold in enumerate(folds) for row in fold.history]
    write_rows(job.folder / "history.csv", list(history[0]), history)
    first = folds[0]  # The features of two networks share no space, so only one is pictured.
    about = {
        "input": first.classifier.input_shape,
        "cost": total_cost(first.classifier, first.example, first.machine.device) | {"dataset_mb": _megabytes(job)},
        "kept_epochs": [fold.epoch for fold in folds],
        "machine": asdict(first.machine) | describe(first.machine.device),
    }
    scores = np.concatenate([fold.test.scores for fold in folds])
    found = RunResults(job.folder, job.manifest, job.split, scores, metrics | _losses(folds), about)
    if recipe.anomaly:
        found.show(write_anova(job.folder, first.classifier.network))
        found.metrics["frames_per_second"] = _speed_of_one_fold(job)
    else:
        tested = [job.split.clips[index] for index in job.split.members(0, "test")]
        results.write_embedding(job.folder, tested, first.test.embeddings, recipe.seed)
        write_gallery(job.folder, job.split, folds)
    return found
