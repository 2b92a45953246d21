"""A run's settings, as reports and W&B show them."""

from typing import Any

import yaml

from bustle.runs.folder import Run

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def config_of(run: Run) -> dict[str, Any]:
    """Empty for an evaluation, which has no config."""
    path = run.folder / "config.yaml"
    return yaml.load(path.read_bytes(), _LOADER) if path.is_file() else {}


def summary_of(run: Run) -> dict[str, str]:
    """The few settings by which a reader tells runs apart."""
    config = config_of(run)
    code = {name: (config.get(name) or {}).get("_target_", "").rpartition(".")[2] for name in ("model", "loss")}
    plain = {name: config.get(name, "") for name in ("task", "modality", "scale", "seed")}
    found = {"data": run.record["dataset"], **code, **plain, "protocol": run.metrics["protocol"]}
    return {name: str(value) for name, value in found.items() if value != ""}
