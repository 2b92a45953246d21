"""Training one fold of a clip classifier, resumably."""

import itertools
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from bustle.data.cache.features import CachedFeatures
from bustle.data.datamodule import ClipDataModule
from bustle.data.datasets import Labelled
from bustle.support.files import write_text
from bustle.tasks.group.model_spec import Bags
from bustle.training.classifier import Classifier, Scored
from bustle.training.hardware import Machine, choose_device, choose_threads, place, suit
from bustle.training.learner import in_steps
from bustle.training.model_spec import ModelSpec
from bustle.training.module import ClipClassifier
from bustle.training.pretrained import load_pretrained
from bustle.training.settings import MachineSettings, TrainingSettings
from bustle.training.trainer import run_epochs

STATISTICS_BATCHES = 100


@dataclass(frozen=True)
class Fitted:
    classifier: Classifier
    test: Scored
    history: list[dict[str, Any]]
    epoch: int  # The one whose weights were kept.
    machine: Machine
    example: torch.Tensor  # A batch of one.


def _as_first_chosen(requested: MachineSettings, record: Path) -> MachineSettings:
    """Choices change the arithmetic, so a resumed run keeps its first ones, unless the user now says otherwise."""
    with suppress(FileNotFoundError, ValueError):
        first = Machine(**json.loads(record.read_text()))
        if (first.device, first.devices) == (choose_device(requested.device), requested.devices):
            left_open = [name for name, wish in vars(requested).items() if wish is None and name != "workers"]
            return replace(requested, **{name: vars(first)[name] for name in left_open})
    return requested


def _refresh_batch_norm(module: ClipClassifier, data: ClipDataModule, machine: Machine) -> None:
    """Running statistics lag behind the weights, most of all after a short run. Measure them anew."""
    batches = itertools.islice(data.training_batches(0), STATISTICS_BATCHES)
    pieces = (piece for batch in batches for piece in in_steps(batch, machine.step_batch))
    torch.manual_seed(0)
    torch.optim.swa_utils.update_bn(
        (module.to_input(clips.to(machine.device)) for clips, _ in pieces), place(module.network, machine.device)
    )


def fit(
    model_spec: ModelSpec,
    parts: Mapping[str, Labelled],
    settings: TrainingSettings,
    *,
    work: Path,
    pretrained: Path | None = None,
) -> Fitted:
    """Train on `parts["train"]` and score `parts["test"]`. Checkpoints go in `work`, and resume from there."""
    training, requested, seed = settings.train, settings.machine, settings.seed
    train, record = parts["train"], work / "machine.json"
    most_devices = min(len(train) // 2, *map(len, parts.values()))  # Each process needs clips of every part.
    requested = _as_first_chosen(replace(requested, devices=max(min(requested.devices, most_devices), 1)), record)
    torch.set_num_threads(choose_threads(requested))
    training = replace(training, weight_decay=training.weight_decay + training.l2 / len(train))
    pair, _ = train.__getitems__([(0, None), (1, None)])
    example = model_spec.to_input()(pair)
    torch.manual_seed(seed)
    classifier = Classifier(model_spec, model_spec.input_shape(example))
    network = classifier.network
    if pretrained:
        load_pretrained(network, pretrained)
    if isinstance(train, CachedFeatures | Bags) and callable(adapt := getattr(network, "adapt", None)):
        adapt(train.features)
    steps = training.epochs * (len(train) // training.batch)
    machine = suit(requested, network, example, training.batch, steps)
    write_text(record, json.dumps(asdict(machine)))
    module, data = run_epochs(classifier, parts, training=training, machine=machine, seed=seed, work=work)
    if module.best:
        network.load_state_dict(module.best["weights"])
    _refresh_batch_norm(module, data, machine)
    test = classifier.score(data.test_dataloader(), machine.device)
    return Fitted(classifier, test, module.history, module.best.get("epoch", training.epochs), machine, pair[:1])
