"""The `augment` pipeline: pytorchvideo's transforms, or a user's own, run on each training batch on its device.

A transform sees floats: RGB between 0 and 1, or flow as (u, v) in pixels. One that takes one argument is given each
clip (C, T, H, W). One that takes two is given the batch (N, C, T, H, W) and its labels, and returns both.
The random crop and the flip come before all of them, and are done while a clip is decoded.
"""

import inspect
import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from hydra.utils import get_object, instantiate
from pytorch_lightning.utilities.seed import isolate_rng
from torch import Tensor

from bustle.data.cache.flow_codec import CODES_PER_PIXEL
from bustle.data.datasets import Batch
from bustle.data.transforms import companded
from bustle.support.errors import BustleError, require_choice
from bustle.support.pytorchvideo import pytorchvideo


def _decoded(clips: Tensor, modality: str) -> Tensor:
    if modality == "rgb":
        return clips / 255
    length = clips.abs() / CODES_PER_PIXEL
    return clips.sign() * length.clamp(max=1) * (length - 1).relu().exp()


def _encoded(clips: Tensor, modality: str) -> Tensor:
    """Back on the cache's scale, but not rounded."""
    if modality == "rgb":
        return clips * 255
    return companded(clips)


def _takes_labels(transform: Callable[..., Any]) -> bool:
    parameters = inspect.signature(getattr(transform, "forward", transform)).parameters.values()
    return sum(one.default is one.empty and one.kind <= one.POSITIONAL_OR_KEYWORD for one in parameters) == 2


def _make(name: str, spec: Mapping[str, Any], modality: str, classes: int) -> Callable[..., Any] | None:
    """The transform, with the facts that it asks for by name. None if it leaves this modality alone."""
    spec = dict(spec)
    on_flow = spec.pop("on_flow", None)
    require_choice(f"augment.{name}.on_flow", on_flow or "skip", ("skip", "apply"))
    try:
        taken = inspect.signature(get_object(spec["_target_"])).parameters
        facts = {"modality": modality, "classes": classes, "num_classes": classes}
        transform = instantiate(spec, _convert_="all", **{key: facts[key] for key in facts.keys() & taken.keys()})
    except Exception as error:  # Whatever its own code raises.
        raise BustleError(f"Cannot make augment.{name}: {error.__cause__ or error}") from error
    if modality == "flow" and on_flow is None and "modality" not in taken:
        raise BustleError(
            f"augment.{name} does not say what it does to flow. If it changes colours only, add `on_flow: skip` to its "
            "config. If it is right for vectors as it stands, add `on_flow: apply`. Else let it take `modality`."
        )
    return None if (modality, on_flow) == ("flow", "skip") else transform


class Pipeline:
    """The transforms that `specs` name, in order."""

    def __init__(self, specs: Mapping[str, Mapping[str, Any]], modality: str, classes: int) -> None:
        pytorchvideo("transforms")  # So that a `_target_` in it can be imported.
        made = [_make(name, spec, modality, classes) for name, spec in specs.items()]
        self._transforms, self._modality = [(one, _takes_labels(one)) for one in made if one is not None], modality

    def __call__(self, batch: Batch, seed: Sequence[int]) -> Batch:
        """Takes and gives clips (N, T, H, W, C) on the cache's scale. All that is random follows from `seed`."""
        clips, labels = batch
        if not self._transforms:
            return batch
        clips = _decoded(clips, self._modality).permute(0, 4, 1, 2, 3)
        with isolate_rng(include_cuda=clips.is_cuda):
            number = int(np.random.default_rng(seed).integers(2**32))
            for seed_library in (torch.manual_seed, np.random.seed, random.seed):
                seed_library(number)
            for transform, takes_labels in self._transforms:
                if takes_labels:
                    clips, labels = transform(clips, labels)
                else:
                    clips = torch.stack([transform(clip) for clip in clips])
        return _encoded(clips, self._modality).permute(0, 2, 3, 4, 1).contiguous(), labels
