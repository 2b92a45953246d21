"""The test clips' features, in `features.safetensors`, and a map of them, in `embedding.csv`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from bustle.data.cache.ingest import Clip
from bustle.evaluation.tsne import tsne
from bustle.support.files import atomic
from bustle.support.sheets import write_rows

FEATURES = "features.safetensors"


def _save(folder: Path, features: np.ndarray, folds: np.ndarray) -> None:
    with atomic(folder / FEATURES) as partial:
        partial.write_bytes(save({"features": np.ascontiguousarray(features, np.float32), "fold": folds}))


def write_features(folder: Path, by_fold: Sequence[np.ndarray | None]) -> None:
    """Store what the last layer was given for each test clip, if the network has such a layer."""
    if len(found := [own for own in by_fold if own is not None]) == len(by_fold):
        _save(folder, np.concatenate(found), np.arange(len(found)).repeat([len(own) for own in found]))


def join_features(folder: Path, streams: Sequence[Path]) -> None:
    """Store the streams' features side by side."""
    if all((stream / FEATURES).is_file() for stream in streams):
        stored = [load_file(stream / FEATURES) for stream in streams]
        _save(folder, np.hstack([own["features"] for own in stored]), stored[0]["fold"])


def write_embedding(folder: Path, clips: Sequence[Clip], features: np.ndarray | None, seed: int) -> None:
    """Write the t-SNE of the last layer's input."""
    if features is None or len(features) < 4 or features.shape[1] < 2 or not np.ptp(features, axis=0).any():
        return
    rows = (
        {"id": clip.sample.id, "label": clip.sample.label, "x": round(x, 3), "y": round(y, 3)}
        for clip, (x, y) in zip(clips, tsne(features, seed).tolist(), strict=True)
    )
    write_rows(folder / "embedding.csv", ["id", "label", "x", "y"], rows)
