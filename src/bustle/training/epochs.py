"""Running a training's remaining epochs, in one process or in one for each device."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import Logger

from bustle.data.datamodule import ClipDataModule
from bustle.data.samplers import Share
from bustle.support.progress import say, track
from bustle.training.build import datamodule
from bustle.training.callbacks import History
from bustle.training.callbacks.fused import PRECISIONS
from bustle.training.callbacks.progress import ShowBatchLoss, figures_of
from bustle.training.checkpoints import Checkpoints, Resumable
from bustle.training.classifier import Classifier
from bustle.training.curves import Curves, Loggers
from bustle.training.ddp import Tell, run_ranks
from bustle.training.hardware import place
from bustle.training.module import ClipClassifier
from bustle.training.strategy import BroadcastBuffers, SharedBatches
from bustle.training.trainer import make_trainer, run_trainer


@dataclass(frozen=True)
class _Process:
    """One process's part. It tells what happens as ("row", step, row), ("batch", status) or ("epoch", row)."""

    work: Path
    output: Path

    def fit(
        self,
        module: ClipClassifier,
        data: ClipDataModule,
        saved: Checkpoints,
        tell: Tell,
        callbacks: Sequence[Callback] = (),
        logger: Logger | None = None,
    ) -> Trainer:
        machine, shared = module.machine, data.share.processes > 1
        torch.set_num_threads(machine.threads)
        curves = Curves(partial(tell, "row"), self.output, logger)
        reporting = [ShowBatchLoss(partial(tell, "batch")), History(curves, partial(tell, "epoch"))]
        trainer = make_trainer(
            module.settings,
            accelerator=machine.device,
            devices=data.share.processes,
            strategy=SharedBatches(data.share, data.batch) if shared else "auto",
            use_distributed_sampler=False,  # It would repeat clips to make the shares equal.
            precision=PRECISIONS[machine.precision],
            callbacks=[*[BroadcastBuffers()] * shared, *reporting, Resumable(saved.last), *callbacks],
            plugins=[saved],
            logger=curves,
            default_root_dir=self.output,
        )
        if "val" not in data.parts:
            trainer.limit_val_batches = 0
        run_trainer(trainer, module, data, saved.last if saved.epochs_done else None)
        return trainer

    def fit_as_rank(self, start: tuple[Any, ...], rank: int, tell: Tell) -> None:
        model_spec, input_shape, weights, parts, settings, machine, *choices = start
        os.environ["OMP_NUM_THREADS"] = str(machine.threads)  # Without it, Lightning sets a number of its own.
        if on_gpu := machine.device == "cuda":
            torch.cuda.set_device(rank)  # From here on, "cuda" is this process's own.
        # They meet in a file. Lightning's way listens on every network interface, at a port that may be taken.
        store = torch.distributed.FileStore(str(self.work / "ranks"), machine.devices)
        torch.distributed.init_process_group(
            "nccl" if on_gpu else "gloo", store=store, rank=rank, world_size=machine.devices
        )
        classifier = Classifier(model_spec, input_shape)
        place(classifier.network, machine.device)
        module = ClipClassifier(classifier, settings, machine, *choices)
        module.load_state_dict(weights)
        data = datamodule(model_spec, parts, settings, machine, Share(rank, machine.devices))
        self.fit(module, data, Checkpoints(self.work), tell)
        torch.distributed.destroy_process_group()


def run_epochs(
    module: ClipClassifier, data: ClipDataModule, work: Path, loggers: Loggers, callbacks: Sequence[Callback] = ()
) -> Trainer:
    """Train the epochs that the checkpoints in `work` lack. The loggers first get the earlier ones' curves."""
    saved, epochs = Checkpoints(work), module.settings.train.epochs
    process = _Process(work, loggers.folder / work.name if loggers.folder else work)
    for step, row in saved.curves:
        loggers.log(work.name, step, row)
    ended: list[dict[str, float]] = []
    with track("Epochs", epochs - saved.epochs_done) as advance:

        def tell(kind: str, *news: Any) -> None:
            match kind, news:
                case "row", (step, row):
                    loggers.log(work.name, step, row)
                case "batch", (status,):
                    advance(status=status, steps=0)
                case "epoch", (row,):
                    advance(status=figures_of(row))
                    ended.append(row)

        if module.machine.devices > 1 and saved.epochs_done < epochs:
            (work / "ranks").unlink(missing_ok=True)
            torch.cuda.empty_cache()
            network = module.classifier.model_spec, module.classifier.input_shape, module.state_dict()
            start = *network, data.parts, module.settings, module.machine, module.monitor, module.class_weights
            run_ranks(partial(process.fit_as_rank, start), module.machine.devices, tell)
            saved = Checkpoints(work)  # So that below, Lightning only loads the result and ends the training.
        trainer = process.fit(module, data, saved, tell, callbacks, next(iter(loggers.each), None))
    for row in ended[-1:]:
        say(f"Epoch {row['epoch']} of {epochs}: {figures_of(row)}")
    if "profiler" in module.settings.trainer and ended:
        say(f"The profile is in {trainer.profiler.dirpath}.")  # type: ignore[attr-defined]
    return trainer
