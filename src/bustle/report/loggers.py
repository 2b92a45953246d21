"""A run's Lightning loggers: live while it trains, and from its folder if one is chosen later."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bustle.report.curves import epochs
from bustle.report.settings import summary_of
from bustle.runs.folder import Run
from bustle.support.progress import say
from bustle.training.settings import TrainingSettings

if TYPE_CHECKING:
    from pytorch_lightning.loggers import Logger

    from bustle.training.curves import Loggers

LOGS = "logs"
_FOR_CALLBACKS = "lightning"
_live: dict[Path, "Logger"] = {}  # By run folder.


def _make(spec: dict[str, Any], folder: Path) -> "Logger | None":
    """`spec` must be the user's own: it names code to run. Its `version` names its folder under `logs/`."""
    from hydra.errors import InstantiationException
    from hydra.utils import instantiate

    try:
        return instantiate(spec, _partial_=True)(save_dir=str(folder / LOGS))
    except (InstantiationException, ImportError, ValueError) as error:
        say(f"Writing no {LOGS}/: {str(error).strip().splitlines()[0]}")
        return None


def _abandon(folder: Path) -> None:
    if unfinished := _live.pop(folder, None):
        unfinished.finalize("failed")


@contextmanager
def live_loggers(folder: Path, settings: TrainingSettings) -> Iterator["Loggers"]:
    """The loggers of a run whose record and config are written, to hand to `fit`.

    Publish the run before leaving: that adds its results to these same loggers, and so to the same W&B run.
    """
    from bustle.report.wandb.logger import live_wandb
    from bustle.training.curves import Loggers

    for earlier in (folder / LOGS).glob("*/"):  # Of an interrupted attempt. Resuming gives the curves again.
        if earlier.name != _FOR_CALLBACKS:
            shutil.rmtree(earlier, ignore_errors=True)
    with ExitStack() as stack:
        loggers = []
        if chosen := settings.logger and _make(settings.logger, folder):
            _live[folder] = chosen
            stack.callback(_abandon, folder)
            loggers.append(chosen)
        if wandb := stack.enter_context(live_wandb(Run(folder), settings.wandb)):
            loggers.append(wandb)
        yield Loggers(loggers, folder / LOGS / _FOR_CALLBACKS)


def write_logs(run: Run, spec: dict[str, Any] | None) -> None:
    """End the run's live logger with its results. Without one, write the whole log, unless it is there."""
    if not spec:
        return
    own = run.folder / LOGS / str(spec.get("version"))
    if (logger := _live.pop(run.folder, None)) is None:
        if own.exists() or (logger := _make(spec, run.folder)) is None:
            return
        for values in epochs(run):
            logger.log_metrics(values, int(values["epoch"]))
    (own / "hparams.yaml").unlink(missing_ok=True)  # TensorBoard's logger writes it once, with the first curve.
    logger.log_hyperparams(summary_of(run) | run.record.get("axes", {}) | {"simulated": run.metrics["synthetic"]})
    logger.log_metrics({f"final/{name}": v for name, v in run.metrics.items() if isinstance(v, int | float)}, 0)
    logger.finalize("success")
    logger.save()
