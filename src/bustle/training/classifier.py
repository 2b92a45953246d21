"""A network together with all that is needed to use it: classes, preprocessing, and how logits become scores."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from bustle.data.cache.ingest import Clip
from bustle.data.datasets import Batch
from bustle.data.preprocessing import ClipFormat
from bustle.data.transforms import MEAN_AND_STD
from bustle.losses import class_scores
from bustle.people.rules import Rules
from bustle.support.errors import BustleError
from bustle.support.files import copy_file
from bustle.tasks.anomaly.sampling import Sampling
from bustle.tasks.anomaly.vectors import VectorModelSpec
from bustle.tasks.group.model_spec import BagModelSpec, GroupModelSpec
from bustle.tasks.group.people import People
from bustle.tasks.recipe import Recipe
from bustle.training.building import SizedBy, build
from bustle.training.encoder import FrozenEncoder
from bustle.training.hardware import place
from bustle.training.model_spec import ModelSpec, Pace
from bustle.training.weights import write_weights

ENCODER_FILE, DETECTOR_FILE = "encoder.safetensors", "detector.onnx"


def _model_spec(people: People | None, sampling: Sampling | None, *parts: Any) -> ModelSpec:
    if sampling:
        return VectorModelSpec(*parts, sampling=sampling)
    if people is None:
        return ModelSpec(*parts)
    return (BagModelSpec if people.unit == "clip" else GroupModelSpec)(*parts, people=people)


def model_spec_for(recipe: Recipe, classes: Sequence[str], clips: Sequence[Clip] = ()) -> ModelSpec:
    encoder = FrozenEncoder.fetch(recipe.encoder) if recipe.encoder else None
    people = People.of(recipe, classes) if recipe.group else None
    sampling = Sampling.suiting([clip.sample for clip in clips], recipe.anomaly) if recipe.anomaly else None
    parts = list(classes), recipe.modality, recipe.clip, recipe.model, recipe.loss, encoder
    return _model_spec(people, sampling, *parts, Pace.of(clips) if clips else Pace())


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
        one_each = sum(map(len, seen)) == len(logits) and not isinstance(self.model_spec, BagModelSpec)
        embeddings = torch.cat(seen).numpy() if one_each else None
        return Scored(labels, logits, class_scores(self.loss.cpu(), logits).numpy(), embeddings)

    def save(self, path: Path) -> None:
        about = {**asdict(self.model_spec), "input_shape": self.input_shape}
        if encoder := self.model_spec.encoder:
            about["encoder"] = encoder.spec
            copy_file(encoder.weights, path.with_name(ENCODER_FILE))
        elif not isinstance(self.model_spec, VectorModelSpec):
            about["mean_and_std"] = MEAN_AND_STD[self.model_spec.modality]
        if isinstance(self.model_spec, GroupModelSpec):
            about["people"]["detector"].pop("path", None)
            if model := self.model_spec.people.model_file():
                copy_file(model, path.with_name(DETECTOR_FILE))
        write_weights(path, self._modules(), about)

    def _modules(self) -> nn.Module:
        return nn.ModuleDict({"network": self.network, "loss": self.loss})

    @classmethod
    def load(cls, path: Path, about: dict[str, Any]) -> "Classifier":
        """`about` is the file's checked header."""
        encoder = FrozenEncoder(about["encoder"], path.with_name(ENCODER_FILE)) if about["encoder"] else None
        form = ClipFormat(**about["clip"])
        people = about.get("people")
        if people:
            detector = {name: value for name, value in people["detector"].items() if name != "path"}
            detector |= {"path": str(file)} if (file := path.with_name(DETECTOR_FILE)).exists() else {}
            detector |= {"from_weights": True} if detector["_target_"].endswith(".HuggingFaceDetector") else {}
            people = People(detector, Rules(**people["rules"]), people["normal"], people["unit"])
        sampling = Sampling(**about["sampling"]) if "sampling" in about else None
        parts = about["classes"], about["modality"], form, about["model"], about["loss"], encoder
        model_spec = _model_spec(people, sampling, *parts, Pace(**about["pace"]))
        with SizedBy(path):
            classifier = cls(model_spec, about["input_shape"])
        classifier._modules().load_state_dict(load_file(path))
        return classifier
