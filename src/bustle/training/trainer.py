"""Running a fold's remaining epochs through Lightning, in one process or in one for each device."""

import os
import signal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import Callback
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy

from bustle.data.datamodule import ClipDataModule
from bustle.data.datasets import Labelled
from bustle.data.samplers import Share
from bustle.support.progress import track
from bustle.training.checkpoints import Checkpoints, EachEpoch
from bustle.training.classifier import Classifier
from bustle.training.ddp import run_ranks
from bustle.training.hardware import Machine, place
from bustle.training.model_spec import ModelSpec
from bustle.training.module import ClipClassifier
from bustle.training.settings import Training

_PRECISIONS: dict[str, Any] = {"float32": "32-true", "bfloat16": "bf16-mixed", "float16": "16-mixed"}


class _LeaveSigterm(Callback):
    """Lightning would stop at SIGTERM. Slurm sends that ahead of the signal on which a job asks to be requeued."""

    def __init__(self) -> None:
        self._handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._handler is not None and signal.getsignal(signal.SIGTERM) is not self._handler:
            signal.signal(signal.SIGTERM, self._handler)


@dataclass(frozen=True)
class _Epochs:
    parts: Mapping[str, Labelled]
    training: Training
    machine: Machine
    seed: int
    work: Path

    def run(
        self, classifier: Classifier, saved: Checkpoints, callbacks: Sequence[Callback], rank: int = 0
    ) -> tuple[ClipClassifier, ClipDataModule]:
        machine, model_spec = self.machine, classifier.model_spec
        torch.set_num_threads(machine.threads)
        data = ClipDataModule(
            self.parts,
            batch=self.training.batch,
            step_batch=machine.step_batch,
            seed=self.seed,
            workers=0 if model_spec.encoder else machine.workers,
            device=machine.device,
            first_epoch=saved.epochs_done,
            share=Share(rank, machine.devices),
        )
        module = ClipClassifier(
            place(classifier.network, machine.device),
            classifier.loss,
            model_spec.to_input(),
            training=self.training,
            held_out=data.held_out,
            machine=machine,
            seed=self.seed,
            weight=data.weight,
        )
        # A user's network may leave parameters unused. The module sends the buffers itself, once an epoch.
        ddp = partial(DDPStrategy, find_unused_parameters=True, broadcast_buffers=False)
        trainer = Trainer(
            accelerator=machine.device,
            devices=machine.devices,
            strategy=ddp() if machine.devices > 1 else "auto",
            use_distributed_sampler=False,  # It would repeat clips to make the shares equal.
            precision=_PRECISIONS[machine.precision],
            max_epochs=self.training.epochs,
            callbacks=[_LeaveSigterm(), *callbacks],
            plugins=[LightningEnvironment(), saved],  # These processes only, even inside a cluster's job.
            default_root_dir=self.work,
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
        )
        try:
            trainer.fit(module, data, ckpt_path=saved.last if saved.epochs_done else None)
        except SystemExit as stop:
            if isinstance(stop.__context__, KeyboardInterrupt):  # What Lightning makes of Ctrl-C.
                raise KeyboardInterrupt from None
            raise
        finally:
            data.stop_workers()
        return module, data

    def run_rank(
        self, model_spec: ModelSpec, shape: list[int], state: dict[str, Any], rank: int, advance: Callable[[], None]
    ) -> None:
        os.environ["OMP_NUM_THREADS"] = str(self.machine.threads)  # Without it, Lightning sets a number of its own.
        if on_gpu := self.machine.device == "cuda":
            torch.cuda.set_device(rank)  # From here on, "cuda" is this process's own.
        # They meet in a file. Lightning's way listens on every network interface, at a port that may be taken.
        store = torch.distributed.FileStore(str(self.work / "ranks"), self.machine.devices)
        torch.distributed.init_process_group(
            "nccl" if on_gpu else "gloo", store=store, rank=rank, world_size=self.machine.devices
        )
        torch.manual_seed(self.seed)  # For a loss that has weights.
        classifier, saved = Classifier(model_spec, shape), Checkpoints(self.work)
        classifier.network.load_state_dict(state)
        self.run(classifier, saved, [EachEpoch(saved.last, advance)], rank)
        torch.distributed.destroy_process_group()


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
    """Those that the checkpoints in `work` have not done yet. What comes back is this process's, with all the clips."""
    epochs, saved = _Epochs(parts, training, machine, seed, work), Checkpoints(work)
    with track("Epochs", training.epochs - saved.epochs_done) as advance:
        if machine.devices > 1 and saved.epochs_done < training.epochs:
            (work / "ranks").unlink(missing_ok=True)
            torch.cuda.empty_cache()
            start = classifier.model_spec, classifier.input_shape, classifier.network.state_dict()
            run_ranks(partial(epochs.run_rank, *start), machine.devices, advance)
            saved = Checkpoints(work)  # So that below, Lightning only loads the result.
        alone = replace(epochs, machine=replace(machine, devices=1))
        return alone.run(classifier, saved, [EachEpoch(saved.last, advance), *watchers])
