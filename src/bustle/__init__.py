"""Bustle recognises what people and crowds do in video."""

import importlib
from types import ModuleType

__version__ = "0.1.0"


def __getattr__(name: str) -> ModuleType:
    # On demand, so that each part runs without the libraries of the others.
    if name in {"flow", "losses", "models", "video"}:
        return importlib.import_module(f"bustle.{name}")
    raise AttributeError(f"module 'bustle' has no attribute {name!r}")
