"""Making the `Trainer` that a run's settings describe, and running it."""

import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint, ModelSummary, ProgressBar
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.profilers import PassThroughProfiler
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from bustle.support.errors import BustleError
from bustle.training.building import check_options
from bustle.training.groups import Spec
from bustle.training.settings import TrainingSettings


class _LeaveSigterm(Callback):
    """Keeps Lightning from stopping at SIGTERM. Slurm sends that ahead of the signal on which a job is requeued."""

    def __init__(self) -> None:
        self._handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if self._handler is not None and signal.getsignal(signal.SIGTERM) is not self._handler:
            signal.signal(signal.SIGTERM, self._handler)


def _make(key: str, spec: Spec, **more: Any) -> Any:
    check_options(key, spec)
    try:
        make = instantiate(spec, _partial_=True, _convert_="all")
        if "plugins" in make.keywords:  # The user's, beside ours.
            plugins = make.keywords["plugins"]
            more["plugins"] += plugins if isinstance(plugins, list) else [plugins]
        return make(**more)
    except (InstantiationException, MisconfigurationException, TypeError, ValueError) as error:
        raise BustleError(f"{key}: {error.__cause__ or error}") from error


def make_trainer(
    settings: TrainingSettings, *, callbacks: Sequence[Callback] = (), plugins: Sequence[Any] = (), **arguments: Any
) -> Trainer:
    """With the `trainer` and `callbacks` groups. These `callbacks` follow the user's."""
    chosen = [_make(f"callbacks.{name}", spec) for name, spec in settings.callbacks.items()]
    defaults = {
        "_target_": "pytorch_lightning.Trainer",
        "enable_progress_bar": any(isinstance(callback, ProgressBar) for callback in chosen),
        "enable_model_summary": any(isinstance(callback, ModelSummary) for callback in chosen),
        "enable_checkpointing": any(isinstance(callback, Checkpoint) for callback in [*chosen, *callbacks]),
        "num_sanity_val_steps": 0,
    }
    trainer = _make(
        "trainer",
        defaults | settings.trainer,
        max_epochs=settings.train.epochs,
        callbacks=[_LeaveSigterm(), *chosen, *callbacks],
        plugins=[LightningEnvironment(), *plugins],  # These processes only, even inside a cluster's job.
        **arguments,
    )
    if not isinstance(trainer.profiler, PassThroughProfiler):  # Its report would go to a log that nobody sees.
        trainer.profiler.dirpath = trainer.profiler.dirpath or trainer.default_root_dir
        trainer.profiler.filename = trainer.profiler.filename or "profile"
        Path(trainer.profiler.dirpath).mkdir(parents=True, exist_ok=True)
    return trainer


def run_trainer(trainer: Trainer, module: LightningModule, data: Any, checkpoint: Path | None = None) -> None:
    """`trainer.fit`, but Ctrl-C stays an interruption, and a setting that Lightning refuses is the user's error."""
    try:
        trainer.fit(module, data, ckpt_path=checkpoint)
    except SystemExit as stop:
        if isinstance(stop.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise
    except MisconfigurationException as error:
        raise BustleError(str(error)) from error
