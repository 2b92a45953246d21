"""One training step on random clips, outside Lightning, for forecasts and benchmarks."""

from dataclasses import replace

import torch
from torch import Tensor

from bustle.data.datasets import Batch
from bustle.data.transforms import CHANNELS
from bustle.training.callbacks.fused import fast_forward
from bustle.training.classifier import Classifier
from bustle.training.groups import OPTIMIZERS
from bustle.training.hardware import place, suit
from bustle.training.model_spec import ModelSpec
from bustle.training.optimization import make_optimizer
from bustle.training.pieces import accumulated, split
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
        timed = training if training.optimizer in OPTIMIZERS else replace(training, optimizer="adamw")
        self._optimizer = make_optimizer(place(network, device), timed)
        self._loss, self._parameters = (
            self.classifier.loss.to(device),
            [p for p in network.parameters() if p.requires_grad],
        )
        self.forward = fast_forward(network, to_input, self.machine)
        self.batch = windows.to(device), (torch.arange(batch) % len(model_spec.classes)).to(device)
        if device == "cuda" or self.machine.compile:
            self.gradients()  # The first call compiles, and would pass for a slow step.

    def gradients(self) -> tuple[Tensor, list[Tensor]]:
        """Set each parameter's gradient. Returns the loss, and each piece's logits."""
        logits = []

        def loss_of(piece: Batch) -> Tensor:
            with self.machine.autocast():
                own = self.forward(piece[0])
                logits.append(own.detach().clone())
                return self._loss(own, piece[1])

        self._optimizer.zero_grad()
        pieces = split(self.batch, self.machine.step_batch)
        loss = loss_of(self.batch) if len(pieces) == 1 else accumulated(loss_of, pieces, self._parameters)
        loss.backward()
        return loss.detach(), logits

    def start(self) -> Tensor:
        """Take the step, without waiting for the device. Returns the loss."""
        loss, _ = self.gradients()
        self._optimizer.step()
        return loss

    def __call__(self) -> float:
        """Take the step, and wait for its loss."""
        return float(self.start())
