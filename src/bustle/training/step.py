"""One training step on random clips, outside Lightning, for forecasts and benchmarks."""

import torch

from bustle.data.transforms import CHANNELS
from bustle.training.classifier import Classifier
from bustle.training.hardware import place, suit
from bustle.training.learner import Learner, Measured
from bustle.training.model_spec import ModelSpec
from bustle.training.module import make_optimizer
from bustle.training.settings import MachineSettings, Training


class TrainingStep:
    """As a run on so many training `clips` would take it."""

    def __init__(
        self, model_spec: ModelSpec, training: Training, requested: MachineSettings, batch: int, clips: int = 1000
    ) -> None:
        shape = (batch, *model_spec.clip.shape, CHANNELS[model_spec.modality])
        windows = torch.randint(256, shape, dtype=torch.uint8)
        windows = windows if model_spec.modality == "rgb" else windows.short() - 128
        to_input = model_spec.to_input()
        self.example = to_input(windows[:2])
        self.classifier = Classifier(model_spec, self.example.shape[1:])
        network, steps = self.classifier.network, training.epochs * (clips // training.batch)
        self.machine = suit(requested, network, self.example, batch, steps)
        device = self.machine.device
        self._optimizer = make_optimizer(place(network, device), training)
        self.learner = Learner(network, self.classifier.loss.to(device), to_input, self.machine)
        self.batch = windows.to(device), (torch.arange(batch) % len(model_spec.classes)).to(device)
        if device == "cuda" or self.machine.compile:
            self.learner.gradients(self.batch)  # The first call compiles, and would pass for a slow step.

    def start(self) -> list[Measured]:
        """Take the step, without waiting for the device."""
        pieces = self.learner.gradients(self.batch)
        self._optimizer.step()
        return pieces

    def __call__(self) -> float:
        """Returns the loss, which also waits for the device."""
        return sum(float(piece.loss) * len(piece.labels) for piece in self.start()) / len(self.batch[1])
