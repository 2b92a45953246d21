"""A run's settings, as reports and W&B show them."""

import copy
from functools import lru_cache
from typing import Any

import yaml

from bustle.runs.folder import Run

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_DEEPEST = 50


@lru_cache(maxsize=1024)
def _parsed(content: bytes) -> dict[str, Any]:
    """Aliases can make a few lines stand for gigabytes, and the fast loader crashes on deep nesting."""
    depth = 0
    for event in yaml.parse(content, _LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if isinstance(event, yaml.AliasEvent) or depth > _DEEPEST:
            raise yaml.YAMLError("config.yaml has aliases or deep nesting, which Bustle never writes")
    return yaml.load(content, _LOADER)


def config_of(run: Run) -> dict[str, Any]:
    """Empty for an evaluation, which has no config."""
    path = run.folder / "config.yaml"
    return copy.deepcopy(_parsed(path.read_bytes())) if path.is_file() else {}


def summary_of(run: Run) -> dict[str, str]:
    """The few settings by which a reader tells runs apart."""
    config = config_of(run)
    code = {name: (config.get(name) or {}).get("_target_", "").rpartition(".")[2] for name in ("model", "loss")}
    plain = {name: config.get(name, "") for name in ("task", "modality", "scale", "seed")}
    found = {"data": run.record["dataset"], **code, **plain, "protocol": run.metrics["protocol"]}
    found |= {"views": run.views} if run.views.several else {}
    return {name: str(value) for name, value in found.items() if value != ""}
