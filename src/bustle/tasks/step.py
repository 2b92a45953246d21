"""One training step on random clips, outside Lightning, for forecasts and benchmarks."""

import torch

from bustle.data.transforms import CHANNELS
from bustle.tasks.classifier import Classifier
from bustle.tasks.clip import Blueprint
from bustle.tasks.machine import place, suit
from bustle.tasks.module import in_steps, make_optimizer
from bustle.tasks.recipe import MachineWishes, Training


class TrainingStep:
    def __init__(self, blueprint: Blueprint, training: Training, wishes: MachineWishes, batch: int) -> None:
        clips = torch.randint(256, (batch, *blueprint.clip.shape, CHANNELS[blueprint.modality]), dtype=torch.uint8)
        self._to_input = blueprint.to_input()
        self.example = self._to_input(clips[:2])
        self.classifier = Classifier(blueprint, self.example.shape[1:])
        self.machine = suit(wishes, self.classifier.network, self.example, batch)
        self._optimizer = make_optimizer(place(self.classifier.network, self.machine.device), training)
        labels = torch.arange(batch) % len(blueprint.classes)
        self._batch = clips.to(self.machine.device), labels.to(self.machine.device)

    def __call__(self) -> float:
        """Returns the loss, which also waits for the device."""
        self._optimizer.zero_grad()
        losses = []
        for clips, labels in in_steps(self._batch, self.machine.step_batch):
            with self.machine.autocast():
                loss = self.classifier.loss(self.classifier.network(self._to_input(clips)), labels)
            (share := loss * len(labels) / len(self._batch[1])).backward()
            losses.append(share.detach())
        self._optimizer.step()
        return float(sum(losses))
