"""The LightningModule that trains a clip classifier."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from bustle.data.datasets import Batch
from bustle.losses import BinaryCrossEntropy
from bustle.support.errors import BustleError
from bustle.training.hardware import Machine
from bustle.training.learner import Learner, Measured, in_steps
from bustle.training.settings import Training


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


def _summary(pieces: Sequence[Measured], over_processes: bool) -> dict[str, float]:
    """An epoch's means, in which every clip counts alike. Binary cross-entropy is the scale on which losses compare."""
    losses, logits, labels = zip(*pieces, strict=True)
    sizes = torch.tensor([len(piece) for piece in labels], device=labels[0].device)
    all_logits, all_labels, count = torch.cat(logits), torch.cat(labels), sizes.sum()
    bce, right = BinaryCrossEntropy()(all_logits, all_labels), all_logits.argmax(1) == all_labels
    sums = torch.stack([(torch.stack(losses).float() * sizes).sum(), bce.float() * count, right.sum(), count])
    if over_processes:
        torch.distributed.all_reduce(sums)
    return dict(zip(("loss", "bce", "accuracy"), (sums[:3] / sums[3]).tolist(), strict=True))


class ClipClassifier(LightningModule):
    """Test clips are scored each epoch for the curves only. A validation set, if any, chooses the epoch."""

    def __init__(
        self,
        network: nn.Module,
        loss: nn.Module,
        to_input: Callable[[Tensor], Tensor],
        *,
        training: Training,
        held_out: Sequence[str],
        machine: Machine,
        seed: int,
        weight: float = 1,
    ) -> None:
        super().__init__()
        self.network, self.loss, self.to_input = network, loss, to_input
        self._settings, self._machine, self._seed, self._weight = training, machine, seed, weight
        self._learner = Learner(network, loss, to_input, machine)
        self._shared = machine.devices > 1
        self._parts = ["train", *held_out]
        # Added up when the epoch ends: on a GPU, updating a metric costs as much as a small step.
        self._measured: list[list[Measured]] = [[] for _ in self._parts]
        # By hand, so that uneven pieces of a batch are weighted exactly.
        self.automatic_optimization = False
        self.history: list[dict[str, Any]] = []
        self.best: dict[str, Any] = {}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return make_optimizer(nn.ModuleList([self.network, self.loss]), self._settings)

    def on_train_epoch_start(self) -> None:
        # Dropout then depends on the epoch, and not on whether the run was interrupted before it.
        torch.manual_seed((self._seed * 1_000_003 + self.global_rank * 100_003 + self.current_epoch + 1) % 2**63)

    def _shared_backward(self, batch: Batch) -> Callable[[Tensor], None]:
        """For DDP. Gradients are exchanged once, with the last piece: processes may differ in their pieces."""
        strategy: Any = self.trainer.strategy
        left = len(list(in_steps(batch, self._machine.step_batch)))

        def backward(loss: Tensor) -> None:
            nonlocal left
            left -= 1
            with strategy.block_backward_sync() if left else nullcontext():
                self.manual_backward(loss * self._weight)

        return backward

    def training_step(self, batch: Batch, batch_idx: int) -> None:
        optimizer: Any = self.optimizers()
        done = (self.current_epoch + (batch_idx + 0.5) / self.trainer.num_training_batches) / self._settings.epochs
        for group in optimizer.optimizer.param_groups:
            group["lr"] = learning_rate(self._settings, done)
        backward = self._shared_backward(batch) if self._shared else self.manual_backward
        self._measured[0] += self._learner.gradients(batch, backward)
        optimizer.step()
        if self._shared and batch_idx + 1 == self.trainer.num_training_batches:
            # Held-out clips must meet the statistics that are saved, whichever process scores them.
            for buffer in (*self.network.buffers(), *self.loss.buffers()):
                torch.distributed.broadcast(buffer, 0)

    def validation_step(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> None:
        self._measured[1 + dataloader_idx] += self._learner.held_out(batch)

    def on_train_epoch_end(self) -> None:
        epoch = self.current_epoch + 1
        values = {part: _summary(own, self._shared) for part, own in zip(self._parts, self._measured, strict=True)}
        self._measured = [[] for _ in self._parts]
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
