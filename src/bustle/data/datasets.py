"""Batches from the cache. Order and augmentation follow from seed, epoch and sample, and from nothing else."""

import copy
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, Subset

from bustle.data.cache import flow_codec, frame_codec
from bustle.data.cache.entries import Blocks, open_entry
from bustle.data.preprocessing import Preprocessing
from bustle.data.samplers import Draw
from bustle.data.transforms import CHANNELS
from bustle.support.parallel import start_method

Batch = tuple[Tensor, Tensor]


class Labelled(Dataset[Batch]):
    """A dataset that is read a batch at a time."""

    def __init__(self, labels: Sequence[int]) -> None:
        self.labels = torch.tensor(labels, dtype=torch.long)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, draw: int | Draw) -> Batch:
        inputs, labels = self.__getitems__([(draw, None) if isinstance(draw, int) else draw])
        return inputs[0], labels[0]

    def __getitems__(self, draws: Sequence[Draw]) -> Batch:
        return self._inputs(draws), self.labels[[index for index, _ in draws]]

    def _inputs(self, draws: Sequence[Draw]) -> Tensor:
        raise NotImplementedError


class CachedClips(Labelled):
    """Windows (T, H, W, C), as uint8 RGB or int16 flow codes, with their class indices."""

    def __init__(self, sources: Sequence[str], labels: Sequence[int], form: Preprocessing, modality: str) -> None:
        super().__init__(labels)
        self.form, self.modality = form, modality
        self.crop = self.flip = form.augment  # At random, in training.
        self.entries = [(form.frames_entry if modality == "rgb" else form.flow_entry)(s) for s in sources]

    def augmented(self, crop: bool | None = None, flip: bool | None = None) -> "CachedClips":
        """The same clips, with the random crop or the flip switched on or off."""
        clips = copy.copy(self)
        clips.crop, clips.flip = self.crop if crop is None else crop, self.flip if flip is None else flip
        return clips

    def empty(self, count: int) -> np.ndarray:
        return empty_frames((count, *self.form.shape), self.modality)

    def decode_into(self, windows: np.ndarray, draws: Sequence[Draw]) -> None:
        """Decode, crop and flip straight into the batch, which spares a copy of every clip."""
        for window, (index, seed) in zip(windows, draws, strict=True):
            rng = np.random.default_rng([*seed, index]) if seed and (self.crop or self.flip) else None
            with open_entry(self.entries[index]) as entry:
                _read_into(window, entry, self.form, rng, self.crop, self.flip)

    def _inputs(self, draws: Sequence[Draw]) -> Tensor:
        self.decode_into(windows := self.empty(len(draws)), draws)
        return torch.from_numpy(windows)


def empty_frames(shape: Sequence[int], modality: str) -> np.ndarray:
    return np.empty((*shape, CHANNELS[modality]), np.uint8 if modality == "rgb" else np.int16)


def codec_of(frames: np.ndarray) -> ModuleType:
    return frame_codec if frames.dtype == np.uint8 else flow_codec


def frame_shape_of(blocks: Blocks, form: Preprocessing) -> tuple[int, int]:
    """The (H, W) of a cached clip."""
    return (form.size, form.size) if form.aspect == 1 else frame_codec.shape_of(blocks[0], form.size)


def _read_into(
    window: np.ndarray, blocks: Blocks, form: Preprocessing, rng: np.random.Generator | None, crop: bool, flip: bool
) -> None:
    codec, (height, width) = codec_of(window), frame_shape_of(blocks, form)
    room = np.array([form.slack(len(blocks)), height - form.crop, width - form.crop])
    centre = (room // 2).tolist()
    *place, mirror = rng.integers([*room + 1, 2]).tolist() if rng else [*centre, 0]
    start, top, left = place if crop else centre
    for out, index in zip(window, form.frame_indices(len(blocks), start, rng if crop else None), strict=True):
        codec.decode_into(out, blocks[index], form.size, top, left, flip and bool(mirror))


def window_of(blocks: Blocks, form: Preprocessing, modality: str) -> np.ndarray:
    """The test window that the cache would give for these encoded frames, or this encoded flow."""
    window = empty_frames(form.shape, modality)
    _read_into(window, blocks, form, None, False, False)
    return window


def windows_in(
    frames: list[bytes],
    form: Preprocessing,
    modalities: Sequence[str],
    flow: list[bytes] | None = None,
    threads: int = 1,
) -> dict[str, np.ndarray]:
    """Each modality's test window of these encoded frames. Their flow is computed, unless it is given."""
    if "flow" in modalities and flow is None:
        from bustle.data.cache.flow import flow_blocks

        flow = list(flow_blocks(frames, form.size, threads))
    return {name: window_of(frames if name == "rgb" else flow or [], form, name) for name in modalities}


def _as_built(batch: Batch) -> Batch:
    return batch


def loader(dataset: Dataset[Batch], batch: int, workers: int, **order: Any) -> DataLoader:
    return DataLoader(
        dataset,
        batch_size=batch,
        collate_fn=_as_built,  # type: ignore[arg-type]
        num_workers=workers,
        multiprocessing_context=start_method(workers),
        persistent_workers=workers > 0,
        pin_memory=torch.cuda.is_available(),
        generator=torch.Generator(),  # Or starting a loader would draw from dropout's random numbers.
        **order,
    )


def each_once(dataset: Labelled) -> list[Draw]:
    return [(index, None) for index in range(len(dataset))]


def drawn(dataset: Labelled, draws: Sequence[Draw]) -> Dataset[Batch]:
    """These draws as a dataset with plain indices, whose sampler Lightning is free to replace."""
    return Subset(dataset, draws)  # type: ignore[arg-type]


def in_order(dataset: Labelled, batch: int, workers: int = 0) -> DataLoader:
    """Each clip once, without augmentation."""
    return loader(drawn(dataset, each_once(dataset)), batch, workers)
