"""Training a job's classifier: each fold, and on long recordings once more with its false alarms."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from bustle.data.cache.entries import open_entry
from bustle.data.cache.ingest import Clip
from bustle.data.datasets import Labelled
from bustle.data.views import Views
from bustle.evaluation.embedding import write_embedding, write_features
from bustle.evaluation.headline import baselines, leading_metric
from bustle.evaluation.results import RunResults
from bustle.support.sheets import write_rows
from bustle.tasks.clip.gallery import write_gallery
from bustle.tasks.clip.hard_negatives import with_hard_negatives
from bustle.tasks.clip.views import score_views
from bustle.tasks.job import WORK, TrainingJob
from bustle.tasks.lookup import task_of
from bustle.training.cost import total_cost
from bustle.training.fit import Fitted, fit
from bustle.training.hardware import describe
from bustle.training.model_spec import ModelSpec

if TYPE_CHECKING:
    from bustle.tasks.clip.task import ClipTask


def datasets_of(job: TrainingJob[Any], model_spec: ModelSpec, fold: int) -> dict[str, Labelled]:
    """A fold's "train", "test" and perhaps "val", from a filled cache."""
    return {
        part: model_spec.dataset(clips, [model_spec.classes.index(clip.sample.label) for clip in clips])
        for part in ("train", "val", "test")
        if (clips := job.clips(part, fold))
    }


def monitor_of(job: TrainingJob[Any], fold: int) -> str:
    """The metric that chooses the best epoch: the figure that would lead the results of the validation set."""
    if not (found := Counter(clip.sample.label for clip in job.clips("val", fold))):
        return "val/accuracy"
    if task_of(job.recipe).by_frame and len(found) == len(job.classes) == 2:
        return "val/auc"
    return f"val/{leading_metric(baselines(job.classes, [found[name] for name in job.classes]))}"


def fit_folds(job: TrainingJob[Any], model_spec: ModelSpec, name: str = "fold") -> list[Fitted]:
    """Fill the cache, then train each fold and save its weights. `name` keeps two rounds' checkpoints apart."""
    model_spec.fill_cache(job.split.clips, job.device)
    folds = []
    for fold in job.folds:
        work = job.folder / WORK / f"{name}{fold}"
        parts, monitor = datasets_of(job, model_spec, fold), monitor_of(job, fold)
        folds.append(
            fit(
                model_spec,
                parts,
                job.recipe,
                work=work,
                pretrained=job.pretrained,
                loggers=job.loggers,
                monitor=monitor,
            )
        )
        folds[-1].classifier.save(job.weights_file(fold))
    return folds


def _losses(folds: Sequence[Fitted]) -> dict[str, float]:
    """The figures of the kept epoch, as measured while it ran, and the test loss."""
    kept = [row for fold in folds for row in fold.history if (row["epoch"], row["part"]) == (fold.epoch, "train")]
    metrics = {f"train_{name}": float(np.mean([row[name] for row in kept])) for name in ("accuracy", "loss")}
    metrics |= {f"val_{name}": float(np.mean([f.validation[name] for f in folds])) for name in folds[0].validation}
    with torch.no_grad():
        test = [float(fold.classifier.loss(fold.test.logits, fold.test.labels)) for fold in folds]
    return metrics | {"test_loss": float(np.average(test, weights=[len(fold.test.labels) for fold in folds]))}


def results_of(job: TrainingJob[Any], folds: Sequence[Fitted]) -> RunResults:
    """The folds' test scores and costs. It also writes `history.csv`."""
    history = [{"fold": index, **row} for index, fold in enumerate(folds) for row in fold.history]
    write_rows(job.folder / "history.csv", list(history[0]), history)
    first = folds[0]
    about = {
        "input": first.classifier.input_shape,
        "cost": total_cost(first.classifier, first.example, first.machine.device) | {"dataset_mb": 0.0},
        "kept_epochs": [fold.epoch for fold in folds],
        "machine": asdict(first.machine) | describe(first.machine.device),
    }
    scores = np.concatenate([fold.test.scores for fold in folds])
    return RunResults(job.manifest, job.split, scores, _losses(folds), about)


def _add_cache_facts(job: TrainingJob[Any], found: RunResults) -> None:
    """Add the size of the cached samples, and how many are shorter than the window."""
    form, padded = job.recipe.clip, 0
    for clip in job.split.clips:
        with open_entry(form.frames_entry(clip.source)) as entry:
            padded += len(entry) < form.frames
    entry_of = form.flow_entry if job.recipe.modality == "flow" else form.frames_entry
    found.metrics["n_padded"] = padded
    found.record["cost"]["dataset_mb"] = sum(entry_of(clip.source).stat().st_size for clip in job.split.clips) / 1e6


def _from_views(fitted: Fitted, clips: Sequence[Clip], views: Views) -> Fitted:
    """With the test scores of those views. This one process scores them, however many trained."""
    if not views.several:
        return fitted
    batch = max(fitted.machine.step_batch // 2, 1)  # In float32, which takes twice the memory of mixed precision.
    scored = score_views(fitted.classifier, clips, views, fitted.machine.device, batch)
    return replace(fitted, test=replace(scored, embeddings=fitted.test.embeddings))  # Of one view, as `embed` gives.


def fit_job(task: "ClipTask[Any]", job: TrainingJob[Any]) -> RunResults:
    model_spec, metrics = task.model_spec(job.recipe, job.classes, job.split.clips), {}
    folds = fit_folds(job, model_spec)
    if job.manifest.watched:
        first_count, job = len(job.split.clips), with_hard_negatives(task, job)
        metrics["n_false_alarms_added"] = len(job.split.clips) - first_count
        if metrics["n_false_alarms_added"]:
            folds = fit_folds(job, model_spec, "hard-negatives")
    write_features(job.folder, [fold.test.embeddings for fold in folds])
    views = task.views(job.recipe, job.manifest)
    folds = [_from_views(fitted, job.clips("test", fold), views) for fold, fitted in enumerate(folds)]
    found = results_of(job, folds)
    found.record |= views.record()
    found.metrics |= metrics
    if task.clip_formats(job.recipe, job.manifest):
        _add_cache_facts(job, found)
    # The features of two networks share no space, so only the first fold's are pictured.
    write_embedding(job.folder, job.clips("test"), folds[0].test.embeddings, job.recipe.seed)
    write_gallery(job.folder, job.split, folds)
    return found
