"""`embedding.csv`: a map of the test clips' features."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bustle.data.cache.ingest import Clip
from bustle.evaluation.tsne import tsne
from bustle.support.sheets import write_rows


def write_embedding(folder: Path, clips: Sequence[Clip], features: np.ndarray | None, seed: int) -> None:
    """Write the t-SNE of the last layer's input."""
    if features is None or len(features) < 4 or features.shape[1] < 2 or not np.ptp(features, axis=0).any():
        return
    rows = (
        {"id": clip.sample.id, "label": clip.sample.label, "x": round(x, 3), "y": round(y, 3)}
        for clip, (x, y) in zip(clips, tsne(features, seed).tolist(), strict=True)
    )
    write_rows(folder / "embedding.csv", ["id", "label", "x", "y"], rows)
