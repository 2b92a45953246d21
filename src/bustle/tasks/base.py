"""`Task`: all that differs between clips, groups, anomalies and a task of your own.

    dataset -> split -> prepare -> fit -> run folder -> scorer -> evaluate, predict, export

A sweep asks a task which cells are finished, so a task imports PyTorch only inside the methods that need it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bustle.data.cache.ingest import Clip
from bustle.data.manifest import Manifest
from bustle.data.normal import normal_classes
from bustle.data.preprocessing import Preprocessing
from bustle.data.recordings import frames_of, timeline_of
from bustle.data.views import Views
from bustle.evaluation.passes import Pass, RecordingScorer
from bustle.evaluation.results import RunResults
from bustle.evaluation.scoring import ScoringOptions, StreamScorer
from bustle.support.errors import BustleError
from bustle.support.parallel import one_torch_thread, thread_map
from bustle.tasks.cost import Cost
from bustle.tasks.dataset import Dataset, Samples
from bustle.tasks.job import TrainingJob
from bustle.tasks.recipe import Recipe
from bustle.tasks.recordings import scored_windows, windows_of
from bustle.training.weights import Weights

if TYPE_CHECKING:
    from pytorch_lightning import LightningDataModule, LightningModule

    from bustle.tasks.clip.preview import Preview
    from bustle.tasks.graph import Graph


@dataclass(frozen=True)
class Task[R: Recipe]:
    """Built from `conf/task/<name>.yaml`. A subclass needs `fit` and `scorer`; the rest suits labelled clips."""

    name: str

    recipe_type: ClassVar[type[Recipe]] = Recipe  # A subclass holds the task's own settings.
    layouts: ClassVar[Mapping[str, str]] = {}  # What a general `data=` option means for this task.
    simulated_defaults: ClassVar[Mapping[str, str]] = {}  # Overrides that suit its simulated footage.
    training_code: ClassVar[Sequence[str]] = ()  # Editing what these name repeats a run. Your subclass always counts.
    scorer_options: ClassVar[Sequence[str]] = ()  # Settings that `predict` may change, and hands to `scorer`.
    freezes: ClassVar[bool] = False  # Whether it has a network that `freeze=true` can make an encoder.
    by_frame: ClassVar[bool] = False  # Whether a test sample is one frame.

    # Planning.

    def unused_options(self, recipe: R, manifest: Manifest, usual: dict[str, str]) -> dict[str, str]:
        """The options, or whole sections, that would have no effect, each with the reason.

        `usual` has those that this data leaves unused for most tasks.
        """
        views = self.unused_views(recipe.test, recipe, manifest)
        return usual | views | {"detector": "only task=group looks for people"}

    def unused_views(self, views: Views, model: R | Weights, manifest: Manifest) -> dict[str, str]:
        """The same for `test.clips` and `test.crops`, with a model that is to be trained or a stored one."""
        return views.unused(why := f"task={self.name} scores each sample once", why)

    def normal_classes(self, recipe: R, manifest: Manifest) -> list[str] | None:
        """The classes that raise no alarm. None if neither their names nor the user say."""
        return normal_classes(manifest, recipe.normal)

    def clip_formats(self, recipe: R, manifest: Manifest) -> list[Preprocessing]:
        """The frames to cache while the videos are first decoded."""
        return []

    def takes_frames_as_they_come(self, recipe: R) -> bool:
        """Whether the model sees motion by the frame, and needs `clip.fps` for footage of mixed rates."""
        return False

    def motion_fps(self, recipe: R, usual_fps: float) -> float | None:
        """The rate at which the model measures motion in footage of that usual rate. None if no rate is too low."""
        return None

    def window_frames(self, recipe: R, step: float) -> int:
        """The length of a window cut from a recording whose frames are `step` seconds apart."""
        return max(round(recipe.windows.seconds / step), 1)

    def samples(self, recipe: R, dataset: Dataset) -> Dataset:
        """What the task learns from: a dataset's clips, or windows cut from its recordings."""
        if not dataset.manifest.recordings:
            return dataset
        formats = self.clip_formats(recipe, dataset.manifest)
        return windows_of(dataset, recipe, lambda r: self.window_frames(recipe, timeline_of(r.path).step), formats)

    def split(self, recipe: R, dataset: Dataset) -> Samples:
        """Deal the samples to training, validation and test."""
        return self.samples(recipe, dataset).split(recipe)

    def identity(self, recipe: R, samples: Samples) -> dict[str, Any]:
        """Values that stand for settings in a run's identity, as a file's content does for its path."""
        return {}

    def costs(self, recipe: R, manifest: Manifest) -> list[Cost]:
        """The time and disk that a run will take after decoding, measured on this machine. Empty if unknown."""
        return []

    # Training.

    def fetch(self, recipe: R) -> None:
        """Download what a run needs. It is called once, before any launch: a cluster's nodes may have no network."""

    def has_stages(self, recipe: R) -> bool:
        """Whether `prepare` has work that is worth sharing out between workers."""
        return False

    def prepare(self, job: TrainingJob[R]) -> None:
        """Fill the cache's stages after the frames."""

    def build(self, job: TrainingJob[R]) -> tuple["LightningModule", "LightningDataModule"]:
        """The first fold's module and data, for a `Trainer` of the user's."""
        raise BustleError("This model is not fitted by a Trainer, so it has no LightningModule.")

    def why_no_preview(self, recipe: R) -> str:
        """Why its training has no batches of clips to look at. Empty if it has."""
        return f"task={self.name} does not train on clips"

    def preview(self, job: TrainingJob[R], step: int) -> "Preview":
        """The first fold's training batch of that number, after augmentation."""
        raise NotImplementedError

    def fit(self, job: TrainingJob[R]) -> RunResults:
        """Write each fold's weights to `job.weights_file(fold)`, and return the scores of its test clips."""
        raise NotImplementedError

    def evaluate(self, job: TrainingJob[R]) -> RunResults:
        """Score each fold's test clips through its saved weights."""
        scores = [
            self.score_clips(replace(job.weights, fold=fold), job.clips("test", fold), job.manifest, job.device)
            for fold in job.folds
        ]
        return RunResults(job.manifest, job.split, np.concatenate(scores))

    # Using a run.

    def scorer(self, weights: Weights, device: str) -> StreamScorer:
        """The model in those weights: one fold's, or the mean of all."""
        raise NotImplementedError

    def stored_formats(self, weights: Weights, manifest: Manifest) -> list[Preprocessing]:
        """As `clip_formats`, for evaluating those weights on that data."""
        return []

    def score_clips(self, weights: Weights, clips: Sequence[Clip], manifest: Manifest, device: str) -> np.ndarray:
        """(clips, classes): each clip's mean score over its time."""
        scorer = self.scorer(weights, device)

        def score(clip: Clip) -> np.ndarray:
            found = list(scorer.score_clip(frames_of([clip.sample]), ScoringOptions(clip.sample.path, threads=1)))
            return np.average([one.scores for one in found], 0, [max(one.end - one.start, 1e-9) for one in found])

        with one_torch_thread():
            return np.stack(list(thread_map(score, clips)))

    def score_views(self, weights: Weights, clips: Sequence[Clip], views: Views, device: str) -> np.ndarray:
        """As `score_clips`, from several views of each. It is called only if `unused_views` allows them."""
        raise NotImplementedError

    def scored_samples(self, passes: Sequence[Pass]) -> tuple[list[Clip], np.ndarray]:
        """The test samples in passes over recordings, and their scores as normal and abnormal."""
        return scored_windows(passes)

    def graph(self, scorer: Any) -> "Graph":
        """Its scorer as one module from arrays to scores, for ONNX."""
        raise BustleError(f"task={self.name} has no ONNX form.")

    def alarm_scorer(self, weights: Weights, device: str, normal: Sequence[str] | None, **options: Any) -> StreamScorer:
        """The scorer, told which classes raise no alarm."""
        with weights.loading():
            scorer = self.scorer(weights, device, **options)
        if normal is not None:
            scorer.normal = [index for index, name in enumerate(scorer.classes) if name in normal]
        return scorer

    def recording_scorer(self, weights: Weights, device: str, normal: Sequence[str] | None) -> RecordingScorer:
        """For cached passes over whole recordings, through the saved weights, as a user's footage will go."""
        return RecordingScorer(self.alarm_scorer(weights, device, normal), weights)
