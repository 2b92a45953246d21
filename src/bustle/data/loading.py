"""Batches from the cache. Order and augmentation follow from seed, epoch and sample, and from nothing else."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeGuard

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import BatchSampler, DataLoader, Dataset

from bustle.data import flow_codec, frame_codec
from bustle.data.cache import Blocks, open_entry
from bustle.data.clip_format import ClipFormat
from bustle.data.draws import ALONE, Draw, Share, ShuffledDraws
from bustle.data.feeding import Streamed, feed
from bustle.data.transforms import CHANNELS, kept_frames

Batch = tuple[Tensor, Tensor]


class Labelled(Dataset[Batch]):
    """A dataset that is read a batch at a time."""

    def __init__(self, labels: Sequence[int]) -> None:
        self.labels = torch.tensor(labels, dtype=torch.long)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitems__(self, draws: Sequence[Draw]) -> Batch:
        return self._inputs(draws), self.labels[[index for index, _ in draws]]

    def _inputs(self, draws: Sequence[Draw]) -> Tensor:
        raise NotImplementedError


class CachedClips(Labelled):
    """Windows (T, H, W, C), as uint8 RGB or int16 flow codes, with their class indices."""

    def __init__(self, sources: Sequence[str], labels: Sequence[int], form: ClipFormat, modality: str) -> None:
        super().__init__(labels)
        self._form, self._modality, self.augmented = form, modality, form.augment
        self._entries = [(form.frames_entry if modality == "rgb" else form.flow_entry)(s) for s in sources]

    def empty(self, count: int) -> np.ndarray:
        return _empty(count, self._form, self._modality)

    def decode_into(self, windows: np.ndarray, draws: Sequence[Draw]) -> None:
        """Straight into the batch, which spares a copy of every clip."""
        for window, (index, moment) in zip(windows, draws, strict=True):
            rng = np.random.default_rng([*moment, index]) if moment and self._form.augment else None
            with open_entry(self._entries[index]) as entry:
                _read_into(window, entry, self._form, rng)

    def _inputs(self, draws: Sequence[Draw]) -> Tensor:
        self.decode_into(windows := self.empty(len(draws)), draws)
        return torch.from_numpy(windows)


def _empty(count: int, form: ClipFormat, modality: str) -> np.ndarray:
    return np.empty((count, *form.shape, CHANNELS[modality]), np.uint8 if modality == "rgb" else np.int16)


def _read_into(window: np.ndarray, blocks: Blocks, form: ClipFormat, rng: np.random.Generator | None) -> None:
    codec = frame_codec if window.dtype == np.uint8 else flow_codec
    slack, margin = max(len(blocks) - form.frames, 0), form.size - form.crop
    start, top, left, flip = slack // 2, margin // 2, margin // 2, 0
    if rng:
        start, top, left, flip = rng.integers([slack + 1, margin + 1, margin + 1, 2]).tolist()
    for out, offset in zip(window, kept_frames(form.frames, len(window)), strict=True):
        codec.decode_into(out, blocks[(start + offset) % len(blocks)], form.size, top, left, bool(flip))


def window_of(blocks: Blocks, form: ClipFormat, modality: str) -> np.ndarray:
    """The test window that the cache would give for these encoded frames, or this encoded flow."""
    (window,) = _empty(1, form, modality)
    _read_into(window, blocks, form, None)
    return window


def _as_built(batch: Batch) -> Batch:
    return batch


def _loader(dataset: Labelled, batch: int, workers: int, **order: Any) -> DataLoader:
    return DataLoader(
        dataset,
        batch,
        collate_fn=_as_built,  # type: ignore[arg-type]
        num_workers=workers,
        persistent_workers=workers > 0,
        pin_memory=torch.cuda.is_available(),
        generator=torch.Generator(),  # Or starting a loader would draw from dropout's random numbers.
        **order,
    )


def _each_once(dataset: Labelled) -> list[Draw]:
    return [(index, None) for index in range(len(dataset))]


def in_order(dataset: Labelled, batch: int, workers: int = 0) -> DataLoader:
    """Each clip once, without augmentation."""
    return _loader(dataset, batch, workers, sampler=_each_once(dataset))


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
        return _loader(dataset, batch, workers, sampler=draws, drop_last=training)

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
        draws, batch = _each_once(self._parts["test"]), max(self._step_batch // 2, 1)
        return self._batches("test", draws, batch, self._workers, each_epoch=False)
