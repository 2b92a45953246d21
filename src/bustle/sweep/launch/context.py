"""What a Hydra launcher is given in place of a config loader and callbacks, when the cells are composed already."""

import pickle
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

_NUMBER = "hydra.job.num="


def make_importable(config_dir: Path | None) -> None:
    if config_dir and str(config_dir) not in sys.path:
        sys.path.insert(0, str(config_dir))


class _PlannedConfigs:
    """Gives each job the config that it was planned with. The files may have changed while it was queued."""

    def __init__(self, configs: Sequence[DictConfig]) -> None:
        self._configs = [pickle.dumps(config) for config in configs]  # A job unpickles only its own.

    def load_sweep_config(self, master_config: DictConfig, sweep_overrides: list[str]) -> DictConfig:
        return pickle.loads(self._configs[int(sweep_overrides[-1].removeprefix(_NUMBER))])


def _unpickled(config_dir: Path | None, callbacks: bytes) -> Any:
    make_importable(config_dir)
    return pickle.loads(callbacks)


class _TravellingCallbacks:
    """Unpickles as the callbacks themselves, once the worker can import the user's code."""

    def __init__(self, callbacks: Any, config_dir: Path | None) -> None:
        self._config_dir, self._callbacks = config_dir, callbacks
        self.on_job_start, self.on_job_end = callbacks.on_job_start, callbacks.on_job_end

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._config_dir, pickle.dumps(self._callbacks))


def planned_context(configs: Sequence[DictConfig], callbacks: Any, config_dir: Path | None) -> HydraContext:
    return HydraContext(cast(Any, _PlannedConfigs(configs)), cast(Any, _TravellingCallbacks(callbacks, config_dir)))


def job_overrides(configs: Sequence[DictConfig], number: int) -> list[str]:
    """What to pass to a launcher for the job with this config."""
    return [*cast(list[str], OmegaConf.to_container(configs[number].hydra.overrides.task)), f"{_NUMBER}{number}"]
