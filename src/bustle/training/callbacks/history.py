"""The curves of a training: a row of figures for each epoch, with those of the test set."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from torch import Tensor

from bustle.training.curves import Curves
from bustle.training.metrics import CurveMetrics, MeanLoss

_PARTS, _MEASURES = ("train", "val", "test"), ("loss", "bce", "accuracy")


class History(Callback):
    """Ends each epoch's row in `curves`, and keeps the rows in the checkpoints.

    It scores the test set itself and not through `self.log`, so that no other callback can choose by it.
    """

    def __init__(self, curves: Curves, show: Callable[[dict[str, float]], None] = lambda row: None) -> None:
        self._curves, self._show = curves, show
        self._logged: dict[str, Tensor] = {}

    def on_train_start(self, trainer: Any, module: Any) -> None:
        self._test_batches = trainer.datamodule.held_out_batches("test")
        self._metrics = CurveMetrics(len(module.classifier.model_spec.classes))
        self._metrics["loss"] = MeanLoss(module.loss)
        self._metrics.to(module.device)

    def on_train_batch_start(self, trainer: Trainer, module: Any, batch: Any, batch_idx: int) -> None:
        self._curves.close_row()
        self._step = trainer.global_step

    def on_train_batch_end(self, trainer: Any, module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        every, stepped = trainer.log_every_n_steps, trainer.global_step > self._step
        if stepped and every and trainer.global_step % every == 0:
            loss = float(outputs["loss"]) * trainer.accumulate_grad_batches
            self._curves.log_metrics({"train/batch_loss": loss, "epoch": trainer.current_epoch}, self._step)

    @torch.no_grad()
    def _test_figures(self, trainer: Trainer, module: Any) -> dict[str, float]:
        limit = trainer.limit_test_batches
        if not (count := limit if isinstance(limit, int) else round(limit * len(self._test_batches) + 0.49)):
            return {}
        modes = [(layer, layer.training) for layer in module.modules()]
        module.eval()
        for batch in itertools.islice(self._test_batches, count):
            clips, labels = (tensor.to(module.device) for tensor in batch)
            with trainer.precision_plugin.forward_context():
                self._metrics.update_all(module(clips), labels)
        for layer, training in modes:
            layer.training = training
        figures = {}
        for name, metric in self._metrics.named("test").items():
            figures[name] = float(metric.compute())
            metric.reset()
        return figures

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        # Lightning logs an epoch's means only after its checkpoint, so a run that resumed from there would lack them.
        logged = dict(trainer.logged_metrics)
        row = {name: float(value) for name, value in logged.items() if value is not self._logged.get(name)}
        self._logged = logged
        row |= self._test_figures(trainer, module) | {"epoch": trainer.current_epoch}
        self._show(self._curves.end_epoch(row, trainer.global_step - 1))

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        self._test_batches = None  # Which stops its workers.

    def on_exception(self, trainer: Trainer, module: Any, exception: BaseException) -> None:
        self._test_batches = None

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self._curves.rows, "epochs": self._curves.epochs}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._curves.rows, self._curves.epochs = state_dict["rows"], state_dict["epochs"]

    @property
    def rows(self) -> list[dict[str, Any]]:
        """Those of `history.csv`: one for each epoch and part."""
        return [
            {"epoch": row["epoch"], "part": part, **{name: row[f"{part}/{name}"] for name in _MEASURES}}
            for row in self._curves.epochs
            for part in _PARTS
            if f"{part}/loss" in row
        ]
