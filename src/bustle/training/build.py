"""Building the LightningModule and the LightningDataModule of one training, and checking its settings first."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import torch

from bustle.data.augment import Pipeline
from bustle.data.datamodule import ClipDataModule
from bustle.data.datasets import CachedClips, Labelled
from bustle.data.samplers import ALONE, Share
from bustle.support.errors import BustleError
from bustle.training.balance import class_weights
from bustle.training.classifier import Classifier
from bustle.training.hardware import Machine, place, suit
from bustle.training.model_spec import ModelSpec
from bustle.training.module import ClipClassifier
from bustle.training.optimization import optimizer_spec, scheduler_spec
from bustle.training.pretrained import load_pretrained
from bustle.training.settings import TrainingSettings
from bustle.training.trainer import make_trainer


def check_settings(settings: TrainingSettings, modality: str) -> None:
    """Catch a wrong option of any training group, before there is any data."""
    optimizer_spec(settings.train, settings.optimizer)
    scheduler_spec(settings.train, settings.scheduler)
    if settings.transforms:
        Pipeline(settings.transforms, modality, 2)
    if settings.trainer or settings.callbacks:
        unprofiled = {name: value for name, value in settings.trainer.items() if name != "profiler"}
        make_trainer(replace(settings, trainer=unprofiled), accelerator="cpu", logger=False)


def datamodule(
    model_spec: ModelSpec,
    parts: Mapping[str, Labelled],
    settings: TrainingSettings,
    machine: Machine,
    share: Share = ALONE,
) -> ClipDataModule:
    train, augment = parts["train"], None
    if isinstance(train, CachedClips):
        train = train.augmented(settings.augment.get("crop"), settings.augment.get("flip"))
    if settings.transforms:
        if not isinstance(train, CachedClips):
            raise BustleError(f"augment={next(iter(settings.transforms))} needs a model that trains on the clips.")
        augment = Pipeline(settings.transforms, train.modality, len(model_spec.classes))
    return ClipDataModule(
        {**parts, "train": train},
        batch=settings.train.batch,
        step_batch=machine.step_batch,
        seed=settings.seed,
        workers=0 if model_spec.encoder else machine.workers,
        augment=augment,
        share=share,
        balanced=settings.train.balance == "sampling",
    )


def build(
    model_spec: ModelSpec,
    parts: Mapping[str, Labelled],
    settings: TrainingSettings,
    pretrained: Path | None = None,
    monitor: str = "val/accuracy",
) -> tuple[ClipClassifier, ClipDataModule]:
    """A module with its first weights, and its data: `parts` holds "train", "test" and perhaps "val".

    They work under any `Trainer`. `module.classifier` is what a run saves. `monitor` chooses the best epoch.
    """
    train = parts["train"]
    if "val" not in parts:
        settings.require_no_validation()
    settings = replace(settings, train=settings.train.for_samples(len(train)))
    example = model_spec.to_input()(train.__getitems__([(0, None), (1, None)])[0])
    torch.manual_seed(settings.seed)
    classifier = Classifier(model_spec, model_spec.input_shape(example))
    network = classifier.network
    if pretrained:
        load_pretrained(network, pretrained)
    if hasattr(train, "features") and callable(adapt := getattr(network, "adapt", None)):
        adapt(train.features)
    steps = settings.train.epochs * (len(train) // settings.train.batch)
    machine = suit(settings.machine, network, example, settings.train.batch, steps)
    place(network, machine.device)
    weights = class_weights(train.labels, len(model_spec.classes)) if settings.train.balance == "weights" else None
    module = ClipClassifier(classifier, settings, machine, monitor, weights)
    return module, datamodule(model_spec, parts, settings, machine)
