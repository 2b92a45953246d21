"""What training a classifier will cost, timed on a few of its own clips."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bustle.data.cache.disk_space import FLOW_BYTES_A_PIXEL, FRAME_BYTES_A_PIXEL, typical_length
from bustle.data.cache.entries import key_of
from bustle.data.cache.ingest import Ingest
from bustle.data.manifest import Manifest, Sample
from bustle.data.recordings import seconds_of
from bustle.support.parallel import cores
from bustle.tasks.cost import DECODE_SECONDS_A_FRAME, Cost, seconds_each
from bustle.tasks.recipe import Recipe
from bustle.training.cost import seconds
from bustle.training.hardware import choose_device
from bustle.training.model_spec import ModelSpec
from bustle.training.step import TrainingStep

if TYPE_CHECKING:
    from bustle.tasks.clip.task import ClipTask

_GPU_FLOW_SECONDS_A_PIXEL = 5e-9  # A few clips would not start the GPU, so this is `bustle bench gpu`'s figure.
_STEP_SECONDS, _FOLD_SECONDS = 0.004, 2.0  # What Lightning, the checkpoints and the report add.
_timed: dict[str, float] = {}  # A sweep's cells share their stages and their networks.


def _seconds_a_clip(model_spec: ModelSpec, recipe: Recipe, clips: int) -> float:
    """In one training step. A classifier of cached features takes next to none."""
    key = key_of(recipe.model, vars(recipe.clip), recipe.modality, recipe.train.batch, vars(recipe.machine))
    if not recipe.encoder and key not in _timed:
        few = int(np.clip(2e6 // np.prod(recipe.clip.shape), 2, recipe.train.batch))
        count = recipe.train.batch if choose_device(recipe.machine.device) == "cuda" else few
        _timed[key] = seconds(TrainingStep(model_spec, recipe.train, recipe.machine, count, clips)) / count
    return _timed.get(key, 0.0)


def training_seconds(recipe: Recipe, samples: float, seconds_a_sample: float) -> float:
    """Over all epochs and folds. A held-out sample costs about a third of a training one."""
    held_out = 1 / recipe.folds if recipe.folds > 1 else recipe.split.test
    epoch = samples * (1 - held_out * 2 / 3) * (seconds_a_sample + _STEP_SECONDS / recipe.train.batch)
    return recipe.folds * (recipe.train.epochs * epoch + _FOLD_SECONDS)


def stage_seconds(model_spec: ModelSpec, recipe: Recipe, manifest: Manifest, formats: Sequence[Any]) -> float:
    """For one sample, on all cores: decoding it, and the cache's stages after that."""
    device = choose_device(recipe.machine.device)

    def fill(samples: Sequence[Sample]) -> None:
        clips = Ingest(replace(manifest, samples=samples), formats).run()[1]
        if clips and not (device == "cuda" and recipe.modality == "flow"):
            model_spec.fill_cache(clips, device)

    return seconds_each(fill, manifest.samples)


def costs(task: "ClipTask[Any]", recipe: Recipe, manifest: Manifest, count: float | None = None) -> list[Cost]:
    """`count` says how many samples there will be, if `manifest` has only some of them."""
    model_spec, formats = task.model_spec(recipe, manifest.classes), task.clip_formats(recipe, manifest)
    count = (count or len(manifest.samples)) * (1.5 if manifest.watched else 1)  # False alarms join the windows.
    frames, length = typical_length(manifest.samples)
    pixels = count * (length * recipe.clip.fps if recipe.clip.fps else frames) * recipe.clip.usual_pixels * len(formats)
    frames_key = key_of(manifest.name, recipe.clip.size, recipe.clip.aspect, recipe.clip.fps, count)
    stage = key_of(frames_key, recipe.modality, recipe.encoder)
    if stage not in _timed:
        _timed[stage] = stage_seconds(model_spec, recipe, manifest, formats)
    each, step = _timed[stage], _seconds_a_clip(model_spec, recipe, round(count))
    flow, on_gpu = recipe.modality == "flow", choose_device(recipe.machine.device) == "cuda"
    found = [
        Cost(0, pixels * FRAME_BYTES_A_PIXEL, frames_key),
        Cost(
            count * each + flow * on_gpu * pixels * _GPU_FLOW_SECONDS_A_PIXEL, flow * pixels * FLOW_BYTES_A_PIXEL, stage
        ),
        Cost(training_seconds(recipe, count, step) * (1.5 if manifest.watched else 1)),
    ]
    if (views := task.views(recipe, manifest)).several:
        scored = count * (1 if recipe.folds > 1 else recipe.split.test) * views.clips * views.crops
        found.append(Cost(scored * each, 0, key_of(stage, str(views))) if recipe.encoder else Cost(scored * step / 3))
    return found + [Cost(pass_seconds(manifest, length, each + 2 * step / 3))] * bool(manifest.watched)


def pass_seconds(manifest: Manifest, window: float, seconds_a_window: float) -> float:
    """One pass over every recording, in windows of that many seconds."""
    frames = sum((recording.end or 0) - recording.start for recording in manifest.watched)
    decoding = frames * DECODE_SECONDS_A_FRAME / cores()
    return max(decoding, sum(map(seconds_of, manifest.watched)) / window * seconds_a_window)
