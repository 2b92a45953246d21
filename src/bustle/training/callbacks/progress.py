"""Showing a training's progress and its loss in the terminal."""

import time
from collections.abc import Callable
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

_SHOWN = {"train/loss": ".4g", "train/accuracy": ".1%", "val/loss": ".4g", "val/accuracy": ".1%"}
_SECONDS = 2


def figures_of(row: dict[str, float]) -> str:
    return ", ".join(f"{name} {row[name]:{form}}" for name, form in _SHOWN.items() if name in row)


class ShowBatchLoss(Callback):
    """Shows the loss now and then within an epoch, which may take hours."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show, self._shown = show, 0.0

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._shown = time.monotonic()

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        if time.monotonic() - self._shown > _SECONDS:
            loss = float(outputs["loss"]) * trainer.accumulate_grad_batches
            self._show(f"batch {batch_idx + 1}/{trainer.num_training_batches}, loss {loss:.4g}")
            self._shown = time.monotonic()
