"""Training one fold of a clip classifier, resumably."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from bustle.data.datasets import Labelled
from bustle.support.files import write_text
from bustle.training.build import build
from bustle.training.callbacks import History, KeepBestEpoch
from bustle.training.classifier import Classifier, Scored
from bustle.training.curves import Loggers
from bustle.training.epochs import run_epochs
from bustle.training.hardware import Machine, choose_device, choose_threads
from bustle.training.model_spec import ModelSpec
from bustle.training.settings import MachineSettings, TrainingSettings


@dataclass(frozen=True)
class Fitted:
    classifier: Classifier
    test: Scored
    history: list[dict[str, Any]]
    epoch: int  # The one whose weights were kept.
    validation: dict[str, float]  # That epoch's accuracy, balanced_accuracy and loss. Empty without a validation set.
    machine: Machine
    example: torch.Tensor  # A batch of one.


def _as_first_chosen(requested: MachineSettings, record: Path) -> MachineSettings:
    """A resumed run's first choices, unless the user now says otherwise. Others would change the arithmetic."""
    with suppress(FileNotFoundError, ValueError):
        first = Machine(**json.loads(record.read_text()))
        if (first.device, first.devices) == (choose_device(requested.device), requested.devices):
            left_open = [name for name, value in vars(requested).items() if value is None and name != "workers"]
            return replace(requested, **{name: vars(first)[name] for name in left_open})
    return requested


def fit(
    model_spec: ModelSpec,
    parts: Mapping[str, Labelled],
    settings: TrainingSettings,
    *,
    work: Path,
    pretrained: Path | None = None,
    loggers: Loggers | None = None,
    monitor: str = "val/accuracy",
) -> Fitted:
    """Train on `parts["train"]` and score `parts["test"]`. Checkpoints go in `work`, and resume from there.

    `work`'s name keeps a run's trainings apart in its `loggers`. That of the first is `fold0`.
    """
    train, record = parts["train"], work / "machine.json"
    most_devices = min(len(train) // 2, *map(len, parts.values()))  # Each process needs clips of every part.
    devices = max(min(settings.machine.devices, most_devices), 1)
    requested = _as_first_chosen(replace(settings.machine, devices=devices), record)
    torch.set_num_threads(choose_threads(requested))
    module, data = build(model_spec, parts, replace(settings, machine=requested), pretrained, monitor)
    write_text(record, json.dumps(asdict(module.machine)))

    callbacks = run_epochs(module, data, work, loggers or Loggers()).callbacks  # type: ignore[attr-defined]
    history = next(callback.rows for callback in callbacks if isinstance(callback, History))
    best = next(callback.best for callback in callbacks if isinstance(callback, KeepBestEpoch))
    validation = {name: best["metrics"][f"val/{name}"] for name in ("accuracy", "balanced_accuracy", "loss") if best}
    test = module.classifier.score(data.test_dataloader(), module.machine.device)
    data.teardown("test")
    epoch, example = best.get("epoch", history[-1]["epoch"]), train.__getitems__([(0, None), (1, None)])[0][:1]
    return Fitted(module.classifier, test, history, epoch, validation, module.machine, example)
