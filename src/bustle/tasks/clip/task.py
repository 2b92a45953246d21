"""The clip task: a network gives one label to a window of frames."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bustle.data.cache.ingest import Clip
from bustle.data.manifest import Manifest
from bustle.data.preprocessing import Preprocessing
from bustle.data.views import Views
from bustle.evaluation.results import RunResults
from bustle.evaluation.scoring import StreamScorer
from bustle.support.errors import BustleError
from bustle.tasks.base import Task
from bustle.tasks.cost import Cost
from bustle.tasks.dataset import Dataset
from bustle.tasks.job import TrainingJob
from bustle.tasks.recipe import Recipe
from bustle.training.freezing import frozen_network, takes_any_length
from bustle.training.sources import KINETICS
from bustle.training.weights import Weights

if TYPE_CHECKING:
    from pytorch_lightning import LightningDataModule, LightningModule

    from bustle.tasks.clip.preview import Preview
    from bustle.tasks.graph import Graph
    from bustle.training.classifier import Classifier
    from bustle.training.model_spec import ModelSpec

_BATCH = 4  # In evaluating, where nothing is known of the memory that a network needs.
_FROZEN = "this model learns from a frozen encoder's cached features of whole frames"


class ClipTask[R: Recipe](Task[R]):
    """Also the base of the other tasks that train a classifier, which change what it is given."""

    freezes = True
    training_code: ClassVar[Sequence[str]] = ("bustle.tasks.clip.fit.fit_job", "bustle.training.model_spec.ModelSpec")

    def model_spec(self, recipe: R, classes: Sequence[str], clips: Sequence[Clip] = ()) -> "ModelSpec":
        """The classifier that a recipe asks for, less its weights."""
        from bustle.training.model_spec import ModelSpec

        return ModelSpec.of(recipe, classes, clips)

    def stored_spec(self, header: dict[str, Any], folder: Path) -> "ModelSpec":
        """The same from a weights file's header."""
        from bustle.training.model_spec import ModelSpec

        return ModelSpec.from_header(header, folder)

    def classifiers(self, weights: Weights) -> list["Classifier"]:
        from bustle.training.classifier import Classifier

        with weights.loading():
            return [
                Classifier.load(file, self.stored_spec(header, file.parent), header["input_shape"])
                for file, header in weights.headers.items()
            ]

    def unused_options(self, recipe: R, manifest: Manifest, usual: dict[str, str]) -> dict[str, str]:
        unused, form = super().unused_options(recipe, manifest, usual), recipe.clip
        if not takes_any_length(form, recipe.encoder):
            unused["windows.seconds"] = "this network's window is as long as its input, clip.frames"
        if (form.keep or 0) > form.frames:
            unused["clip.keep"] = "it is above clip.frames"
        elif form.segments and (form.keep or form.frames) < form.frames:
            unused["clip.frames"] = "clip.keep says how many segments there are"
        if recipe.pretrained != KINETICS:
            unused["kinetics"] = "only pretrained=kinetics reads it"
        if not recipe.encoder:
            return unused
        idle = ["machine.workers"] + ["augment", "clip.augment"] * bool(recipe.augmentations or form.augment)
        is_linear = recipe.model["_target_"].endswith(".LinearOverViews")
        if is_linear and recipe.train.layer_decay != 1:
            unused["train.layer_decay"] = "only one layer is trained"
        if not frozen_network(recipe.encoder):
            idle += ["clip.frames", "clip.keep", "clip.segments", "clip.mean", "clip.std"]
            idle += ["clip.crop"] * (form.crop != form.size) + ["freeze"] * (not recipe.freeze)
            if is_linear:
                unused["pretrained"] = "only a linear classifier is trained, and its encoder is pretrained already"
        return unused | dict.fromkeys(idle, _FROZEN)

    def unused_views(self, views: Views, model: R | Weights, manifest: Manifest) -> dict[str, str]:
        if self.by_frame or not views.several:
            return super().unused_views(views, model, manifest)
        if manifest.recordings or manifest.watched:
            return views.unused(why := "recordings are scored as a camera would be, in sliding windows", why)
        if isinstance(model, Weights):
            with model.loading():
                form, encoder = Preprocessing.stored(model.header["clip"]), model.header["encoder"]
        else:
            form, encoder = model.clip, model.encoder
        whole = "the crop is the whole frame" * (form.crop == form.size and form.aspect == 1)
        if encoder and not frozen_network(encoder):
            why = "this model's frozen encoder picks its own frames from the whole clip, and does not crop them"
            return views.unused(why, why)
        return views.unused("a still picture has one moment" * manifest.stills, whole)

    def views(self, recipe: R, manifest: Manifest) -> Views:
        """Those that a run takes. In a table of several models, some may not take all that are asked for."""
        return recipe.test.without(self.unused_views(recipe.test, recipe, manifest))

    def clip_formats(self, recipe: R, manifest: Manifest) -> list[Preprocessing]:
        return [recipe.clip]

    def takes_frames_as_they_come(self, recipe: R) -> bool:
        return not recipe.clip.fps and recipe.clip.frames > 1

    def motion_fps(self, recipe: R, usual_fps: float) -> float | None:
        return recipe.clip.filled_fps

    def window_frames(self, recipe: R, step: float) -> int:
        """A network that takes a fixed number gets one more, for flow."""
        if takes_any_length(recipe.clip, recipe.encoder):
            return super().window_frames(recipe, step)
        return math.ceil((recipe.clip.frames + 1) / (recipe.clip.fps or 1 / step) / step - 1e-6)

    def samples(self, recipe: R, dataset: Dataset) -> Dataset:
        if dataset.manifest.stills and recipe.clip.frames > 1:
            raise BustleError(f"{dataset.where} holds still pictures, and this model needs motion. Pass model=glbrf.")
        return super().samples(recipe, dataset)

    def hard_samples(self, job: TrainingJob[R], windows: Manifest) -> Manifest:
        """The training samples in windows that raised false alarms."""
        return windows

    def costs(self, recipe: R, manifest: Manifest) -> list[Cost]:
        from bustle.tasks.clip.cost import costs

        return costs(self, recipe, manifest)

    def fetch(self, recipe: R) -> None:
        from bustle.training.encoder import FrozenEncoder

        if recipe.encoder:
            FrozenEncoder.of(recipe)

    def has_stages(self, recipe: R) -> bool:
        return bool(recipe.encoder) or recipe.modality == "flow"

    def prepare(self, job: TrainingJob[R]) -> None:
        self.model_spec(job.recipe, job.classes, job.split.clips).fill_cache(job.split.clips, job.device)

    def build(self, job: TrainingJob[R]) -> tuple["LightningModule", "LightningDataModule"]:
        from bustle.tasks.clip.fit import datasets_of, monitor_of
        from bustle.training.build import build

        model_spec = self.model_spec(job.recipe, job.classes, job.split.clips)
        model_spec.fill_cache(job.split.clips, job.device)
        return build(model_spec, datasets_of(job, model_spec, 0), job.recipe, job.pretrained, monitor_of(job, 0))

    def why_no_preview(self, recipe: R) -> str:
        if self.by_frame:
            return super().why_no_preview(recipe)
        return f"{_FROZEN}, which are not augmented. Choose a network, as in model=aim" * bool(recipe.encoder)

    def preview(self, job: TrainingJob[R], step: int) -> "Preview":
        from bustle.tasks.clip.preview import Preview

        return Preview.of(job, self.model_spec(job.recipe, job.classes, job.split.clips), step)

    def fit(self, job: TrainingJob[R]) -> RunResults:
        from bustle.tasks.clip.fit import fit_job

        return fit_job(self, job)

    def scorer(self, weights: Weights, device: str) -> StreamScorer:
        from bustle.tasks.clip.scorer import ClipScorer

        return ClipScorer(self.classifiers(weights), device)

    def stored_formats(self, weights: Weights, manifest: Manifest) -> list[Preprocessing]:
        with weights.loading():
            return [Preprocessing.stored(weights.header["clip"])]

    def score_clips(self, weights: Weights, clips: Sequence[Clip], manifest: Manifest, device: str) -> np.ndarray:
        """Through the cache, as in training."""
        from bustle.data.datasets import in_order

        scores = []
        for classifier in self.classifiers(weights):
            classifier.model_spec.fill_cache(clips, device)
            dataset = classifier.model_spec.dataset(clips, [0] * len(clips))
            scores.append(classifier.score(in_order(dataset, _BATCH), device).scores)
        return np.mean(scores, axis=0)

    def score_views(self, weights: Weights, clips: Sequence[Clip], views: Views, device: str) -> np.ndarray:
        from bustle.tasks.clip.views import score_views

        return np.mean([score_views(one, clips, views, device, _BATCH).scores for one in self.classifiers(weights)], 0)

    def graph(self, scorer: Any) -> "Graph":
        from bustle.tasks.clip.graphs import EncodedGraph, NetworkGraph

        return (EncodedGraph if scorer.encoder else NetworkGraph)(scorer)
