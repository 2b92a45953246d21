"""Scoring windows with all of a run's networks: its folds, or its two streams."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from bustle.data.manifest import sounds_normal
from bustle.losses import class_scores
from bustle.tasks.classifier import Classifier
from bustle.tasks.machine import place
from bustle.tasks.watch import Watcher


class Ensemble(Watcher):
    def __init__(self, classifiers: Sequence[Classifier], device: str) -> None:
        self.classifiers, self._device = classifiers, device
        blueprint = classifiers[0].blueprint
        self.classes = blueprint.classes
        self.modalities = list(dict.fromkeys(one.blueprint.modality for one in classifiers))
        self.encoder = blueprint.encoder.load(device) if blueprint.encoder else None
        self.heads = [place(one.blueprint.head(one.network), device).eval() for one in classifiers]
        self._to_inputs = [one.blueprint.to_input() for one in classifiers]
        calm = [index for index, name in enumerate(self.classes) if sounds_normal(name)]
        self.normal = calm[0] if len(calm) == 1 else None
        self.native_fps, self.longest_clip = blueprint.pace.fps, blueprint.pace.longest_seconds
        self.fps = blueprint.clip.fps or blueprint.pace.fps

    @torch.no_grad()
    def scores(self, inputs: Mapping[str, Tensor]) -> np.ndarray:
        """The networks' mean. `inputs` has a batch for each modality."""
        each = []
        for one, head, to_input in zip(self.classifiers, self.heads, self._to_inputs, strict=True):
            batch = to_input(inputs[one.blueprint.modality].to(self._device))
            each.append(class_scores(one.loss, head(batch).cpu()).numpy())
        return np.mean(each, axis=0)
