"""The file that holds a model: safetensors, with all else that is needed to use it as JSON in the header."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import nn

from bustle.errors import BustleError
from bustle.files import atomic

WEIGHTS_FORMAT = 1


def write_weights(path: Path, module: nn.Module, about: dict[str, Any]) -> None:
    state = {name: value.cpu().contiguous().clone() for name, value in module.state_dict().items()}
    with atomic(path) as partial:
        save_file(state, partial, {"bustle": json.dumps({"format": WEIGHTS_FORMAT, **about})})


def read_header(path: Path, trusted_targets: Collection[str]) -> dict[str, Any]:
    """The file may be a stranger's, so it can name only code that this installation's configs name."""
    try:
        with safe_open(path, "pt") as stored:
            about = json.loads((stored.metadata() or {})["bustle"])
    except (SafetensorError, KeyError, ValueError) as error:
        raise BustleError(f"{path} is damaged, or is not a Bustle weights file.") from error
    if about["format"] != WEIGHTS_FORMAT:
        raise BustleError(f"{path} has format {about['format']}, which needs a newer Bustle.")
    specs = [*(about.get(name) for name in ("model", "loss", "encoder")), about.get("people", {}).get("detector")]
    for key, value in _leaves(specs):
        if (key == "_target_" and value not in trusted_targets) or "${" in str(value):
            raise BustleError(
                f"{path} needs '{value}', which no config here names. If you trust it, pass --config-dir."
            )
    return about


def _leaves(node: Any, key: object = None) -> Iterator[tuple[object, Any]]:
    if isinstance(node, dict | list) and key != "_target_":
        for name, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _leaves(value, name)
    else:
        yield key, node
