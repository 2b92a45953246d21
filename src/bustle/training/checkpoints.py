"""A fold's checkpoints: that of the latest epoch, and in case it gets damaged, the one before."""

import io
import pickle
import zipfile
from collections.abc import Callable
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
    """Lightning's own goes through fsspec, which takes `::` in a path for a URL, and writes to /tmp first."""

    def __init__(self, folder: Path) -> None:
        self.last, self._previous = folder / "last.ckpt", folder / "previous.ckpt"
        self._newest = self._newest_whole()
        self.epochs_done: int = self._newest["history"][-1]["epoch"] if self._newest else 0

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
        with atomic(self.last) as partial:
            partial.write_bytes(content.getbuffer())
            with suppress(FileNotFoundError):
                self.last.replace(self._previous)

    def remove_checkpoint(self, path: Any) -> None:
        Path(path).unlink()


class EachEpoch(Checkpoint):
    """As a `Checkpoint` it is called after the module, which by then has the epoch in its history."""

    def __init__(self, path: Path, advance: Callable[[], None]) -> None:
        self._path, self._advance = path, advance

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer.save_checkpoint(self._path, weights_only=False)
        self._advance()
