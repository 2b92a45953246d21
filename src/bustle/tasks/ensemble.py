"""Scoring windows with all of a run's networks: its folds, or its two streams."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from bustle.evaluation.scoring import StreamScorer
from bustle.losses import class_scores
from bustle.support.errors import BustleError
from bustle.training.classifier import Classifier
from bustle.training.hardware import place


class Ensemble(StreamScorer):
    def __init__(self, classifiers: Sequence[Classifier], device: str) -> None:
        self.classifiers, self._device = classifiers, device
        model_spec = classifiers[0].model_spec
        self.classes = model_spec.classes
        self.modalities = list(dict.fromkeys(one.model_spec.modality for one in classifiers))
        self.encoder = model_spec.encoder.load(device) if model_spec.encoder else None
        self.heads = [place(one.model_spec.head(one.network), device).eval() for one in classifiers]
        self._to_inputs = [one.model_spec.to_input() for one in classifiers]
        self.native_fps, self.longest_clip = model_spec.pace.fps, model_spec.pace.longest_seconds
        self.usual_clip = model_spec.pace.seconds
        self.fps = model_spec.clip.fps or model_spec.pace.fps
        self.interpolated = model_spec.clip.interpolated

    def features(self, inputs: Mapping[str, Tensor]) -> np.ndarray:
        """What each network's last layer is given, side by side, RGB before flow. It is not thread-safe."""
        found = []
        for one in sorted(self.classifiers, key=lambda one: one.model_spec.modality != "rgb"):
            batch = inputs[one.model_spec.modality]
            if (own := one.score([(batch, torch.zeros(len(batch)))], self._device).embeddings) is None:
                raise BustleError("This network has no last linear or convolutional layer with one input a clip.")
            found.append(own)
        return np.hstack(found)

    @torch.no_grad()
    def scores(self, inputs: Mapping[str, Tensor]) -> np.ndarray:
        """The networks' mean. `inputs` has a batch for each modality."""
        each = []
        for one, head, to_input in zip(self.classifiers, self.heads, self._to_inputs, strict=True):
            batch = to_input(inputs[one.model_spec.modality].to(self._device))
            each.append(class_scores(one.loss, head(batch).cpu()).numpy())
        return np.mean(each, axis=0)
