"""W&B as a Lightning logger."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict

from pytorch_lightning.loggers import WandbLogger

from bustle.report.wandb.client import Destination
from bustle.report.wandb.tracking import LiveRun
from bustle.runs.folder import Run
from bustle.training.settings import Tracking


class _Logger(WandbLogger):
    """Lightning's own, on a run that Bustle opened, and that trouble with W&B cannot fail."""

    def __init__(self, live: LiveRun) -> None:
        super().__init__(experiment=live.tracker)
        self._live = live

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self._live.log({**metrics, "trainer/global_step": step or 0})


@contextmanager
def live_wandb(run: Run, settings: Tracking) -> Iterator[WandbLogger | None]:
    """The job's one W&B run. None if W&B is off, or cannot be had."""
    live = LiveRun(run, Destination(**asdict(settings)))
    try:
        yield _Logger(live) if live.tracker else None
    finally:
        live.abandon()
