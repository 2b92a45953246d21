"""The one preprocessing of `task=anomaly`, which is stored with the weights: which frames, and at what size."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from bustle.data.manifest import Sample
from bustle.data.recordings import timeline_of
from bustle.flow import LucasKanadeSettings, lucas_kanade
from bustle.support.errors import BustleError
from bustle.support.parallel import thread_map
from bustle.support.timeline import DEFAULT_FPS
from bustle.tasks.anomaly.settings import AnomalyTraining

if TYPE_CHECKING:
    from bustle.video import Frame

Describe = Callable[[Tensor, Tensor | None], Tensor]
_MOST_PIXELS = 4096 * 4096


@dataclass(frozen=True)
class Described:
    start: float  # The time that it stands for, which covers the frames dropped after it.
    end: float
    values: Tensor


@dataclass(frozen=True)
class Sampling:
    height: int
    width: int
    fps: float | None  # None for folders of images, which have no clock: then every frame counts as one step.
    native_fps: float = DEFAULT_FPS
    interpolated: bool = False  # Whether slower footage gets frames between its own. Earlier releases made none.

    def __post_init__(self) -> None:
        if self.height * self.width > _MOST_PIXELS:
            raise BustleError(
                f"Frames of {self.width}×{self.height} are past the limit of {_MOST_PIXELS:,} pixels. "
                "Lower anomaly.pixels."
            )

    @classmethod
    def suiting(cls, samples: Sequence[Sample], settings: AnomalyTraining) -> "Sampling":
        """The commonest size, shrunk to the limit; and every n-th frame, so that steps are even."""
        lines = [timeline_of(path) for path in dict.fromkeys(sample.path for sample in samples)]
        ((height, width), _), *_ = Counter(line.shape for line in lines).most_common()
        shrink = min(math.sqrt(settings.pixels / (height * width)), 1)
        height, width = (max(round(side * shrink / 8) * 8, 32) for side in (height, width))
        native = 1 / median_low(line.step for line in lines)
        fps = None if samples[0].path.is_dir() else native / math.ceil(native / settings.fps - 0.01)
        return cls(height, width, fps, native, interpolated=True)

    @property
    def step(self) -> float:
        return 1 / (self.fps or self.native_fps)

    def kept(self, frames: Iterable["Frame"]) -> Iterator[tuple["Frame", float]]:
        """The sampled frames, each with the end of its time. None is repeated: that would read as standing still."""
        from bustle.video import Resampler
        from bustle.video.retiming import filled_in

        clock, held, frame = Resampler(self.fps), None, None
        for frame in filled_in(frames, self.fps) if self.interpolated else frames:
            if clock.repeats(frame):
                yield from [(held, frame.time)] if held else []
                held = frame
        if held and frame:
            yield held, frame.time + frame.duration

    def inputs(
        self, frames: Sequence["Frame"], *, flow: LucasKanadeSettings | None, pinned: bool = False
    ) -> tuple[Tensor, Tensor | None]:
        """Grey frames, and perhaps the flow between them, in pixels a step whatever their true spacing.

        `pinned` is for a GPU: from pageable memory, large frames take longer to copy than to describe.
        """
        grey = torch.empty(len(frames), self.height, self.width, dtype=torch.uint8, pin_memory=pinned)
        for frame, out in zip(frames, grey.numpy(), strict=True):
            frame.grey((self.height, self.width), out)
        if not flow:
            return grey, None
        fields = lucas_kanade(grey.numpy(), flow, threads=1)
        if self.fps:
            steps = np.diff([frame.time for frame in frames]) * self.fps
            fields /= np.where(steps > 0, steps, 1).astype(np.float32)[:, None, None, None]
        return grey, torch.from_numpy(fields)

    def described(
        self,
        frames: Iterable["Frame"],
        describe: Describe,
        *,
        history: int,
        flow: LucasKanadeSettings | None,
        chunk: int,
        threads: int,
        pinned: bool = False,
    ) -> Iterator[Described]:
        """A description of each sampled frame. The first also stands for those before it, with too little history."""

        def chunks() -> Iterator[tuple[list[tuple["Frame", float]], bool]]:
            held, first = [], True
            for kept in self.kept(frames):
                held.append(kept)
                if len(held) == history + chunk:
                    yield held, first
                    held, first = held[chunk:], False
            if held and (first or len(held) > history):
                yield held[:1] * (history + 1 - len(held)) + held, first

        def work(item: tuple[list[tuple["Frame", float]], bool]) -> list[Described]:
            kept, first = item
            with torch.no_grad():
                values = describe(*self.inputs([frame for frame, _ in kept], flow=flow, pinned=pinned))
            starts = [frame.time for frame, _ in kept[history:]]
            starts[0] = kept[0][0].time if first else starts[0]
            return list(map(Described, starts, (end for _, end in kept[history:]), values))

        for found in thread_map(work, chunks(), threads, ahead=1):
            yield from found
