"""The file that holds a model: safetensors, with all else that is needed to use it as JSON in the header."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import nn

from bustle.support.errors import BustleError
from bustle.support.files import atomic
from bustle.support.formats import FORMATS, reading, require_format
from bustle.training.building import parameters_of
from bustle.training.settings import Spec

_OWN, _DETECTORS = "bustle.", "bustle.people."


def write_weights(path: Path, module: nn.Module, about: dict[str, Any]) -> None:
    state = {name: value.cpu().contiguous().clone() for name, value in module.state_dict().items()}
    with atomic(path) as partial:
        save_file(state, partial, {"bustle": json.dumps({"format": FORMATS["weights"], **about})})


def read_header(path: Path, trusted_targets: Collection[str]) -> dict[str, Any]:
    """The file may be a stranger's. It can name only code that configs here name, and cannot make ours fetch."""
    try:
        with safe_open(path, "pt") as stored:
            about = json.loads((stored.metadata() or {})["bustle"])
    except (SafetensorError, KeyError, ValueError, RecursionError) as error:
        raise BustleError(f"{path} is damaged, or is not a Bustle weights file.") from error
    with reading(path):
        require_format(path, "weights", about.get("format"))
        encoder, detector = about.get("encoder"), (about.get("people") or {}).get("detector")
        for node in _nodes([about["model"], about.get("loss"), encoder, detector]):
            if isinstance(node, str) and "${" in node:
                raise _untrusted(path, node)
            if isinstance(node, dict) and "_target_" in node:
                if node["_target_"] not in trusted_targets:
                    raise _untrusted(path, node["_target_"])
                if node["_target_"].startswith(_OWN):
                    _check_own(path, node, is_detector=node is detector)
                    # An encoder is always loaded so, and its spec is part of its features' key.
                    node |= {"pretrained": False} if node is not encoder and "pretrained" in parameters_of(node) else {}
    return about


def _untrusted(path: Path, name: object) -> BustleError:
    return BustleError(f"{path} needs {name!r}, which no config here names. If you trust it, pass --config-dir.")


def _check_own(path: Path, spec: Spec, *, is_detector: bool) -> None:
    """Detectors take paths and addresses. Loading replaces those, but only by name and in the detector's place."""
    if "_args_" in spec or spec["_target_"].startswith(_DETECTORS) != is_detector:
        raise BustleError(f"{path} uses {spec['_target_']} in a way that no training does.")


def _nodes(node: Any) -> Iterator[Any]:
    yield node
    for inner in list(node.values()) if isinstance(node, dict) else node if isinstance(node, list) else []:
        yield from _nodes(inner)
