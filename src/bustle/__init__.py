"""Bustle recognises what people and crowds do in video."""

import importlib
import os
import warnings
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytorch_lightning import LightningDataModule, LightningModule

    from bustle.inference.model import Model

__version__ = "0.2.0"

# These report home by default, and may read this as early as their import. timm imports W&B.
os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# Users of a mirror set this to years, and the hub's client then fails on any wait of over 24 days.
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT") or 0) > 2_000_000:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "2000000"
# PyAV gets the options that guard against one format or protocol before it is known which a source has.
warnings.filterwarnings("ignore", ".* did not use these options", module=r"bustle\.video\.")
# Numba keeps kernels beside their source, or else in the home folder. In a container it may be able to write neither.
if os.environ.get("BUSTLE_CACHE") and not os.access(__path__[0], os.W_OK):
    os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(os.environ["BUSTLE_CACHE"], "numba").expanduser()))


def load(run: str | os.PathLike[str], *overrides: str, config_dir: str | os.PathLike[str] | None = None) -> "Model":
    """A finished run, to `predict` with. `config_dir` holds your own model's code, if it has any."""
    from bustle.inference.model import Model

    return Model(run, *overrides, config_dir=config_dir)


def build(
    *overrides: str, data: str | os.PathLike[str] | None = None, config_dir: str | os.PathLike[str] | None = None
) -> tuple["LightningModule", "LightningDataModule"]:
    """The module and the data that `bustle train` would fit, for your own `Trainer`. With no `data`, simulated."""
    from bustle.sweep.build import build

    paths = [Path(data).expanduser().absolute()] if data else []
    return build(overrides, paths, Path(config_dir).expanduser().absolute() if config_dir else None)


def __getattr__(name: str) -> ModuleType:
    # On demand, so that each part runs without the libraries of the others.
    if name in {"flow", "losses", "models", "video"}:
        return importlib.import_module(f"bustle.{name}")
    raise AttributeError(f"module 'bustle' has no attribute {name!r}")
