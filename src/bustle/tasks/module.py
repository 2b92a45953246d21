"""The LightningModule that trains a clip classifier."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torchmetrics import MeanMetric
from torchmetrics.classification import MulticlassAccuracy

from bustle.data.loading import Batch
from bustle.errors import BustleError
from bustle.losses import BinaryCrossEntropy
from bustle.tasks.recipe import Training


def make_optimizer(network: nn.Module, training: Training) -> torch.optim.Optimizer:
    settings: dict[str, Any] = {"lr": training.lr, "weight_decay": training.weight_decay, "fused": True}
    if training.optimizer == "sgd":
        return torch.optim.SGD(network.parameters(), momentum=training.momentum, **settings)
    kind = torch.optim.AdamW if training.optimizer == "adamw" else torch.optim.Adam
    return kind(network.parameters(), **settings)


def learning_rate(training: Training, done: float) -> float:
    """The rate when a share `done` of all steps is over."""
    ramp = min(done / training.warmup, 1) if training.warmup else 1
    return training.lr * ramp * ((1 + math.cos(math.pi * done)) / 2 if training.schedule == "cosine" else 1)


def in_steps(batch: Batch, step_batch: int) -> Iterator[Batch]:
    """Even pieces of a batch, none of one clip alone, which batch norm could not take."""
    pieces = max(min(math.ceil(len(batch[1]) / step_batch), len(batch[1]) // 2), 1)
    return zip(batch[0].tensor_split(pieces), batch[1].tensor_split(pieces), strict=True)


class Meter(nn.Module):
    """An epoch's loss and accuracy. Binary cross-entropy is kept too, as the scale on which losses compare."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.loss, self.bce = MeanMetric(nan_strategy="disable"), MeanMetric(nan_strategy="disable")
        self.accuracy = MulticlassAccuracy(classes, average="micro", validate_args=False)
        self._bce = BinaryCrossEntropy()

    @torch.no_grad()
    def add(self, loss: Tensor, logits: Tensor, labels: Tensor) -> None:
        self.loss.update(loss.detach(), len(labels))
        self.bce.update(self._bce(logits, labels), len(labels))
        self.accuracy.update(logits.argmax(1), labels)

    def take(self) -> dict[str, float]:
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
        step_batch: int,
        seed: int,
    ) -> None:
        super().__init__()
        self.network, self.loss, self.to_input = network, loss, to_input
        self._settings, self._step_batch, self._seed = training, step_batch, seed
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

    def _measure(self, part: int, clips: Tensor, labels: Tensor) -> Tensor:
        logits = self.network(self.to_input(clips))
        loss = self.loss(logits, labels)
        self.meters[part].add(loss, logits, labels)  # type: ignore[operator]
        return loss

    def training_step(self, batch: Batch, batch_idx: int) -> None:
        optimizer: Any = self.optimizers()
        done = (self.current_epoch + (batch_idx + 0.5) / self.trainer.num_training_batches) / self._settings.epochs
        for group in optimizer.optimizer.param_groups:
            group["lr"] = learning_rate(self._settings, done)
        optimizer.zero_grad()
        for clips, labels in in_steps(batch, self._step_batch):
            self.manual_backward(self._measure(0, clips, labels) * (len(labels) / len(batch[1])))
        optimizer.step()

    def validation_step(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> None:
        self._measure(1 + dataloader_idx, *batch)

    def on_train_epoch_end(self) -> None:
        epoch = self.current_epoch + 1
        values = {part: meter.take() for part, meter in zip(self._parts, self.meters, strict=True)}  # type: ignore[operator]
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
