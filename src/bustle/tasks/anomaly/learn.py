"""Fitting a detector to normal footage, in memory that does not grow with it."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from bustle.data.manifest import Sample
from bustle.data.recordings import frames_of, part_of
from bustle.evaluation.scoring import ScoringOptions
from bustle.support.parallel import cores, one_torch_thread, thread_map
from bustle.support.progress import track
from bustle.tasks.anomaly.detector import Calibration, Detector
from bustle.tasks.anomaly.own_loss import fit_own_loss
from bustle.tasks.anomaly.sampling import Sampling
from bustle.tasks.anomaly.settings import AnomalyRecipe
from bustle.training.curves import Loggers
from bustle.training.settings import TrainingSettings

if TYPE_CHECKING:
    from bustle.video import Frame

Found = TypeVar("Found")
_PIECE = 128  # Sampled frames. Each thread holds one piece's descriptions.
_MOST_THREADS = 8


class Footage:
    """Stretches of normal footage, read again for each pass. Past `most` sampled frames, an even share of them."""

    def __init__(
        self,
        detector: Detector,
        stretches: Sequence[Sample],
        most: int,
        settings: TrainingSettings,
        loggers: Loggers | None = None,
    ) -> None:
        self._loggers = loggers or Loggers()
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
        fit_own_loss(module, samples, self._settings, self._detector.device, self._loggers)


def learn(
    recipe: AnomalyRecipe,
    train: Sequence[Sample],
    held_out: Sequence[Sample],
    device: str,
    loggers: Loggers | None = None,
) -> tuple[Detector, int]:
    """The detector, with its threshold from `held_out`; and how many scores that threshold rests on."""
    settings = recipe.anomaly
    recipe.require_no_validation("this model has no validation curves. It logs train/loss.")
    torch.manual_seed(recipe.seed)
    detector = Detector(recipe.model, Sampling.suiting(train, settings), settings.smoothing, device)
    with torch.no_grad():
        detector.model.learn(Footage(detector, train, settings.frames, recipe, loggers))
    scored = Footage(detector, held_out, settings.frames, recipe).each("Setting the threshold", detector.raw)
    scores = np.fromiter((score for *_, score in scored), float)
    threshold = np.quantile(scores, 1 - settings.false_alarm_share, method="higher")
    detector.calibration = Calibration(float(threshold), max(float(scores.std()), 1e-3))
    return detector, len(scores)
