"""Which clips a process gets in an epoch, and in what order."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from torch.utils.data import Sampler

Draw = tuple[int, tuple[int, int] | None]  # An index, and in training the seed and the epoch.


class Share(NamedTuple):
    """One of the processes that train together."""

    rank: int = 0
    processes: int = 1

    def of(self, count: int) -> list[int]:
        """Its places among so many clips. None is repeated to make the shares equal."""
        return np.array_split(np.arange(count), self.processes)[self.rank].tolist()


ALONE = Share()


class ShuffledDraws(Sampler[Draw]):
    """`places` picks from the epoch's order, which is the same in every process."""

    def __init__(self, count: int, seed: int, epoch: int = 0, places: Sequence[int] | None = None) -> None:
        self._count, self._seed, self._epoch = count, seed, epoch
        self._places = np.arange(count) if places is None else np.array(places)

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[Draw]:
        seed = (self._seed, self._epoch)
        order = np.random.default_rng(seed).permutation(self._count)
        return ((index, seed) for index in order[self._places].tolist())
