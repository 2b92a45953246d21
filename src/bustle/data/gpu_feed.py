"""Keeping a GPU fed with cached clips.

A `DataLoader` has each worker build a whole batch, then copies it to fresh shared memory and again to pinned memory.
At 150 MB a batch, that takes longer than the training step. Here the workers share out each batch, and decode it
straight into memory that they all keep.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import BatchSampler, DataLoader, Dataset

from bustle.support.parallel import start_method

if TYPE_CHECKING:
    from bustle.data.datasets import Batch, CachedClips, Draw

_BYTES_A_JOB = 8 << 20  # Less would cost more in messages than it gains in balance.
_JOBS_AHEAD = 3  # For each worker.
_STEPS_AHEAD = 2
_SHARE_OF_MEMORY = 0.05

Job = tuple[int, int, Sequence["Draw"], list[int] | None]  # Slot, offset, draws; on a batch's last job, its indices.


class _Decoder(Dataset[Any]):
    def __init__(self, clips: "CachedClips", slots: Tensor) -> None:
        self._clips, self._slots = clips, slots

    def __getitem__(self, job: Job) -> Any:
        slot, offset, draws, indices = job
        self._clips.decode_into(self._slots[slot, offset : offset + len(draws)].numpy(), draws)
        return slot, indices


class _Jobs:
    def __init__(self, batches: Iterable[Sequence["Draw"]], clips_a_job: int, slots: int) -> None:
        self._batches, self._clips_a_job, self._slots = batches, clips_a_job, slots

    def __iter__(self) -> Iterator[Job]:
        for number, draws in enumerate(self._batches):
            for start in range(0, len(draws), self._clips_a_job):
                stop = start + self._clips_a_job
                indices = [index for index, _ in draws] if stop >= len(draws) else None
                yield number % self._slots, start, draws[start:stop], indices


def _unchanged(item: Any) -> Any:
    return item


class Streamed:
    """Batches whose clips are on the device. Their labels stay on the CPU."""

    def __init__(self, clips: "CachedClips", batches: BatchSampler, workers: int, device: str) -> None:
        self.batch_sampler, self._labels, self._device = batches, clips.labels, device
        window = torch.from_numpy(clips.empty(1))[0]
        clips_a_job = math.ceil(_BYTES_A_JOB / window.nbytes)
        jobs_a_batch = math.ceil(batches.batch_size / clips_a_job)
        # The jobs under way never reach the slot that is being copied.
        slots = min(math.ceil(workers * _JOBS_AHEAD / jobs_a_batch) + 1, len(batches))
        self._slots = window.new_empty(slots, batches.batch_size, *window.shape).share_memory_()
        self._jobs = DataLoader(
            _Decoder(clips, self._slots),
            batch_size=None,
            sampler=_Jobs(batches, clips_a_job, slots),  # type: ignore[arg-type]
            collate_fn=_unchanged,
            num_workers=workers,
            multiprocessing_context=start_method(workers),
            prefetch_factor=_JOBS_AHEAD if workers else None,
            persistent_workers=workers > 0,
            generator=torch.Generator(),  # Or starting a loader would draw from dropout's random numbers.
        )

    def close(self) -> None:
        """Left to the garbage collector, each worker would take five seconds to stop."""
        if (running := cast(Any, self._jobs._iterator)) is not None:
            running._shutdown_workers()
            self._jobs._iterator = None

    def __len__(self) -> int:
        return len(self.batch_sampler)

    def __iter__(self) -> Iterator["Batch"]:
        decoded = (
            (self._slots[slot, : len(indices)], self._labels[indices]) for slot, indices in self._jobs if indices
        )
        if self._device != "cuda":
            yield from ((clips.to(self._device, copy=True), labels) for clips, labels in decoded)
            return
        copies = torch.cuda.Stream()  # Of its own, so that a batch arrives while the last one trains.
        steps: deque[torch.cuda.Event] = deque()
        for clips, labels in decoded:
            with torch.cuda.stream(copies):
                clips = clips.cuda()
            clips.record_stream(torch.cuda.current_stream())
            yield clips, labels
            steps.append(torch.cuda.current_stream().record_event())
            if len(steps) >= _STEPS_AHEAD:
                steps.popleft().synchronize()


class Resident:
    """Clips that are the same in every epoch, decoded once and kept on the device."""

    def __init__(self, clips: "CachedClips", batches: BatchSampler, workers: int, device: str) -> None:
        self.batch_sampler, self._labels = batches, clips.labels
        in_order = BatchSampler([(index, None) for index in range(len(clips))], batches.batch_size, False)  # type: ignore[misc]
        self._clips = torch.cat([windows for windows, _ in Streamed(clips, in_order, workers, device)])

    def __len__(self) -> int:
        return len(self.batch_sampler)

    def __iter__(self) -> Iterator["Batch"]:
        batches: list[Any] = list(self.batch_sampler)
        order = torch.from_numpy(np.array([index for draws in batches for index, _ in draws]))
        size = self.batch_sampler.batch_size
        for indices, labels in zip(
            order.to(self._clips.device).split(size), self._labels[order].split(size), strict=True
        ):
            yield self._clips.index_select(0, indices), labels


def feed(clips: "CachedClips", batches: BatchSampler, workers: int, *, repeated: bool) -> Streamed | Resident:
    """To a CUDA GPU. `repeated` says that every epoch asks for the same windows."""
    fits = len(clips) * clips.empty(1).nbytes < _SHARE_OF_MEMORY * torch.cuda.mem_get_info()[0]
    return (Resident if repeated and fits else Streamed)(clips, batches, workers, "cuda")
