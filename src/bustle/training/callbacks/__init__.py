"""What is special to Bustle's training, as Lightning callbacks."""

from bustle.training.callbacks.batch_norm import RefreshBatchNorm
from bustle.training.callbacks.best_epoch import KeepBestEpoch
from bustle.training.callbacks.checks import CheckMonitors, RequireFiniteLoss
from bustle.training.callbacks.fused import FusedKernels
from bustle.training.callbacks.history import History
from bustle.training.callbacks.seeding import SeedEachEpoch

__all__ = [
    "CheckMonitors",
    "FusedKernels",
    "History",
    "KeepBestEpoch",
    "RefreshBatchNorm",
    "RequireFiniteLoss",
    "SeedEachEpoch",
]
