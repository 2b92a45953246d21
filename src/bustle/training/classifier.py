"""A network together with all that is needed to use it: classes, preprocessing, and how logits become scores."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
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
    def _each_scored(self, batches: Iterable[Batch], device: str) -> Iterator[Scored]:
        """Always in float32, so that weights give the same answers wherever they are loaded."""
        network, to_input, loss = place(self.network, device).eval(), self.model_spec.to_input(), self.loss.cpu()
        seen: list[Tensor] = []
        layers = [layer for layer in network.modules() if isinstance(layer, nn.Linear | nn.Conv3d | nn.Conv2d)]
        with ExitStack() as hooks:
            for layer in layers[-1:]:
                hook = layer.register_forward_pre_hook(
                    lambda _, inputs: seen.append(inputs[0].flatten(1).float().cpu())
                )
                hooks.enter_context(hook)
            for clips, labels in batches:
                seen.clear()
                if not (logits := network(to_input(clips.to(device))).float().cpu()).isfinite().all():
                    raise BustleError("The network's output is not finite. Try a lower train.lr.")
                one_each = sum(map(len, seen)) == len(logits) and not self.model_spec.in_bags
                embeddings = torch.cat(seen).numpy() if one_each else None
                yield Scored(labels, logits, class_scores(loss, logits).numpy(), embeddings)

    def score(self, batches: Iterable[Batch], device: str) -> Scored:
        each = list(self._each_scored(batches, device))
        features = [one.embeddings for one in each if one.embeddings is not None]
        return Scored(
            torch.cat([one.labels for one in each]),
            torch.cat([one.logits for one in each]),
            np.concatenate([one.scores for one in each]),
            np.concatenate(features) if len(features) == len(each) else None,
        )

    def score_views(self, batches: Iterable[Batch], labels: Tensor, device: str) -> Scored:
        """Each clip's mean over its views. In place of labels, a batch has each view's clip and how often it counts."""
        logits, scores, totals = np.zeros((3, len(labels), len(self.model_spec.classes)))
        for one in self._each_scored(batches, device):
            clips, counts = one.labels[:, 0].numpy(), one.labels[:, 1:].numpy()
            for sums, values in ((logits, one.logits.numpy()), (scores, one.scores), (totals, 1)):
                np.add.at(sums, clips, counts * values)
        return Scored(labels, torch.from_numpy(logits / totals).float(), scores / totals, None)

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
