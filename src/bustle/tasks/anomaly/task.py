"""The anomaly task: a score for each frame, learned from normal footage alone or from labelled frames."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bustle.data.cache.ingest import Clip
from bustle.data.manifest import Manifest
from bustle.data.preprocessing import Preprocessing
from bustle.evaluation.passes import Pass
from bustle.evaluation.results import RunResults
from bustle.evaluation.scoring import StreamScorer
from bustle.tasks.anomaly.options import unused_options
from bustle.tasks.anomaly.settings import AnomalyRecipe
from bustle.tasks.anomaly.split import split_recordings, tested_frames
from bustle.tasks.base import Task
from bustle.tasks.clip.task import ClipTask
from bustle.tasks.cost import Cost
from bustle.tasks.dataset import Dataset, Samples
from bustle.tasks.job import TrainingJob
from bustle.training.weights import Weights

if TYPE_CHECKING:
    from pytorch_lightning import LightningDataModule, LightningModule

    from bustle.tasks.graph import Graph
    from bustle.training.model_spec import ModelSpec


class AnomalyTask(ClipTask[AnomalyRecipe]):
    """A supervised model is a classifier of motion-vector images. Any other is a `Normality`."""

    recipe_type = AnomalyRecipe
    layouts = {"synthetic": "synthetic_circle", "folder": "footage"}  # noqa: RUF012
    training_code = ("bustle.tasks.anomaly.fit", "bustle.tasks.anomaly.vectors")
    by_frame, freezes = True, False

    def model_spec(self, recipe: AnomalyRecipe, classes: Sequence[str], clips: Sequence[Clip] = ()) -> "ModelSpec":
        from bustle.tasks.anomaly.sampling import Sampling
        from bustle.tasks.anomaly.vectors import VectorModelSpec

        sampling = Sampling.suiting([clip.sample for clip in clips], recipe.anomaly)
        return VectorModelSpec.of(recipe, classes, clips, sampling=sampling, image=recipe.anomaly.image)

    def stored_spec(self, header: dict[str, Any], folder: Path) -> "ModelSpec":
        from bustle.tasks.anomaly.sampling import Sampling
        from bustle.tasks.anomaly.vectors import VectorModelSpec

        sampling, image = Sampling(**header["sampling"]), header.get("image", VectorModelSpec.image)
        return VectorModelSpec.from_header(header, folder, sampling=sampling, image=image)

    def unused_options(self, recipe: AnomalyRecipe, manifest: Manifest, usual: dict[str, str]) -> dict[str, str]:
        return unused_options(recipe, manifest, Task.unused_options(self, recipe, manifest, usual))

    def clip_formats(self, recipe: AnomalyRecipe, manifest: Manifest) -> list[Preprocessing]:
        return []

    def takes_frames_as_they_come(self, recipe: AnomalyRecipe) -> bool:
        return False

    def motion_fps(self, recipe: AnomalyRecipe, usual_fps: float) -> float | None:
        return min(recipe.anomaly.fps, usual_fps)

    def split(self, recipe: AnomalyRecipe, dataset: Dataset) -> Samples:
        return split_recordings(recipe, dataset)

    def costs(self, recipe: AnomalyRecipe, manifest: Manifest) -> list[Cost]:
        from bustle.tasks.anomaly.cost import seconds_for

        return [Cost(seconds_for(recipe, manifest))]

    def has_stages(self, recipe: AnomalyRecipe) -> bool:
        return recipe.anomaly.supervised

    def prepare(self, job: TrainingJob[AnomalyRecipe]) -> None:
        """A detector that learns from normal footage reads its videos as they are."""
        if job.recipe.anomaly.supervised:
            super().prepare(job)

    def build(self, job: TrainingJob[AnomalyRecipe]) -> tuple["LightningModule", "LightningDataModule"]:
        return super().build(job) if job.recipe.anomaly.supervised else Task.build(self, job)

    def fit(self, job: TrainingJob[AnomalyRecipe]) -> RunResults:
        from bustle.tasks.anomaly.fit import fit_classifier, fit_detector

        return (fit_classifier if job.recipe.anomaly.supervised else fit_detector)(self, job)

    def scorer(self, weights: Weights, device: str) -> StreamScorer:
        from bustle.tasks.anomaly.detector import Detector
        from bustle.tasks.anomaly.scorer import VectorScorer

        if "calibration" in weights.header:
            return Detector.load(weights.files[0], weights.header, device)
        return VectorScorer(self.classifiers(weights), device)

    def scored_samples(self, passes: Sequence[Pass]) -> tuple[list[Clip], np.ndarray]:
        from bustle.evaluation.frames import scores_for

        frames = tested_frames([replace(one.watched.recording, split="test") for one in passes])
        return frames, scores_for(frames, passes)

    def graph(self, scorer: Any) -> "Graph":
        from bustle.tasks.anomaly.detector import Detector
        from bustle.tasks.anomaly.graphs import HeatGraph, VectorGraph

        return HeatGraph(scorer) if isinstance(scorer, Detector) else VectorGraph(scorer)
