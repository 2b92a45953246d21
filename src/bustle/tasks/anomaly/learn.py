"""Fitting a detector to normal footage, in memory that does not grow with it."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.utils.data import DataLoader

from bustle.data.manifest import Sample
from bustle.data.recordings import frames_of, part_of
from bustle.evaluation.scoring import ScoringOptions
from bustle.support.parallel import cores, one_torch_thread, thread_map
from bustle.support.progress import track
from bustle.tasks.anomaly.detector import Calibration, Detector
from bustle.tasks.anomaly.sampling import Sampling
from bustle.tasks.anomaly.settings import AnomalyRecipe
from bustle.training.callbacks import CheckMonitors, RequireFiniteLoss
from bustle.training.optimization import configure
from bustle.training.settings import TrainingSettings
from bustle.training.trainer import make_trainer, run_trainer

if TYPE_CHECKING:
    from bustle.video import Frame

Found = TypeVar("Found")
_PIECE = 128  # Sampled frames. Each thread holds one piece's descriptions.
_MOST_THREADS = 8


class _OwnLoss(LightningModule):
    """Trains a module that has a `loss(batch)` of its own, such as the cascade's auto-encoder."""

    def __init__(self, module: Any, settings: TrainingSettings, samples: int) -> None:
        super().__init__()
        self.module, self._settings, self._samples = module, settings, samples

    def configure_optimizers(self) -> Any:
        return configure(self.module, self._settings.train.for_samples(self._samples), self._settings, self.trainer)

    def training_step(self, batch: Tensor) -> Tensor:
        loss = self.module.loss(batch)
        self.log("train/loss", loss, on_step=False, on_epoch=True, batch_size=len(batch))
        return loss


class Footage:
    """Stretches of normal footage, read again for each pass. Past `most` sampled frames, an even share of them."""

    def __init__(self, detector: Detector, stretches: Sequence[Sample], most: int, settings: TrainingSettings) -> None:
        self._detector, self._most, self._settings = detector, most, settings
        self._stride = detector.sampling.step * detector.native_fps
        self._pieces = []
        for stretch in stretches:
            assert stretch.end
            count = -int(-(stretch.end - stretch.start) // (_PIECE * self._stride))
            cuts = np.linspace(stretch.start, stretch.end, count + 1).astype(int).tolist()
            self._pieces += [(stretch, start, end) for start, end in itertools.pairwise(cuts)]

    def _chosen(self, most: int | None) -> list[tuple[Sample, int, int]]:
        frames = sum(end - start for _, start, end in self._pieces) / self._stride
        count = int(np.ceil(len(self._pieces) * min(min(most or self._most, self._most) / frames, 1)))
        return [self._pieces[index * len(self._pieces) // count] for index in range(count)]

    def count(self, most: int | None = None) -> int:
        return max(round(sum(end - start for _, start, end in self._chosen(most)) / self._stride), 1)

    def each(
        self,
        description: str,
        work: Callable[[Iterator["Frame"], ScoringOptions], Iterator[Found]],
        most: int | None = None,
    ) -> Iterator[Found]:
        from bustle.video import unbroken

        def one(piece: tuple[Sample, int, int]) -> list[Found]:
            return [
                found
                for run in unbroken(frames_of([part_of(*piece)]))
                for found in work(run, ScoringOptions(threads=1))
            ]

        with one_torch_thread(), track(description, len(pieces := self._chosen(most))) as advance:
            for results in thread_map(one, pieces, min(cores(), _MOST_THREADS), ahead=1):
                yield from results
                advance()

    def chunks(self, most: int | None = None) -> Iterator[Tensor]:
        for chunk in self.each("Learning what is normal", self._detector.chunks, most):
            yield torch.stack([one.values for one in chunk])

    def train(self, module: nn.Module, samples: Tensor) -> None:
        settings, device = self._settings, self._detector.device
        settings.require_no_validation()
        batches: Any = samples[torch.randperm(len(samples))].split(settings.train.batch)
        checks = [CheckMonitors(), RequireFiniteLoss()]
        trainer = make_trainer(
            settings, accelerator=device, devices=1, callbacks=checks, logger=False, enable_checkpointing=False
        )
        with torch.enable_grad():
            learning = _OwnLoss(module.train(), settings, len(samples))
            run_trainer(trainer, learning, DataLoader(batches, None, shuffle=True))
        module.to(self._detector.device).eval()


def learn(
    recipe: AnomalyRecipe, train: Sequence[Sample], held_out: Sequence[Sample], device: str
) -> tuple[Detector, int]:
    """The detector, with its threshold from `held_out`; and how many scores that threshold rests on."""
    settings = recipe.anomaly
    torch.manual_seed(recipe.seed)
    detector = Detector(recipe.model, Sampling.suiting(train, settings), settings.smoothing, device)
    with torch.no_grad():
        detector.model.learn(Footage(detector, train, settings.frames, recipe))
    scored = Footage(detector, held_out, settings.frames, recipe).each("Setting the threshold", detector.raw)
    scores = np.fromiter((score for *_, score in scored), float)
    threshold = np.quantile(scores, 1 - settings.false_alarm_share, method="higher")
    detector.calibration = Calibration(float(threshold), max(float(scores.std()), 1e-3))
    return detector, len(scores)
