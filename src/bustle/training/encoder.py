"""A frozen, pretrained module whose features are cached. Its weights are fetched once, and copied into each run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from bustle.data.cache.entries import content_key, entry_path, key_of
from bustle.support.code_key import code_key
from bustle.support.files import atomic
from bustle.training.building import SizedBy, build
from bustle.training.freezing import frozen_network
from bustle.training.settings import Spec
from bustle.training.sources import pretrained_file


def _is_whole(weights: Path) -> bool:
    try:
        with safe_open(weights, "pt"):
            return True
    except (FileNotFoundError, SafetensorError):
        return False


@dataclass(frozen=True)
class FrozenEncoder:
    spec: Spec
    weights: Path

    @classmethod
    def of(cls, recipe: Any) -> "FrozenEncoder":
        network = frozen_network(recipe.encoder)
        return cls.fetch(
            recipe.encoder, pretrained_file(recipe.pretrained, recipe.kinetics, network) if network else None
        )

    @classmethod
    def fetch(cls, spec: Spec, pretrained: Path | None = None) -> "FrozenEncoder":
        """`pretrained` holds the weights of a frozen network. Any other encoder gets its own."""
        weights = entry_path("encoders", spec, code_key(spec), *[content_key(pretrained)] if pretrained else [])
        if not _is_whole(weights):
            torch.manual_seed(0)  # For an encoder that is not pretrained.
            module: Any = build(spec)
            if pretrained:
                module.start_from(pretrained)
            state = {name: value.contiguous() for name, value in module.state_dict().items()}
            with atomic(weights) as partial:
                save_file(state, partial)
        return cls(spec, weights)

    def key(self) -> str:
        """Covers the weights too, so that someone else's run cannot put its features in place of ours."""
        return key_of(self.spec, code_key(self.spec), content_key(self.weights))

    def load(self, device: str, *, fold: bool = True) -> nn.Module:
        from bustle.models.backbone import Backbone

        with SizedBy(self.weights):
            module = build(self.spec, pretrained=False)
        module.load_state_dict(load_file(self.weights))
        for part in list(module.eval().modules()):
            if fold and isinstance(part, Backbone):
                part.fold()
        return module.to(device)
