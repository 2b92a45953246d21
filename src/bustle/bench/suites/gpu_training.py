"""The pace of real training on a GPU: from the cache, through Lightning, with held-out clips and checkpoints."""

import itertools
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning.callbacks import Callback

from bustle.bench.suites.gpu_step import gpu_seconds
from bustle.data.cache.ingest import Clip
from bustle.data.datasets import Labelled
from bustle.tasks.recipe import Recipe
from bustle.training.build import datamodule
from bustle.training.callbacks.batch_norm import STATISTICS_BATCHES
from bustle.training.curves import Loggers
from bustle.training.epochs import run_epochs
from bustle.training.hardware import place
from bustle.training.module import ClipClassifier
from bustle.training.step import TrainingStep

TRAINING_CLIPS, TEST_CLIPS = 4880, 1220  # Crowd-11's, roughly.
_SECONDS_AN_EPOCH = 2


@dataclass(frozen=True)
class Pace:
    """In seconds."""

    training_clip: float
    held_out_clip: float
    checkpoint: float
    float32_clip: float

    def on_crowd11(self, recipe: Recipe) -> float:
        epoch = TRAINING_CLIPS * self.training_clip + TEST_CLIPS * self.held_out_clip + self.checkpoint
        return recipe.train.epochs * epoch + (STATISTICS_BATCHES * recipe.train.batch + TEST_CLIPS) * self.float32_clip


class _Clock(Callback):
    def __init__(self) -> None:
        self.times: list[float] = []

    def _note(self, *_: Any, **__: Any) -> None:
        torch.cuda.synchronize()
        self.times.append(time.perf_counter())

    def on_train_batch_end(self, trainer: Any, module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        if trainer.is_last_batch:
            self._note()

    # Before its `on_train_epoch_end`, the held-out clips are scored. After it, the checkpoint is saved.
    on_train_epoch_start = on_train_epoch_end = on_train_end = _note


def pace(step: TrainingStep, step_seconds: float, recipe: Recipe, clips: Sequence[Clip]) -> Pace:
    """Of a second epoch, since the first starts the workers. `clips` are repeated to fill it."""
    classifier, batch = step.classifier, recipe.train.batch
    model_spec, batches = (
        classifier.model_spec,
        max(min(round(_SECONDS_AN_EPOCH / step_seconds), TRAINING_CLIPS // batch), 4),
    )

    def repeated(count: int) -> Labelled:
        labels = [index % len(model_spec.classes) for index in range(count)]
        return model_spec.dataset(list(itertools.islice(itertools.cycle(clips), count)), labels)

    parts, clock = {"train": repeated(batches * batch), "test": repeated(batches // 4 * batch)}, _Clock()
    with tempfile.TemporaryDirectory() as work:
        settings = replace(recipe, train=replace(recipe.train, epochs=2))
        module, data = (
            ClipClassifier(classifier, settings, step.machine),
            datamodule(model_spec, parts, settings, step.machine),
        )
        run_epochs(module, data, Path(work), Loggers(), [clock])
    trained, scored, saved = (after - before for before, after in itertools.pairwise(clock.times[-4:]))
    network, inputs = place(classifier.network, "cuda").eval(), model_spec.to_input()(step.batch[0][: batch // 2])
    with torch.no_grad():
        exact = gpu_seconds(lambda: network(inputs), 0) / len(inputs)
    return Pace(trained / len(parts["train"]), scored / len(parts["test"]), saved, exact)
