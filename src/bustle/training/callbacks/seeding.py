"""Seeding each epoch."""

import random

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer


class SeedEachEpoch(Callback):
    """Makes dropout depend on the seed and the epoch, and not on whether the run was interrupted before it."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        seed = (self._seed * 1_000_003 + trainer.global_rank * 100_003 + trainer.current_epoch + 1) % 2**63
        torch.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed % 2**32)
