"""Training an anomaly job: a detector on its normal footage, or a classifier on its labelled frames."""

from dataclasses import replace
from typing import TYPE_CHECKING

from bustle.data.recordings import part_of
from bustle.evaluation.anova import write_anova
from bustle.evaluation.frames import scores_for
from bustle.evaluation.passes import frames_a_second
from bustle.evaluation.results import RunResults
from bustle.tasks.anomaly.learn import learn
from bustle.tasks.anomaly.settings import AnomalyRecipe
from bustle.tasks.clip.fit import fit_folds, results_of
from bustle.tasks.job import TrainingJob
from bustle.training.hardware import describe

if TYPE_CHECKING:
    from bustle.tasks.anomaly.task import AnomalyTask

_TIMED_FRAMES = 96


def fit_detector(task: "AnomalyTask", job: TrainingJob[AnomalyRecipe]) -> RunResults:
    recipe, device = job.recipe, job.device
    normal, held_out = ([clip.sample for clip in job.clips(part)] for part in ("train", "val"))
    detector, count = learn(recipe, normal, held_out, device, job.loggers)
    detector.save(job.weights_file())
    tested = [recording for recording in job.manifest.watched if recording.split == "test"]
    passes = task.recording_scorer(job.weights, device, job.normal).over("Testing", tested)
    note = (
        f"The threshold is set so that {100 * recipe.anomaly.false_alarm_share:g}% of {count:,} held-out normal frames "
        f"pass it. A frame's score is known {round(detector.delay / detector.hop)} sampled frames later."
    )
    about = {"machine": {"device": device} | describe(device), "notes": [note]}
    return RunResults(job.manifest, job.split, scores_for(job.clips("test"), passes), record=about)


def fit_classifier(task: "AnomalyTask", job: TrainingJob[AnomalyRecipe]) -> RunResults:
    folds = fit_folds(job, task.model_spec(job.recipe, job.classes, job.split.clips))
    found, sample = results_of(job, folds), job.manifest.samples[0]
    found.show(write_anova(job.folder, folds[0].classifier.network))
    start = replace(part_of(sample, sample.start, min(sample.end or 0, sample.start + _TIMED_FRAMES)), masks=None)
    one_fold = task.recording_scorer(replace(job.weights, fold=0), job.device, job.normal)
    found.metrics["frames_per_second"] = frames_a_second(one_fold.over("Timing", [start]))
    return found
