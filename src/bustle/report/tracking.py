"""One W&B run for each run folder. Offline unless asked, and never with frames."""

import importlib.util
import itertools
import os
import shutil
from typing import Any

import yaml

from bustle.runs.folder import Run


def _log(wandb: Any, tracker: Any, run: Run, caption: str) -> None:
    def moment(row: dict[str, str]) -> tuple[int, int]:
        return int(row["fold"]), int(row["epoch"])

    for (fold, epoch), rows in itertools.groupby(run.rows("history"), moment):
        values = {f"{row['part']}/{name}": float(row[name]) for row in rows for name in ("loss", "bce", "accuracy")}
        tracker.log({"fold": fold, "epoch": epoch, **values})
    charts = {
        "confusion_matrix": wandb.plot.confusion_matrix(
            y_true=run.predictions.labels.tolist(),
            preds=run.predictions.predicted.tolist(),
            class_names=run.classes,
            title=f"Confusion matrix{caption}",
        )
    }
    if points := [[float(row["x"]), float(row["y"]), row["label"]] for row in run.rows("embedding")]:
        charts["tsne"] = wandb.plot.scatter(wandb.Table(["x", "y", "label"], points), "x", "y", title=f"t-SNE{caption}")
    tracker.log(charts)
    tracker.summary.update(run.metrics)


def log_to_wandb(run: Run) -> None:
    config = yaml.safe_load((run.folder / "config.yaml").read_bytes())
    settings = config.pop("wandb")
    if settings["mode"] == "disabled" or importlib.util.find_spec("wandb") is None:
        return
    home = run.folder / "wandb"
    shutil.rmtree(home, ignore_errors=True)  # Left by an interrupted attempt.
    # Before the import: error reports start with it, and tables are staged outside the run otherwise.
    os.environ.update(WANDB_MODE=settings["mode"], WANDB_ERROR_REPORTING="false", WANDB_DATA_DIR=str(home / "data"))
    import wandb

    simulated = run.metrics["synthetic"]
    with wandb.init(
        **settings,
        dir=run.folder,
        name=run.record["name"],
        group=run.record["group"] or None,
        tags=["simulated"] if simulated else [],
        notes=" ".join(run.record["notes"]),
        config=config | {"axes": run.record["axes"], "dataset": run.record["dataset"]},
        reinit="create_new",
        settings=wandb.Settings(
            silent=True,
            console="off",
            disable_git=True,
            save_code=False,
            x_disable_stats=True,  # The training is over, so they would describe an idle machine.
            x_disable_meta=True,
            x_save_requirements=False,
        ),
    ) as tracker:
        _log(wandb, tracker, run, " (simulated footage)" if simulated else "")
