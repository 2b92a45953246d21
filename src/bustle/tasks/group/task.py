"""The group task: people are detected and grouped, and a classifier labels each group."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bustle.data.cache.entries import key_of
from bustle.data.cache.ingest import Clip, Ingest
from bustle.data.manifest import Manifest
from bustle.data.preprocessing import Preprocessing
from bustle.data.splits.scenes import find_scenes
from bustle.data.views import Views
from bustle.evaluation.scoring import StreamScorer
from bustle.tasks.clip.task import ClipTask
from bustle.tasks.cost import Cost
from bustle.tasks.dataset import Dataset, Samples, require_classes
from bustle.tasks.group.crops import crop_manifest, crops_in
from bustle.tasks.group.people import People, detector_of
from bustle.tasks.group.settings import FINETUNED, GroupRecipe
from bustle.tasks.job import TrainingJob
from bustle.training.settings import Spec
from bustle.training.weights import Weights

if TYPE_CHECKING:
    from bustle.training.model_spec import ModelSpec


class GroupTask(ClipTask[GroupRecipe]):
    """It learns from crops of groups, or from whole clips as bags of their groups."""

    recipe_type = GroupRecipe
    layouts = {"synthetic": "synthetic_street"}  # noqa: RUF012
    simulated_defaults = {"detector": "mot"}  # noqa: RUF012
    training_code = (*ClipTask.training_code, "bustle.tasks.group.model_spec")
    scorer_options = ("detector",)

    def model_spec(self, recipe: GroupRecipe, classes: Sequence[str], clips: Sequence[Clip] = ()) -> "ModelSpec":
        from bustle.tasks.group.model_spec import KINDS

        return KINDS[recipe.group.unit].of(recipe, classes, clips, people=People.of(recipe, classes))

    def stored_spec(self, header: dict[str, Any], folder: Path) -> "ModelSpec":
        from bustle.tasks.group.model_spec import KINDS

        people = People.from_header(header["people"], folder)
        return KINDS[people.unit].from_header(header, folder, people=people)

    def unused_options(self, recipe: GroupRecipe, manifest: Manifest, usual: dict[str, str]) -> dict[str, str]:
        unused = super().unused_options(recipe, manifest, usual) | {
            "windows.seconds": "a group's window is people.span"
        }
        del unused["detector"]
        if recipe.group.unit == "clip" or manifest.crops:
            unused["group.crops"] = "no crops are cut for this training"
        if not recipe.people.together:
            unused |= dict.fromkeys(["people.reach", "people.own_size"], "people.together=false forms no groups")
        return unused

    def unused_views(self, views: Views, model: GroupRecipe | Weights, manifest: Manifest) -> dict[str, str]:
        return views.unused(why := "task=group scores each group once, in a crop and a span of its own", why)

    def fetch(self, recipe: GroupRecipe) -> None:
        from bustle.models.backbone import create

        super().fetch(recipe)
        if recipe.model["_target_"] == FINETUNED:
            create(recipe.model["backbone"], recipe.model.get("pretrained", True))

    def normal_classes(self, recipe: GroupRecipe, manifest: Manifest) -> list[str] | None:
        """Unless the user lists them, the bystanders' class is among them."""
        named, bystanders = super().normal_classes(recipe, manifest), People.of(recipe, manifest.classes).normal
        return named if recipe.normal is not None else list(dict.fromkeys([bystanders, *(named or [])]))

    def clip_formats(self, recipe: GroupRecipe, manifest: Manifest) -> list[Preprocessing]:
        """Only crops are cached. Groups are found in the videos as they are."""
        return [recipe.clip] if manifest.crops else []

    def window_frames(self, recipe: GroupRecipe, step: float) -> int:
        return round(recipe.people.span / (recipe.clip.fps or 1 / step) / step)

    def samples(self, recipe: GroupRecipe, dataset: Dataset) -> Dataset:
        whole = super().samples(recipe, dataset)
        if recipe.group.unit == "clip" or whole.manifest.crops:
            return whole

        def cropped() -> Dataset:
            require_classes(whole.manifest, whole.where)
            scenes = find_scenes(whole.clips)
            found = crops_in(recipe, whole.manifest.classes, whole.clips, scenes.names)
            noted = replace(whole.manifest, notes=[*whole.manifest.notes, *scenes.notes])
            return Dataset(whole.where, *Ingest(crop_manifest(noted, found, recipe.group.crops), [recipe.clip]).run())

        settings = map(vars, (recipe.people, recipe.group, recipe.clip))
        return whole.derived(key_of(recipe.detector, recipe.normal, *settings), cropped)

    def hard_samples(self, job: TrainingJob[GroupRecipe], windows: Manifest) -> Manifest:
        if not windows.crops:
            return windows
        clips = Ingest(windows, []).run()[1]
        return replace(windows, samples=crops_in(job.recipe, job.classes, clips, [c.sample.scene for c in clips]))

    def identity(self, recipe: GroupRecipe, samples: Samples) -> dict[str, Any]:
        """The detector counts by what it found. Crops are in the split already."""
        people = People.of(recipe, samples.manifest.classes)
        return {"detector": None if samples.manifest.crops else key_of([people.key(c) for c in samples.split.clips])}

    def costs(self, recipe: GroupRecipe, manifest: Manifest) -> list[Cost]:
        from bustle.tasks.group.cost import crop_costs

        ready = recipe.group.unit == "clip" or manifest.crops
        return super().costs(recipe, manifest) if ready else crop_costs(self, recipe, manifest)

    def scorer(self, weights: Weights, device: str, detector: Spec | None = None) -> StreamScorer:
        """`detector` stands in for the run's own."""
        from bustle.tasks.group.scorer import GroupScorer

        return GroupScorer(self.classifiers(weights), device, detector_of(detector) if detector else None)

    def stored_formats(self, weights: Weights, manifest: Manifest) -> list[Preprocessing]:
        return super().stored_formats(weights, manifest) if manifest.crops else []

    def score_clips(self, weights: Weights, clips: Sequence[Clip], manifest: Manifest, device: str) -> np.ndarray:
        from bustle.tasks.group.votes import scores_by_vote

        with weights.loading():
            trained_on_crops = weights.header["people"]["unit"] == "crop"
        if trained_on_crops and not manifest.crops:
            return scores_by_vote(self.classifiers(weights), clips, device)
        return super().score_clips(weights, clips, manifest, device)
