"""Training a module that has a `loss(batch)` of its own, such as the cascade's auto-encoder."""

from functools import partial
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.utils.data import DataLoader

from bustle.support.progress import say
from bustle.training.callbacks import CheckMonitors, RequireFiniteLoss
from bustle.training.curves import FIRST_TRAINING, Curves, Loggers
from bustle.training.optimization import configure
from bustle.training.settings import TrainingSettings
from bustle.training.trainer import make_trainer, run_trainer


class OwnLoss(LightningModule):
    def __init__(self, module: Any, settings: TrainingSettings, samples: int) -> None:
        super().__init__()
        self.module, self._settings, self._train = module, settings, settings.train.for_samples(samples)

    def training_step(self, batch: Tensor) -> Tensor:
        loss = self.module.loss(batch)
        self.log("train/loss", loss, on_step=False, on_epoch=True, batch_size=len(batch))
        return loss

    def configure_optimizers(self) -> Any:
        return configure(self.module, self._train, self._settings, self.trainer)


def fit_own_loss(module: nn.Module, samples: Tensor, settings: TrainingSettings, device: str, loggers: Loggers) -> None:
    """With the run's optimiser, scheduler, `Trainer` arguments and callbacks. It is short, and does not resume."""
    batches: Any = samples[torch.randperm(len(samples))].split(settings.train.batch)
    output = loggers.folder / FIRST_TRAINING if loggers.folder else Path.cwd()
    trainer = make_trainer(
        settings,
        accelerator=device,
        devices=1,
        callbacks=[CheckMonitors(), RequireFiniteLoss()],
        logger=Curves(partial(loggers.log, FIRST_TRAINING), output, next(iter(loggers.each), None)),
        default_root_dir=output,
    )
    with torch.enable_grad():
        run_trainer(trainer, OwnLoss(module.train(), settings, len(samples)), DataLoader(batches, None, shuffle=True))
    loss = float(trainer.callback_metrics["train/loss"])
    say(f"Epoch {trainer.current_epoch} of {settings.train.epochs}: train/loss {loss:.4g}")
    module.to(device).eval()
