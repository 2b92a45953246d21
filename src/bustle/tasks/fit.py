"""Training one fold of a clip classifier, resumably."""

import itertools
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from bustle.data.batches import ClipDataModule
from bustle.data.feature_stage import CachedFeatures
from bustle.data.loading import Labelled
from bustle.files import write_text
from bustle.tasks.classifier import Classifier, Scored
from bustle.tasks.clip import Blueprint
from bustle.tasks.epochs import run_epochs
from bustle.tasks.group.blueprint import Bags
from bustle.tasks.learner import in_steps
from bustle.tasks.machine import Machine, choose_device, choose_threads, place, suit
from bustle.tasks.module import ClipClassifier
from bustle.tasks.pretrained import load_pretrained
from bustle.tasks.recipe import MachineWishes, Training

STATISTICS_BATCHES = 100


@dataclass(frozen=True)
class Fitted:
    classifier: Classifier
    test: Scored
    history: list[dict[str, Any]]
    epoch: int  # The one whose weights were kept.
    machine: Machine
    example: torch.Tensor  # A batch of one.


def _as_first_chosen(wishes: MachineWishes, record: Path) -> MachineWishes:
    """Choices change the arithmetic, so a resumed run keeps its first ones, unless the user now says otherwise."""
    with suppress(FileNotFoundError, ValueError):
        first = Machine(**json.loads(record.read_text()))
        if (first.device, first.devices) == (choose_device(wishes.device), wishes.devices):
            left_open = [name for name, wish in vars(wishes).items() if wish is None and name != "workers"]
            return replace(wishes, **{name: vars(first)[name] for name in left_open})
    return wishes


def _refresh_batch_norm(module: ClipClassifier, data: ClipDataModule, machine: Machine) -> None:
    """Running statistics lag behind the weights, most of all after a short run. Measure them anew."""
    batches = itertools.islice(data.training_batches(0), STATISTICS_BATCHES)
    pieces = (piece for batch in batches for piece in in_steps(batch, machine.step_batch))
    torch.manual_seed(0)
    torch.optim.swa_utils.update_bn(
        (module.to_input(clips.to(machine.device)) for clips, _ in pieces), place(module.network, machine.device)
    )


def fit(
    blueprint: Blueprint,
    parts: Mapping[str, Labelled],
    *,
    training: Training,
    wishes: MachineWishes,
    seed: int,
    work: Path,
    pretrained: Path | None = None,
) -> Fitted:
    """Train on `parts["train"]` and score `parts["test"]`. Checkpoints go in `work`, and resume from there."""
    train, record = parts["train"], work / "machine.json"
    most_devices = min(len(train) // 2, *map(len, parts.values()))  # Each process needs clips of every part.
    wishes = _as_first_chosen(replace(wishes, devices=max(min(wishes.devices, most_devices), 1)), record)
    torch.set_num_threads(choose_threads(wishes))
    training = replace(training, weight_decay=training.weight_decay + training.l2 / len(train))
    pair, _ = train.__getitems__([(0, None), (1, None)])
    example = blueprint.to_input()(pair)
    torch.manual_seed(seed)
    classifier = Classifier(blueprint, blueprint.input_shape(example))
    network = classifier.network
    if pretrained:
        load_pretrained(network, pretrained)
    if isinstance(train, CachedFeatures | Bags) and callable(adapt := getattr(network, "adapt", None)):
        adapt(train.features)
    steps = training.epochs * (len(train) // training.batch)
    machine = suit(wishes, network, example, training.batch, steps)
    write_text(record, json.dumps(asdict(machine)))
    module, data = run_epochs(classifier, parts, training=training, machine=machine, seed=seed, work=work)
    if module.best:
        network.load_state_dict(module.best["weights"])
    _refresh_batch_norm(module, data, machine)
    test = classifier.score(data.test_dataloader(), machine.device)
    return Fitted(classifier, test, module.history, module.best.get("epoch", training.epochs), machine, pair[:1])
