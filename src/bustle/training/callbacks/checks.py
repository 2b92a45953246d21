"""Stopping a training that would give a wrong or a worthless model."""

from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

from bustle.data.datamodule import ClipDataModule
from bustle.support.errors import BustleError
from bustle.training.groups import NO_VALIDATION, require_monitorable


class CheckMonitors(Callback):
    """Refuses, before the first step, a callback that monitors the test set or a validation set that is not there."""

    def on_fit_start(self, trainer: Any, module: LightningModule) -> None:
        data = trainer.datamodule
        validating = trainer.enable_validation and (not isinstance(data, ClipDataModule) or "val" in data.parts)
        for callback in trainer.callbacks:
            if isinstance(metric := getattr(callback, "monitor", None), str):
                lacking = not validating and getattr(callback, "strict", True)
                require_monitorable(f"{type(callback).__name__}'s monitor", metric, NO_VALIDATION if lacking else "")


class RequireFiniteLoss(Callback):
    """Stops when an epoch's loss is NaN or infinite, before that epoch is saved."""

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        loss = trainer.callback_metrics.get("train/loss")
        if loss is not None and not loss.isfinite():
            epoch = trainer.current_epoch + 1
            raise BustleError(f"The loss became {float(loss)} in epoch {epoch}. Try a lower train.lr.")
