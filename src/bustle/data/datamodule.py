"""The DataModule: which clips go into which batch, in each epoch and each process."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeGuard

from pytorch_lightning import LightningDataModule
from torch.utils.data import BatchSampler

from bustle.data.datasets import Batch, CachedClips, Labelled, each_once, loader
from bustle.data.gpu_feed import Streamed, feed
from bustle.data.samplers import ALONE, Share, ShuffledDraws


class ClipDataModule(LightningDataModule):
    """`parts` holds "train", "test" and perhaps "val". Both held-out parts are scored after each epoch."""

    def __init__(
        self,
        parts: Mapping[str, Labelled],
        *,
        batch: int,
        step_batch: int,
        seed: int,
        workers: int,
        device: str = "cpu",
        first_epoch: int = 0,
        share: Share = ALONE,
    ) -> None:
        super().__init__()
        self._parts, self._step_batch, self._seed, self._workers = parts, step_batch, seed, workers
        self._device, self._first_epoch, self._share = device, first_epoch, share
        self._whole_batch = min(batch, len(parts["train"]))
        # DDP takes the plain mean over processes, whose shares of a batch may differ by a clip.
        self.weight = len(share.of(self._whole_batch)) * share.processes / self._whole_batch
        self._with_lightning: list[Streamed] = []
        self.held_out = [name for name in ("val", "test") if name in parts]

    def _feeds(self, dataset: Labelled) -> TypeGuard[CachedClips]:
        return self._device == "cuda" and type(dataset) is CachedClips

    def _batches(self, part: str, draws: Any, batch: int, workers: int, *, each_epoch: bool) -> Iterable[Batch]:
        dataset, training = self._parts[part], part == "train"
        if self._feeds(dataset):
            repeated = each_epoch and not (training and dataset.augmented)
            fed = feed(dataset, BatchSampler(draws, batch, training), self._workers, repeated=repeated)
            if each_epoch and isinstance(fed, Streamed):
                self._with_lightning.append(fed)
            return fed
        return loader(dataset, batch, workers, sampler=draws, drop_last=training)

    def stop_workers(self) -> None:
        """Of the feeds that Lightning keeps. It stops only those of a `DataLoader`."""
        while self._with_lightning:
            self._with_lightning.pop().close()

    def training_batches(self, epoch: int, *, each_epoch: bool = False) -> Iterable[Batch]:
        # A last batch of one would break batch norm. Other clips are left over in each epoch.
        count, whole = len(self._parts["train"]), self._whole_batch
        own = self._share.of(whole)
        places = [start + place for start in range(0, count - whole + 1, whole) for place in own]
        draws = ShuffledDraws(count, self._seed, epoch, places)
        return self._batches("train", draws, len(own), self._workers, each_epoch=each_epoch)

    def train_dataloader(self) -> Iterable[Batch]:
        # On resuming, workers draw their first epoch before Lightning tells the sampler which one it is.
        return self.training_batches(self._first_epoch, each_epoch=True)

    def val_dataloader(self) -> list[Iterable[Batch]]:
        draws = {part: [(index, None) for index in self._share.of(len(self._parts[part]))] for part in self.held_out}
        return [
            self._batches(part, own, self._step_batch, self._workers // 2, each_epoch=True)
            for part, own in draws.items()
        ]

    def test_dataloader(self) -> Iterable[Batch]:
        # In float32, which takes twice the memory of a mixed-precision step.
        draws, batch = each_once(self._parts["test"]), max(self._step_batch // 2, 1)
        return self._batches("test", draws, batch, self._workers, each_epoch=False)
