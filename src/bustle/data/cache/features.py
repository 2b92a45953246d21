"""The cache's feature stage: one array a clip, from a frozen encoder.

An encoder has `frames_wanted(length)`, which gives an array of frame indices, and a forward pass from those
frames (uint8 RGB, on the CPU) to features of a fixed shape.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bustle.data.cache import frame_codec
from bustle.data.cache.entries import Blocks, create_entry, entry_path, is_cached, open_entry
from bustle.data.cache.sharing import fill
from bustle.data.datasets import Draw, Labelled
from bustle.data.preprocessing import Preprocessing
from bustle.support.parallel import one_torch_thread


def _entry(source: str, form: Preprocessing, encoder_key: str) -> Path:
    return entry_path("features", form.frames_entry(source).name, encoder_key)


def frames_in(blocks: Blocks, wanted: np.ndarray, size: int) -> torch.Tensor:
    """uint8 RGB squares, in the arrangement of the indices `wanted`."""
    frames = np.empty((*wanted.shape, size, size, 3), np.uint8)
    for position, index in np.ndenumerate(wanted):
        frame_codec.decode_centre_into(frames[position], blocks[index])
    return torch.from_numpy(frames)


def encode_clip(blocks: Blocks, form: Preprocessing, encoder: Any, *context: object) -> np.ndarray:
    with torch.inference_mode():
        frames = frames_in(blocks, encoder.frames_wanted(len(blocks)), form.size)
        return encoder(frames, *context).float().cpu().numpy()


def fill_features(sources: Iterable[str], form: Preprocessing, encoder_key: str, load: Callable[[], Any]) -> None:
    missing = {entry: source for source in sources if not is_cached(entry := _entry(source, form, encoder_key))}
    if not missing:
        return
    encoder = load()

    def compute(source: str) -> None:
        with open_entry(form.frames_entry(source)) as frames, create_entry(_entry(source, form, encoder_key)) as entry:
            entry.append((features := encode_clip(frames, form, encoder)).tobytes())
            entry.facts["shape"] = features.shape

    with one_torch_thread():
        fill("Computing features", missing, compute)


class CachedFeatures(Labelled):
    def __init__(self, sources: Sequence[str], labels: Sequence[int], form: Preprocessing, encoder_key: str) -> None:
        super().__init__(labels)
        features = []
        for source in sources:
            with open_entry(_entry(source, form, encoder_key)) as entry:
                features.append(np.frombuffer(entry[0], np.float32).reshape(entry.facts["shape"]))
        self.features = torch.from_numpy(np.stack(features))

    def _inputs(self, draws: Sequence[Draw]) -> torch.Tensor:
        return self.features[[index for index, _ in draws]]
