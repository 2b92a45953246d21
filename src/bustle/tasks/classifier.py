"""A network together with all that is needed to use it: classes, preprocessing, and how logits become scores."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from bustle.data.clip_format import ClipFormat
from bustle.data.ingest import Clip
from bustle.data.loading import Batch
from bustle.data.transforms import MEAN_AND_STD
from bustle.errors import BustleError
from bustle.files import copy_file
from bustle.losses import class_scores
from bustle.people.rules import Rules
from bustle.tasks.anomaly.sampling import Sampling
from bustle.tasks.anomaly.vectors import VectorBlueprint
from bustle.tasks.building import SizedBy, build
from bustle.tasks.clip import Blueprint, Pace
from bustle.tasks.encoder import FrozenEncoder
from bustle.tasks.group.blueprint import BagBlueprint, GroupBlueprint
from bustle.tasks.group.people import People
from bustle.tasks.machine import place
from bustle.tasks.recipe import Recipe
from bustle.tasks.weights import write_weights

ENCODER_FILE, DETECTOR_FILE = "encoder.safetensors", "detector.onnx"


def _blueprint(people: People | None, sampling: Sampling | None, *parts: Any) -> Blueprint:
    if sampling:
        return VectorBlueprint(*parts, sampling=sampling)
    if people is None:
        return Blueprint(*parts)
    return (BagBlueprint if people.unit == "clip" else GroupBlueprint)(*parts, people=people)


def blueprint_for(recipe: Recipe, classes: Sequence[str], clips: Sequence[Clip] = ()) -> Blueprint:
    encoder = FrozenEncoder.fetch(recipe.encoder) if recipe.encoder else None
    people = People.of(recipe, classes) if recipe.group else None
    sampling = Sampling.suiting([clip.sample for clip in clips], recipe.anomaly) if recipe.anomaly else None
    parts = list(classes), recipe.modality, recipe.clip, recipe.model, recipe.loss, encoder
    return _blueprint(people, sampling, *parts, Pace.of(clips) if clips else Pace())


@dataclass(frozen=True)
class Scored:
    labels: Tensor  # (N,)
    logits: Tensor  # (N, classes)
    scores: np.ndarray  # (N, classes), between 0 and 1
    embeddings: np.ndarray | None  # What the last layer was given, where the network has such a layer.


class Classifier:
    def __init__(self, blueprint: Blueprint, input_shape: Sequence[int]) -> None:
        self.blueprint, self.input_shape = blueprint, list(input_shape)
        self.network = blueprint.network(input_shape)
        self.loss = build(blueprint.loss, classes=len(blueprint.classes))

    @torch.no_grad()
    def score(self, batches: Iterable[Batch], device: str) -> Scored:
        """Always in float32, so that weights give the same answers wherever they are loaded."""
        network, to_input = place(self.network, device).eval(), self.blueprint.to_input()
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
        one_each = sum(map(len, seen)) == len(logits) and not isinstance(self.blueprint, BagBlueprint)
        embeddings = torch.cat(seen).numpy() if one_each else None
        return Scored(labels, logits, class_scores(self.loss.cpu(), logits).numpy(), embeddings)

    def save(self, path: Path) -> None:
        about = {**asdict(self.blueprint), "input_shape": self.input_shape}
        if encoder := self.blueprint.encoder:
            about["encoder"] = encoder.spec
            copy_file(encoder.weights, path.with_name(ENCODER_FILE))
        elif not isinstance(self.blueprint, VectorBlueprint):
            about["mean_and_std"] = MEAN_AND_STD[self.blueprint.modality]
        if isinstance(self.blueprint, GroupBlueprint):
            about["people"]["detector"].pop("path", None)
            if model := self.blueprint.people.model_file():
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
        blueprint = _blueprint(people, sampling, *parts, Pace(**about["pace"]))
        with SizedBy(path):
            classifier = cls(blueprint, about["input_shape"])
        classifier._modules().load_state_dict(load_file(path))
        return classifier
