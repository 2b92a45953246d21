"""Which clips a process gets in an epoch, and in what order."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from torch.utils.data import Sampler

Draw = tuple[int, tuple[int, ...] | None]  # An index, and in training what seeds its augmentation.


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


class BalancedDraws(ShuffledDraws):
    """An epoch of the usual length, shared equally by the classes. A class repeats a clip only once it has used all."""

    def __init__(self, labels: Sequence[int], seed: int, epoch: int = 0, places: Sequence[int] | None = None) -> None:
        super().__init__(len(labels), seed, epoch, places)
        classes = np.asarray(labels)
        self._members = [np.flatnonzero(classes == label) for label in np.unique(classes)]

    def __iter__(self) -> Iterator[Draw]:
        rng = np.random.default_rng(seed := (self._seed, self._epoch))
        shares = rng.permutation([len(part) for part in np.array_split(range(self._count), len(self._members))])
        drawn = [np.resize(rng.permutation(own), share) for own, share in zip(self._members, shares, strict=True)]
        order = rng.permutation(np.concatenate(drawn))
        # With its place in the seed, each repeat of a clip gets a window and a crop of its own.
        return ((int(order[place]), (*seed, place)) for place in self._places.tolist())
