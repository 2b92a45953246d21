"""Measuring batch norm's statistics anew."""

import itertools
from typing import Any

import torch
from pytorch_lightning import Callback

from bustle.data.datamodule import ClipDataModule
from bustle.training.pieces import split

STATISTICS_BATCHES = 100


class RefreshBatchNorm(Callback):
    """Measures the running statistics of the final weights. They lag behind, most of all after a short run."""

    def on_fit_end(self, trainer: Any, module: Any) -> None:
        data, device = trainer.datamodule, trainer.strategy.root_device
        if isinstance(data, ClipDataModule) and data.share.processes > 1:
            return  # Left to the process that started this one, which has whole batches.
        loader = data.training_batches(0) if isinstance(data, ClipDataModule) else trainer.train_dataloader
        batches = itertools.islice(loader, min(STATISTICS_BATCHES, trainer.num_training_batches))
        pieces = (piece for batch in batches for piece in split(batch, module.machine.step_batch))
        torch.manual_seed(0)
        inputs = (module.to_input(clips.to(device)) for clips, _ in pieces)
        torch.optim.swa_utils.update_bn(inputs, module.network.to(device))
        module.network.to(module.device)
