"""A network together with all that is needed to use it: classes, preprocessing, and how logits become scores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from bustle.data.datasets import Batch
from bustle.losses import class_scores
from bustle.support.errors import BustleError
from bustle.training.building import SizedBy, build
from bustle.training.hardware import place
from bustle.training.model_spec import ModelSpec
from bustle.training.weights import write_weights


@dataclass(frozen=True)
class Scored:
    labels: Tensor  # (N,)
    logits: Tensor  # (N, classes)
    scores: np.ndarray  # (N, classes), between 0 and 1
    embeddings: np.ndarray | None  # What the last layer was given, where the network has such a layer.


class Classifier:
    def __init__(self, model_spec: ModelSpec, input_shape: Sequence[int]) -> None:
        self.model_spec, self.input_shape = model_spec, list(input_shape)
        self.network = model_spec.network(input_shape)
        self.loss = build(model_spec.loss, classes=len(model_spec.classes))

    @torch.no_grad()
    def score(self, batches: Iterable[Batch], device: str) -> Scored:
        """Always in float32, so that weights give the same answers wherever they are loaded."""
        network, to_input = place(self.network, device).eval(), self.model_spec.to_input()
        seen: list[Tensor] = []
        layers = [layer for layer in network.modules() if isinstance(layer, nn.Linear | nn.Conv3d | nn.Conv2d)]
        hooks = [
            layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].flatten(1).float().cpu()))
            for layer in layers[-1:]
        ]
        outputs = [(network(to_input(clips.to(device))).float().cpu(), labels) for clips, labels in batches]
        logits, labels = (torch.cat(column) for column in zip(*outputs, strict=True))
        for hook in hooks:
            hook.remove()
        if not logits.isfinite().all():
            raise BustleError("The network's output is not finite. Try a lower train.lr.")
        one_each = sum(map(len, seen)) == len(logits) and not self.model_spec.in_bags
        embeddings = torch.cat(seen).numpy() if one_each else None
        return Scored(labels, logits, class_scores(self.loss.cpu(), logits).numpy(), embeddings)

    def save(self, path: Path) -> None:
        write_weights(path, self._modules(), self.model_spec.header(path.parent) | {"input_shape": self.input_shape})

    def _modules(self) -> nn.Module:
        return nn.ModuleDict({"network": self.network, "loss": self.loss})

    @classmethod
    def load(cls, path: Path, model_spec: ModelSpec, input_shape: Sequence[int]) -> "Classifier":
        with SizedBy(path):
            classifier = cls(model_spec, input_shape)
        classifier._modules().load_state_dict(load_file(path))
        return classifier
