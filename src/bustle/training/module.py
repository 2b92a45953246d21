"""The LightningModule: a network, its loss, and what is logged. It works under any `Trainer`."""

from collections.abc import Callable
from typing import Any

from pytorch_lightning import Callback, LightningModule
from torch import Tensor

from bustle.data.datasets import Batch
from bustle.losses import class_scores, mean_loss
from bustle.support.errors import BustleError
from bustle.training import callbacks, optimization
from bustle.training.balance import weighted
from bustle.training.classifier import Classifier
from bustle.training.hardware import Machine
from bustle.training.metrics import CurveMetrics
from bustle.training.pieces import in_pieces
from bustle.training.settings import TrainingSettings


def _epoch_mean(labels: Tensor) -> dict[str, Any]:
    """The options of `self.log` for a mean over an epoch's clips, in all processes."""
    size = float(len(labels))  # DDP would round the mean of whole numbers down.
    return {"on_step": False, "on_epoch": True, "prog_bar": True, "sync_dist": True, "batch_size": size}


class ClipClassifier(LightningModule):
    """Batches are clips as the cache holds them, with class indices or, after mixup, soft labels.

    `monitor` is the metric that chooses the best epoch, and `class_weights` are those of `train.balance=weights`.
    """

    class_weights: Tensor | None

    def __init__(
        self,
        classifier: Classifier,
        settings: TrainingSettings,
        machine: Machine,
        monitor: str = "val/accuracy",
        class_weights: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.monitor = monitor
        self.register_buffer("class_weights", class_weights, persistent=False)
        self.classifier, self.settings, self.machine = classifier, settings, machine
        self.to_input, self.network, self.loss = classifier.model_spec.to_input(), classifier.network, classifier.loss
        self.fast_forward: Callable[[Tensor], Tensor] | None = None  # Set by `callbacks.FusedKernels`.
        self.required_epochs: int | None = None  # The `train.epochs` given to `bustle.build`.
        classes = len(classifier.model_spec.classes)
        self.train_metrics = CurveMetrics(classes)
        self.val_metrics = CurveMetrics(classes, balanced=True, auc=monitor == "val/auc")
        self.test_metrics = CurveMetrics(classes, balanced=True)

    def forward(self, clips: Tensor) -> Tensor:
        """Clips (N, T, H, W, C), or their cached features -> logits (N, classes)."""
        return self.fast_forward(clips) if self.fast_forward else self.network(self.to_input(clips))

    @in_pieces  # If the batch does not fit in memory.
    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        clips, labels = batch
        logits = self(clips)
        loss = mean_loss(self.loss, *weighted(logits, labels, self.class_weights))
        self.log("train/loss", loss, **_epoch_mean(labels))
        self.train_metrics.update_all(logits, labels)
        return loss

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        clips, labels = batch
        logits = self(clips)
        self.log("val/loss", self.loss(logits, labels), **_epoch_mean(labels))
        self.val_metrics.update_all(logits, labels)

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        clips, labels = batch
        logits = self(clips)
        self.log("test/loss", self.loss(logits, labels), **_epoch_mean(labels))
        self.test_metrics.update_all(logits, labels)

    def predict_step(self, batch: Batch, batch_idx: int) -> Tensor:
        """Each class's score, between 0 and 1."""
        logits = self(batch[0])
        return class_scores(self.loss, logits.cpu() if logits.is_mps else logits)  # MPS has no float64.

    # Lightning computes and resets a logged metric when the epoch ends. Logging it in every step would only cost time.

    def on_train_epoch_start(self) -> None:
        self.log_dict(self.train_metrics.named("train"))
        self.log("lr", self.trainer.optimizers[0].param_groups[0]["lr"], sync_dist=True)

    def on_validation_epoch_start(self) -> None:
        self.log_dict(self.val_metrics.named("val"))

    def on_test_epoch_start(self) -> None:
        self.log_dict(self.test_metrics.named("test"))

    def on_fit_start(self) -> None:
        if (epochs := self.required_epochs) not in {None, self.trainer.max_epochs}:
            raise BustleError(f"train.epochs={epochs} would have no effect: give your Trainer max_epochs={epochs}.")

    def configure_optimizers(self) -> Any:
        return optimization.configure(self, self.settings.train, self.settings, self.trainer)

    def configure_callbacks(self) -> list[Callback]:
        """What makes the trained model sound. A `Trainer` that has one of these already keeps its own."""
        own = [
            callbacks.CheckMonitors(),
            callbacks.SeedEachEpoch(self.settings.seed),
            callbacks.FusedKernels(),
            callbacks.RequireFiniteLoss(),
            callbacks.KeepBestEpoch(self.monitor, strict=False),
            callbacks.RefreshBatchNorm(),
        ]
        present = self.trainer.callbacks  # type: ignore[attr-defined]
        return [callback for callback in own if not any(isinstance(other, type(callback)) for other in present)]
