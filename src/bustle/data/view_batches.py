"""Batches of the views of cached clips. A frame is decoded once, however many views hold it."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from bustle.data.cache.entries import Blocks, open_entry
from bustle.data.datasets import Batch, CachedClips, codec_of, empty_frames, frame_shape_of
from bustle.data.preprocessing import Preprocessing
from bustle.data.views import View, Views
from bustle.support.parallel import cores, thread_map

CountedViews = tuple[Iterable[Tensor], Sequence[int]]  # One clip's distinct views, and how often each counts.
_MOST_THREADS = 8  # Each holds a clip's frames.


@dataclass(frozen=True)
class DecodedViews:
    """One clip's distinct views, over just those frames and pixels that they need."""

    frames: Tensor
    views: Sequence[View]
    counts: Sequence[int]  # How many of the views asked for each stands for.
    crop: int

    @classmethod
    def of(cls, blocks: Blocks, form: Preprocessing, modality: str, views: Views) -> "DecodedViews":
        found = views.of(form, len(blocks), frame_shape_of(blocks, form))
        indices, tops, lefts = zip(*found, strict=True)
        wanted, top, left = np.unique(indices), min(tops), min(lefts)
        shape = len(wanted), max(tops) - top + form.crop, max(lefts) - left + form.crop
        frames = empty_frames(shape, modality)
        for out, index in zip(frames, wanted.tolist(), strict=True):
            codec_of(frames).decode_into(out, blocks[index], form.size, top, left)
        own = [View(tuple(wanted.searchsorted(v.frames).tolist()), v.top - top, v.left - left) for v in found]
        return cls(torch.from_numpy(frames), own, list(found.values()), form.crop)

    def windows(self, device: str) -> Iterator[Tensor]:
        """Each view (T, H, W, C). They are cut on the device, which spares sending it a frame twice."""
        frames, crop = self.frames.to(device), self.crop
        for own, top, left in self.views:  # Indexing with a list would take seven times as long.
            yield frames[:, top : top + crop, left : left + crop].index_select(0, torch.tensor(own, device=device))


def batches_of(clips: Iterable[CountedViews], size: int) -> Iterator[Batch]:
    """From each clip's views and their counts. In place of labels, a batch has each view's clip and count."""
    each = (
        (view, (clip, count))
        for clip, (views, counts) in enumerate(clips)
        for view, count in zip(views, counts, strict=True)
    )
    for batch in itertools.batched(each, size):
        views, owners = zip(*batch, strict=True)
        yield torch.stack(views), torch.tensor(owners)


def views_of(clips: CachedClips, views: Views, device: str) -> Iterator[CountedViews]:
    """Each clip's views and their counts. Threads decode the next clips meanwhile."""

    def decoded(path: Path) -> DecodedViews:
        with open_entry(path) as entry:
            return DecodedViews.of(entry, clips.form, clips.modality, views)

    each = thread_map(decoded, clips.entries, min(cores(), _MOST_THREADS), ahead=1)
    return ((own.windows(device), own.counts) for own in each)
