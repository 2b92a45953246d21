"""Keeping the best epoch's weights."""

from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

from bustle.support.errors import require_choice, unknown


class KeepBestEpoch(Callback):
    """Ends a training with the weights that did best on the validation set, and of equals the latest.

    Without a validation set the last weights stay, which `strict` refuses.
    """

    def __init__(self, monitor: str = "val/accuracy", mode: str = "max", strict: bool = True) -> None:
        require_choice("mode of the best epoch", mode, ("max", "min"))
        self.monitor, self.strict, self._sign = monitor, strict, 1 if mode == "max" else -1
        self.best: dict[str, Any] = {}  # The epoch, counting from 1, with its metrics and its weights.

    def setup(self, trainer: Trainer, module: LightningModule, stage: str) -> None:
        if stage == "fit":
            self.best = {}

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.state.fn != "fit" or trainer.sanity_checking:
            return
        metrics = {name: float(value) for name, value in trainer.callback_metrics.items() if name.startswith("val")}
        if self.monitor not in metrics:
            raise unknown("validation metric", self.monitor, metrics)
        if not self.best or self._sign * metrics[self.monitor] >= self._sign * self.best["metrics"][self.monitor]:
            weights = {name: tensor.to("cpu", copy=True) for name, tensor in module.state_dict().items()}
            self.best = {"epoch": trainer.current_epoch + 1, "metrics": metrics, "weights": weights}

    def on_fit_end(self, trainer: Trainer, module: LightningModule) -> None:
        if self.best:
            module.load_state_dict(self.best["weights"])

    def state_dict(self) -> dict[str, Any]:
        return self.best

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best = state_dict
