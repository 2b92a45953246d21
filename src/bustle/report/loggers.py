"""A run's curves and metrics for any Lightning logger, such as TensorBoard's."""

from collections.abc import Iterator
from typing import Any

from bustle.report.settings import summary_of
from bustle.runs.folder import Run
from bustle.support.progress import say

LOGS = "logs"


def epochs(run: Run) -> Iterator[dict[str, float]]:
    """What was measured in each epoch, fold after fold."""
    moments: dict[tuple[int, int], dict[str, float]] = {}
    for row in run.rows("history"):
        fold, epoch = int(row.pop("fold", 0)), int(row.pop("epoch"))
        part, values = row.pop("part"), moments.setdefault((fold, epoch), {"fold": fold, "epoch": epoch})
        values |= {f"{part}/{name}": float(value) for name, value in row.items() if value}
    return iter(moments.values())


def write_logs(run: Run, spec: dict[str, Any] | None) -> None:
    """`spec` must be the user's own: it names code to run. Its `version` names its folder under `logs/`."""
    if not spec or (run.folder / LOGS / str(spec.get("version"))).exists():
        return
    from hydra.errors import InstantiationException
    from hydra.utils import instantiate

    try:
        logger = instantiate(spec, _partial_=True)(save_dir=str(run.folder / LOGS))
    except (InstantiationException, ImportError) as error:
        return say(f"Wrote no {LOGS}/: {str(error).strip().splitlines()[0]}")
    logger.log_hyperparams(summary_of(run) | run.record.get("axes", {}) | {"simulated": run.metrics["synthetic"]})
    step = 0
    for step, values in enumerate(epochs(run), 1):
        logger.log_metrics(values, step)
    final = {f"final/{name}": value for name, value in run.metrics.items() if isinstance(value, int | float)}
    logger.log_metrics(final, step)
    logger.finalize("success")
