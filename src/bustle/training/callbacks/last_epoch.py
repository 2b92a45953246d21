"""Keeping the last epoch's weights, although there is a validation set."""

from pytorch_lightning import LightningModule, Trainer

from bustle.training.callbacks.best_epoch import KeepBestEpoch


class KeepLastEpoch(KeepBestEpoch):
    """The validation set is measured, and chooses nothing."""

    def __init__(self) -> None:
        super().__init__(strict=False)

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.state.fn == "fit":
            self.best = {}
        super().on_validation_end(trainer, module)
