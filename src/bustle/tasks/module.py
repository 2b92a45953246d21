"""The LightningModule that trains a clip classifier."""

import math
from collections.abc import Callable, Sequence
from typing import Any, cast

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torchmetrics import MeanMetric
from torchmetrics.classification import MulticlassAccuracy

from bustle.data.loading import Batch
from bustle.errors import BustleError
from bustle.losses import BinaryCrossEntropy
from bustle.tasks.learner import Learner, Measured
from bustle.tasks.machine import Machine
from bustle.tasks.recipe import Training


def make_optimizer(network: nn.Module, training: Training) -> torch.optim.Optimizer:
    settings: dict[str, Any] = {"lr": training.lr, "weight_decay": training.weight_decay, "fused": True}
    if training.optimizer == "sgd":
        return torch.optim.SGD(network.parameters(), momentum=training.momentum, **settings)
    kind = torch.optim.AdamW if training.optimizer == "adamw" else torch.optim.Adam
    return kind(network.parameters(), betas=(training.momentum, 0.999), **settings)


def learning_rate(training: Training, done: float) -> float:
    """The rate when a share `done` of all steps is over."""
    ramp = min(done / training.warmup, 1) if training.warmup else 1
    return training.lr * ramp * ((1 + math.cos(math.pi * done)) / 2 if training.schedule == "cosine" else 1)


class Meter(nn.Module):
    """An epoch's loss and accuracy. Binary cross-entropy is kept too, as the scale on which losses compare."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.loss, self.bce = MeanMetric(nan_strategy="disable"), MeanMetric(nan_strategy="disable")
        self.accuracy = MulticlassAccuracy(classes, average="micro", validate_args=False)
        self._bce = BinaryCrossEntropy()
        self.pieces: list[Measured] = []  # Added up at the end: on a GPU, a metric costs as much as a small step.

    def take(self) -> dict[str, float]:
        losses, logits, labels = zip(*self.pieces, strict=True)
        self.pieces = []
        self.loss.update(torch.stack(losses), losses[0].new_tensor([len(piece) for piece in labels]))
        self.bce.update(self._bce(torch.cat(logits), torch.cat(labels)))
        self.accuracy.update(torch.cat(logits).argmax(1), torch.cat(labels))
        metrics = {"loss": self.loss, "bce": self.bce, "accuracy": self.accuracy}
        values = {name: float(metric.compute()) for name, metric in metrics.items()}
        for metric in metrics.values():
            metric.reset()
        return values


class ClipClassifier(LightningModule):
    """Test clips are scored each epoch for the curves only. A validation set, if any, chooses the epoch."""

    def __init__(
        self,
        network: nn.Module,
        loss: nn.Module,
        to_input: Callable[[Tensor], Tensor],
        *,
        training: Training,
        classes: int,
        held_out: Sequence[str],
        machine: Machine,
        seed: int,
    ) -> None:
        super().__init__()
        self.network, self.loss, self.to_input = network, loss, to_input
        self._settings, self._seed = training, seed
        self._learner = Learner(network, loss, to_input, machine)
        self._parts = ["train", *held_out]
        self.meters = nn.ModuleList(Meter(classes) for _ in self._parts)
        # By hand, so that uneven pieces of a batch are weighted exactly.
        self.automatic_optimization = False
        self.history: list[dict[str, Any]] = []
        self.best: dict[str, Any] = {}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return make_optimizer(nn.ModuleList([self.network, self.loss]), self._settings)

    def on_train_epoch_start(self) -> None:
        # Dropout then depends on the epoch, and not on whether the run was interrupted before it.
        torch.manual_seed((self._seed * 1_000_003 + self.current_epoch + 1) % 2**63)

    def _meter(self, part: int) -> Meter:
        return cast(Meter, self.meters[part])

    def training_step(self, batch: Batch, batch_idx: int) -> None:
        optimizer: Any = self.optimizers()
        done = (self.current_epoch + (batch_idx + 0.5) / self.trainer.num_training_batches) / self._settings.epochs
        for group in optimizer.optimizer.param_groups:
            group["lr"] = learning_rate(self._settings, done)
        self._meter(0).pieces += self._learner.gradients(batch, self.manual_backward)
        optimizer.step()

    def validation_step(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> None:
        self._meter(1 + dataloader_idx).pieces += self._learner.held_out(batch)

    def on_train_epoch_end(self) -> None:
        epoch = self.current_epoch + 1
        values = {part: self._meter(index).take() for index, part in enumerate(self._parts)}
        if not math.isfinite(values["train"]["loss"]):
            raise BustleError(f"The loss became {values['train']['loss']} in epoch {epoch}. Try a lower train.lr.")
        self.history += [{"epoch": epoch, "part": part, **measured} for part, measured in values.items()]
        if "val" in values and values["val"]["accuracy"] >= self.best.get("accuracy", 0):
            weights = {name: tensor.cpu().clone() for name, tensor in self.network.state_dict().items()}
            self.best = {"epoch": epoch, "accuracy": values["val"]["accuracy"], "weights": weights}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint |= {"history": self.history, "best": self.best}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history, self.best = checkpoint["history"], checkpoint["best"]
