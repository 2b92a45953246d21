"""A fold's checkpoints: that of the latest epoch, and in case it gets damaged, the one before."""

import io
import pickle
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.plugins import CheckpointIO

from bustle.support.files import atomic
from bustle.support.progress import say

_DAMAGE = (zipfile.BadZipFile, RuntimeError, EOFError, ValueError, NotImplementedError, pickle.UnpicklingError)


def _read(path: Path) -> dict[str, Any]:
    content = io.BytesIO(path.read_bytes())
    with zipfile.ZipFile(content) as archive:
        if name := archive.testzip():  # PyTorch writes checksums, but does not look at them.
            raise zipfile.BadZipFile(name)
    content.seek(0)
    return torch.load(content, "cpu", weights_only=True)


class Checkpoints(CheckpointIO):
    """Reads and writes checkpoints, whole or not at all.

    Lightning's own goes through fsspec, which takes `::` in a path for a URL, and writes to /tmp first.
    """

    def __init__(self, folder: Path) -> None:
        self.last, self._previous = folder / "last.ckpt", folder / "previous.ckpt"
        self._newest = self._newest_whole()
        self.epochs_done: int = self._newest["epoch"] + 1 if self._newest else 0
        self.curves: list[Any] = self._newest["callbacks"]["History"]["rows"] if self._newest else []

    def _newest_whole(self) -> dict[str, Any]:
        for path in filter(Path.exists, (self.last, self._previous)):
            try:
                return _read(path)
            except _DAMAGE:
                say(f"{path} is damaged, so its epoch is trained again.")
                path.unlink()  # Or the next save would put it in place of the whole one.
        return {}

    def load_checkpoint(self, path: Any, map_location: Any = None, weights_only: bool | None = None) -> dict[str, Any]:
        newest, self._newest = self._newest, {}
        return newest

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        torch.save(checkpoint, content := io.BytesIO())  # Into a file, it would not say that the disk is full.
        with atomic(Path(path)) as partial:
            partial.write_bytes(content.getbuffer())
            if Path(path) == self.last:  # Else it is a `ModelCheckpoint`'s.
                with suppress(FileNotFoundError):
                    self.last.replace(self._previous)

    def remove_checkpoint(self, path: Any) -> None:
        Path(path).unlink()


class Resumable(Checkpoint):
    """Saves each epoch, after all other callbacks, and mends what Lightning would do differently on resuming."""

    def __init__(self, path: Path) -> None:
        self._path, self._max_steps = path, -1
        self._monitored: dict[str, float] = {}

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        trainer.save_checkpoint(self._path, weights_only=False)

    def on_save_checkpoint(self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]) -> None:
        names = [config.monitor for config in trainer.lr_scheduler_configs if config.interval == "epoch"]
        metrics = trainer.callback_metrics
        checkpoint["monitored"] = {name: float(metrics[name]) for name in names if name in metrics}
        checkpoint["should_stop"] = trainer.should_stop

    def on_load_checkpoint(self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]) -> None:
        trainer.should_stop = checkpoint["should_stop"]  # A training that stopped early stays stopped.
        self._monitored = checkpoint["monitored"]

    def on_fit_start(self, trainer: Trainer, module: LightningModule) -> None:
        # With `max_steps`, Lightning takes every checkpoint for one from mid-epoch, and then runs an empty epoch.
        self._max_steps, trainer.fit_loop.epoch_loop.max_steps = trainer.max_steps, -1

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        trainer.fit_loop.epoch_loop.max_steps = self._max_steps
        for config in trainer.lr_scheduler_configs:  # `ReduceLROnPlateau` steps after the epoch is saved.
            if config.monitor in self._monitored and trainer.current_epoch % config.frequency == 0:
                module.lr_scheduler_step(config.scheduler, self._monitored[config.monitor])
