"""Starting from weights learned elsewhere, such as pytorchvideo's X3D-M on Kinetics-400."""

import pickle
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from bustle.models.hub import CONFIG, WEIGHTS
from bustle.support.errors import BustleError
from bustle.support.progress import say


def _read(path: Path) -> dict[str, Tensor]:
    try:
        stored: Any = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, SafetensorError, EOFError) as error:
        raise BustleError(f"{path} is not a file of plain weights. Pickled code is never run.") from error
    stored = next((stored[key] for key in ("model_state", "state_dict") if key in stored), stored)
    return {name.removeprefix("network."): tensor for name, tensor in stored.items()}


def _is_published(path: Path) -> bool:
    """Whether transformers saved it."""
    return path.name in WEIGHTS and path.with_name(CONFIG).is_file()


def load_pretrained(network: nn.Module, path: Path, classifier: str | None = None) -> None:
    """Load all but the classifier, which starts afresh. A first layer for other channels is adapted.

    `classifier` is how that layer's names start, if the network has lost it.
    """
    published = getattr(network, "published_state", None) if _is_published(path) else None
    stored, own = published(path.parent) if published else _read(path), network.state_dict()
    weights = [name for name, tensor in own.items() if tensor.ndim > 1]
    first, classifier = weights[0], classifier or weights[-1].removesuffix("weight")
    if first in stored and (channels := own[first].shape[1]) != stored[first].shape[1]:
        # The colour filters' mean, scaled so that equal input on every channel gives the same response.
        stored[first] = (stored[first].sum(1, keepdim=True) / channels).repeat_interleave(channels, 1)
    for name, tensor in own.items():
        if name.startswith(classifier) or (name not in stored and name.endswith("num_batches_tracked")):
            continue
        if name not in stored or stored[name].shape != tensor.shape:
            raise BustleError(
                f"{path} does not fit this model, starting at '{name}'. "
                "The makers' weights need their own model at its full size (scale=paper)."
            )
        tensor.copy_(stored[name])
    if spare := [name for name in stored if name not in own and not name.startswith((classifier, "loss."))]:
        say(f"{path} has {len(spare)} tensors for which this model has no place, such as '{spare[0]}'.")
