"""DDP in which the processes share out each batch, so that the result does not depend on their number."""

from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.strategies import DDPStrategy
from torch import Tensor

from bustle.data.samplers import Share


class SharedBatches(DDPStrategy):
    """Weights this process's gradient by its share of a batch. DDP takes the plain mean, but shares may differ."""

    def __init__(self, share: Share, batch: int) -> None:
        # A user's network may leave parameters unused. `BroadcastBuffers` sends the buffers, and not in every step.
        super().__init__(find_unused_parameters=True, broadcast_buffers=False)
        self.weight = len(share.of(batch)) * share.processes / batch

    def backward(self, closure_loss: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return super().backward(closure_loss * self.weight, *args, **kwargs)


class BroadcastBuffers(Callback):
    """Gives every process the batch norm statistics that are saved, before any of them scores held-out clips."""

    def on_validation_start(self, trainer: Trainer, module: LightningModule) -> None:
        for buffer in module.buffers():
            torch.distributed.broadcast(buffer, 0)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.on_validation_start(trainer, module)
