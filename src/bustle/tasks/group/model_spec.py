"""A group classifier's inputs: windows cut around each group, and bags of them for clips."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from bustle.data.cache import frame_codec
from bustle.data.cache.detections import for_each_clip
from bustle.data.cache.entries import Blocks, create_entry, entry_path, is_cached, open_entry
from bustle.data.cache.features import encode_clip
from bustle.data.cache.ingest import Clip
from bustle.data.datasets import Draw, Labelled
from bustle.data.preprocessing import Preprocessing
from bustle.models.by_groups import ByGroups
from bustle.people.spans import Span
from bustle.support.errors import BustleError
from bustle.support.files import copy_file
from bustle.support.parallel import one_torch_thread
from bustle.tasks.group.people import People
from bustle.training.model_spec import ModelSpec
from bustle.training.weights import DETECTOR_FILE

if TYPE_CHECKING:
    from bustle.video import Box, Frame


def windows(span: Span, form: Preprocessing) -> dict[int, list[list[bytes]]]:
    """Each group's windows, encoded as the cache would hold them.

    A model of single pictures gets one for each frame, and the frames vote. Any other gets the span whole.
    """
    from bustle.video import crop

    blocks: dict[int, list[bytes]] = {name: [] for name in span.groups}
    steady = {name: span.box_xywh(name) for name in span.groups}
    for index, step in enumerate(span.steps if blocks else []):
        picture = step.frame.rgb()  # One at a time: a span of 4K frames would take gigabytes.
        for name, present in span.groups.items():
            if form.frames > 1 or index in present:
                box = steady[name] if form.frames > 1 else span.box_xywh(name, index)
                blocks[name].append(frame_codec.encode(crop(picture, box, form.frame_shape(picture.shape[:2], box))))
    return {name: [own] if form.frames > 1 else [[block] for block in own] for name, own in blocks.items()}


class Bags(Labelled):
    """For each clip, the features of every group in every span."""

    def __init__(self, entries: Sequence[Path], labels: Sequence[int], shape: Sequence[int]) -> None:
        super().__init__(labels)
        self._bags = []
        for path in entries:
            with open_entry(path) as entry:
                content = b"".join(entry[index] for index in range(len(entry)))
            self._bags.append(torch.from_numpy(np.frombuffer(content, np.float32).reshape(-1, *shape).copy()))

    @property
    def features(self) -> Tensor:
        if len(features := torch.cat(self._bags)) < 2:
            raise BustleError("The detector found nobody in the training clips.")
        return features

    def _inputs(self, draws: Sequence[Draw]) -> Tensor:
        bags = [self._bags[index] for index, _ in draws]
        nobody = torch.full((1, *bags[0].shape[1:]), torch.nan)
        return nn.utils.rnn.pad_sequence([*bags, nobody], batch_first=True, padding_value=torch.nan)[:-1]


@dataclass(frozen=True)
class GroupModelSpec(ModelSpec):
    """Trained on crops, which go through the cache as any clips do."""

    people: People = field(kw_only=True)

    def header(self, folder: Path) -> dict[str, Any]:
        header = super().header(folder)
        header["people"]["detector"].pop("path", None)
        if model := self.people.model_file():
            copy_file(model, folder / DETECTOR_FILE)
        return header

    def about_window(self) -> dict[str, Any]:
        return {"people": asdict(self.people.rules), "window": "cropped to one group"}

    def features(self, window: Blocks, box_xywh: "Box", encoder: nn.Module) -> np.ndarray:
        return encode_clip(window, self.clip, encoder)


@dataclass(frozen=True)
class BagModelSpec(GroupModelSpec):
    """Trained on whole clips. Its encoder is also told the size of each crop."""

    in_bags = True

    def features(self, window: Blocks, box_xywh: "Box", encoder: nn.Module) -> np.ndarray:
        return encode_clip(window, self.clip, encoder, box_xywh[2:])

    def _entries(self, clips: Sequence[Clip]) -> list[Path]:
        assert self.encoder
        settings = asdict(self.clip), self.encoder.key()
        return [entry_path("bags", self.people.key(clip), *settings) for clip in clips]

    def fill_cache(self, clips: Sequence[Clip], device: str) -> None:
        entries = dict(zip(clips, self._entries(clips), strict=True))
        if not (missing := [clip for clip in clips if not is_cached(entries[clip])]):
            return
        assert self.encoder
        encoder = self.encoder.load(device)
        blank = frame_codec.encode(np.zeros((self.clip.size, self.clip.size, 3), np.uint8))
        shape = self.features([blank], (0, 0, 1, 1), encoder).shape

        def compute(clip: Clip, frames: Iterator["Frame"]) -> None:
            with create_entry(entries[clip]) as entry:
                entry.facts["shape"] = shape
                for span in self.people.finder.spans(clip, self.clip.filled(frames), self.people.rules, self.clip.fps):
                    for name, (window,) in windows(span, self.clip).items():
                        entry.append(self.features(window, span.box_xywh(name), encoder).tobytes())

        with one_torch_thread():
            for_each_clip("Describing groups", missing, compute, entries.__getitem__)

    def dataset(self, clips: Sequence[Clip], labels: Sequence[int]) -> Labelled:
        entries = self._entries(clips)
        with open_entry(entries[0]) as entry:
            return Bags(entries, labels, entry.facts["shape"])

    def input_shape(self, batch: Tensor) -> list[int]:
        return list(batch.shape[2:])

    def network(self, input_shape: Sequence[int]) -> nn.Module:
        return ByGroups(super().network(input_shape), list(self.classes).index(self.people.normal))

    def head(self, network: nn.Module) -> nn.Module:
        return network.get_submodule("head")


KINDS: dict[str, type[GroupModelSpec]] = {"crop": GroupModelSpec, "clip": BagModelSpec}  # By `group.unit`.
