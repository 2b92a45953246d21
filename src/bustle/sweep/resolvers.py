"""What Bustle's configs can compute, as `${bustle.NAME:...}`."""

from typing import Any

from omegaconf import OmegaConf

from bustle.models.hub import published
from bustle.support.errors import BustleError


def _published(name: Any, key: str) -> Any:
    if not name:
        raise BustleError("model=transformers needs model.name: a name on Hugging Face's hub, or a folder.")
    return published(str(name))[key]


def register() -> None:
    OmegaConf.register_new_resolver("bustle.if", lambda given, then, other: then if given else other, replace=True)
    OmegaConf.register_new_resolver("bustle.published", _published, replace=True)
