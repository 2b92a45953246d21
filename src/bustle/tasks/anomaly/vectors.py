"""The supervised method's inputs: each frame's motion vectors, cached, and drawn as images on the device."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from bustle.data.cache.entries import content_key, create_entry, entry_path, is_cached
from bustle.data.cache.ingest import Clip
from bustle.data.cache.sharing import fill
from bustle.data.datasets import Draw, Labelled
from bustle.data.recordings import timeline_of
from bustle.models.fcnn import IMAGES, DrawVectors, motion_vectors
from bustle.support.parallel import cores, one_torch_thread
from bustle.tasks.anomaly.sampling import Described, Sampling
from bustle.training.model_spec import ModelSpec

if TYPE_CHECKING:
    from bustle.video import Frame


class CachedVectors(Labelled):
    def __init__(self, places: Sequence[tuple[Path, int]], labels: Sequence[int], side: int) -> None:
        super().__init__(labels)
        self._places, self._side = places, side

    def _inputs(self, draws: Sequence[Draw]) -> Tensor:
        count = 2 * self._side**2
        places = (self._places[index] for index, _ in draws)
        vectors = [np.fromfile(entry, np.float16, count, offset=2 * count * frame) for entry, frame in places]
        return torch.from_numpy(np.stack(vectors).reshape(-1, self._side, self._side, 2))


@dataclass(frozen=True)
class VectorModelSpec(ModelSpec):
    """Its samples are single frames. The image's side is `clip.size`."""

    sampling: Sampling = field(kw_only=True)
    image: str = field(default="strokes", kw_only=True)  # For stored weights that name none.

    @property
    def drawing(self) -> type[DrawVectors]:
        return IMAGES[self.image]

    @property
    def side(self) -> int:
        """In vectors."""
        return self.clip.size // self.drawing.tile

    def header(self, folder: Path) -> dict[str, Any]:
        return {name: value for name, value in super().header(folder).items() if name != "mean_and_std"}

    def describe(self, frames: Tensor, flow: Tensor | None) -> Tensor:
        assert flow is not None
        return motion_vectors(flow, self.side).half()

    def vectors(self, frames: Iterable["Frame"], chunk: int, threads: int) -> Iterator[Described]:
        return self.sampling.described(
            frames, self.describe, history=1, flow=self.drawing.flow, chunk=chunk, threads=threads
        )

    def _entry(self, video: Path) -> Path:
        settings = asdict(self.sampling), asdict(self.drawing.flow), self.clip.size, self.side
        return entry_path("vectors", content_key(video), *settings)

    def fill_cache(self, clips: Sequence[Clip], device: str) -> None:
        """A block for every frame. One that is dropped or lost takes a neighbour's."""
        paths = dict.fromkeys(clip.sample.path for clip in clips)
        missing = {entry: path for path in paths if not is_cached(entry := self._entry(path))}

        def compute(path: Path) -> None:
            from bustle.video import decode, unbroken

            line, threads = timeline_of(path), max(cores() // len(missing), 1)
            with create_entry(self._entry(path)) as entry:
                for run in unbroken(decode(path)):
                    for found in self.vectors(run, 16, threads):
                        block = found.values.numpy().tobytes()
                        for _ in range(line.index_at(found.end) - len(entry)):
                            entry.append(block)
                for _ in range(len(line) - len(entry)):
                    entry.append(block)

        with one_torch_thread():
            fill("Computing motion vectors", missing, compute)

    def dataset(self, clips: Sequence[Clip], labels: Sequence[int]) -> Labelled:
        entries = {path: self._entry(path) for path in {clip.sample.path for clip in clips}}
        return CachedVectors([(entries[c.sample.path], c.sample.start) for c in clips], labels, self.side)

    def to_input(self) -> Callable[[Tensor], Tensor]:
        return self.drawing()
