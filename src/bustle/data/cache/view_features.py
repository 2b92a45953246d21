"""The cache's stage for a frozen network's features of several views, so that other seeds and losses cost little."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor

from bustle.data.cache.entries import create_entry, entry_path, is_cached, open_entry
from bustle.data.cache.sharing import fill
from bustle.data.preprocessing import Preprocessing
from bustle.data.view_batches import CountedViews, DecodedViews
from bustle.data.views import Views
from bustle.support.parallel import one_torch_thread

Encode = Callable[[Tensor], Tensor]  # One view (T, H, W, 3) -> its features.


def view_features(
    sources: Sequence[str], form: Preprocessing, views: Views, encoder_key: str, load: Callable[[], Encode]
) -> Iterator[CountedViews]:
    """The features of each clip's distinct views. `load` is called only if some are not cached yet."""
    settings = encoder_key, asdict(form), asdict(views)
    entries = {source: entry_path("features", form.frames_entry(source).name, *settings) for source in sources}
    if missing := {entry: source for source, entry in entries.items() if not is_cached(entry)}:
        encode = load()

        def compute(source: str) -> None:
            with open_entry(form.frames_entry(source)) as frames:
                decoded = DecodedViews.of(frames, form, "rgb", views)
            with torch.inference_mode(), create_entry(entries[source]) as entry:
                features = torch.stack([encode(window) for window in decoded.windows("cpu")]).float().numpy()
                entry.append(features.tobytes())
                entry.facts |= {"shape": features.shape, "counts": decoded.counts}

        with one_torch_thread():
            fill(f"Computing the features of {views} views", missing, compute)

    def read(source: str) -> CountedViews:
        with open_entry(entries[source]) as entry:
            features = np.frombuffer(entry[0], np.float32).reshape(entry.facts["shape"])
            return torch.from_numpy(features.copy()), entry.facts["counts"]

    return map(read, sources)
