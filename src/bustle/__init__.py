"""Bustle recognises what people and crowds do in video."""

import importlib
import os
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bustle.inference.model import Model

__version__ = "0.1.0"


def load(run: str | os.PathLike[str], *overrides: str, config_dir: str | os.PathLike[str] | None = None) -> "Model":
    """A finished run, to `predict` with. `config_dir` holds your own model's code, if it has any."""
    from bustle.inference.model import Model

    return Model(run, *overrides, config_dir=config_dir)


def __getattr__(name: str) -> ModuleType:
    # On demand, so that each part runs without the libraries of the others.
    if name in {"flow", "losses", "models", "video"}:
        return importlib.import_module(f"bustle.{name}")
    raise AttributeError(f"module 'bustle' has no attribute {name!r}")
