"""Training one fold of a clip classifier, resumably."""

import itertools
import json
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import Callback, Checkpoint
from pytorch_lightning.plugins.environments import LightningEnvironment

from bustle.data.feature_stage import CachedFeatures
from bustle.data.loading import ClipDataModule, Labelled
from bustle.files import atomic, write_text
from bustle.progress import say, track
from bustle.tasks.classifier import Classifier, Scored
from bustle.tasks.clip import Blueprint
from bustle.tasks.group.blueprint import Bags
from bustle.tasks.learner import in_steps
from bustle.tasks.machine import Machine, place, suit
from bustle.tasks.module import ClipClassifier
from bustle.tasks.pretrained import load_pretrained
from bustle.tasks.recipe import MachineWishes, Training

_PRECISIONS: dict[str, Any] = {"float32": "32-true", "bfloat16": "bf16-mixed", "float16": "16-mixed"}
STATISTICS_BATCHES = 100


@dataclass(frozen=True)
class Fitted:
    classifier: Classifier
    test: Scored
    history: list[dict[str, Any]]
    epoch: int  # The one whose weights were kept.
    machine: Machine
    example: torch.Tensor  # A batch of one.


class _LastEpoch(Checkpoint):
    """Keeps the latest epoch only, and replaces it atomically."""

    def __init__(self, path: Path, advance: Callable[[], None]) -> None:
        self._path, self._advance = path, advance

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        with atomic(self._path) as partial:
            trainer.save_checkpoint(partial, weights_only=False)
        self._advance()


def _epochs_done(checkpoint: Path) -> int:
    if not checkpoint.exists():
        return 0
    try:
        return torch.load(checkpoint, "cpu", weights_only=True)["history"][-1]["epoch"]
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):
        say(f"{checkpoint} is damaged, so this training starts again.")
        return 0


def _as_first_chosen(machine: Machine, record: Path) -> Machine:
    """All choices but the number of workers change the arithmetic, so a resumed run keeps its first ones."""
    if record.exists() and (first := Machine(**json.loads(record.read_text()))).device == machine.device:
        return replace(first, workers=machine.workers)
    write_text(record, json.dumps(asdict(machine)))
    return machine


def _refresh_batch_norm(module: ClipClassifier, data: ClipDataModule, machine: Machine) -> None:
    """Running statistics lag behind the weights, most of all after a short run. Measure them anew."""
    batches = itertools.islice(data.training_batches(0), STATISTICS_BATCHES)
    pieces = (piece for batch in batches for piece in in_steps(batch, machine.step_batch))
    torch.manual_seed(0)
    torch.optim.swa_utils.update_bn(
        (module.to_input(clips.to(machine.device)) for clips, _ in pieces), place(module.network, machine.device)
    )


def run_epochs(
    classifier: Classifier,
    parts: Mapping[str, Labelled],
    *,
    training: Training,
    machine: Machine,
    seed: int,
    work: Path,
    watchers: Sequence[Callback] = (),
) -> tuple[ClipClassifier, ClipDataModule]:
    """Those that the checkpoint in `work` has not done yet."""
    torch.set_num_threads(machine.threads)
    blueprint = classifier.blueprint
    checkpoint = work / "last.ckpt"
    done = _epochs_done(checkpoint)
    data = ClipDataModule(
        parts,
        batch=training.batch,
        step_batch=machine.step_batch,
        seed=seed,
        workers=0 if blueprint.encoder else machine.workers,
        device=machine.device,
        first_epoch=done,
    )
    module = ClipClassifier(
        place(classifier.network, machine.device),
        classifier.loss,
        blueprint.to_input(),
        training=training,
        classes=len(blueprint.classes),
        held_out=data.held_out,
        machine=machine,
        seed=seed,
    )
    with track("Epochs", training.epochs - done) as advance:
        trainer = Trainer(
            accelerator=machine.device,
            devices=1,
            precision=_PRECISIONS[machine.precision],
            max_epochs=training.epochs,
            callbacks=[_LastEpoch(checkpoint, advance), *watchers],
            plugins=[LightningEnvironment()],  # One process, even inside a cluster's job.
            default_root_dir=work,
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
        )
        try:
            trainer.fit(module, data, ckpt_path=checkpoint if done else None, weights_only=True)
        except SystemExit:  # What Lightning makes of Ctrl-C and SIGTERM.
            raise KeyboardInterrupt from None
        finally:
            data.stop_workers()
    return module, data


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
    train = parts["train"]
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
    machine = _as_first_chosen(suit(wishes, network, example, training.batch, steps), work / "machine.json")
    module, data = run_epochs(classifier, parts, training=training, machine=machine, seed=seed, work=work)
    if module.best:
        network.load_state_dict(module.best["weights"])
    _refresh_batch_norm(module, data, machine)
    test = classifier.score(data.test_dataloader(), machine.device)
    return Fitted(classifier, test, module.history, module.best.get("epoch", training.epochs), machine, pair[:1])
