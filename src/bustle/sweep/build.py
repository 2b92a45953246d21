"""`bustle.build`: a run's LightningModule and LightningDataModule, for a `Trainer` of the user's."""

from collections.abc import Sequence
from pathlib import Path

from pytorch_lightning import LightningDataModule, LightningModule

from bustle.support.errors import BustleError
from bustle.support.progress import quiet_libraries
from bustle.sweep.execute import check
from bustle.sweep.plan import plan
from bustle.sweep.request import cells_for
from bustle.training.module import ClipClassifier

# `bustle train` gives these to its own Trainer, or acts on them once that has finished.
_OF_THE_COMMAND = {"trainer", "callbacks", "logger", "wandb", "debug", "test", "alarm", "false_alarms_per_hour"}
_OF_A_TRAINER = {"machine.devices": "devices", "machine.precision": "precision"}


def build(
    overrides: Sequence[str], paths: Sequence[Path], config_dir: Path | None
) -> tuple[LightningModule, LightningDataModule]:
    """Plan the run that `bustle train` would, fill its cache, and stop before training."""
    # Nothing goes to W&B from here, so switching it off is obeyed.
    keys = [override.partition("=")[0].lstrip("+") for override in overrides if override != "wandb.mode=disabled"]
    for key in keys:
        if key in _OF_A_TRAINER:
            raise BustleError(f"{key} would have no effect: give your Trainer {_OF_A_TRAINER[key]}= instead.")
        if key.partition(".")[0] in _OF_THE_COMMAND:
            raise BustleError(f"{key} would have no effect: it is for `bustle train`, and here the Trainer is yours.")
    cell, *others = cells_for(overrides, paths, config_dir)
    if others or cell.streams or cell.recipe.folds > 1:
        raise BustleError("build makes one network: give each override one value, one stream, and no folds.")
    with quiet_libraries():
        check(cell.recipe)
        (job,) = plan([cell], lambda cells, manifest: None)
        module, data = job.task.build(job.training)
    if "train.epochs" in keys and isinstance(module, ClipClassifier):
        module.required_epochs = cell.recipe.train.epochs
    return module, data
