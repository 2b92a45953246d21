"""Whether the cache has room for a stage, asked before the stage starts."""

import shutil
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from bustle.data.manifest import Sample
from bustle.data.recordings import timeline_of
from bustle.support.errors import BustleError, UnreadableVideo
from bustle.support.files import cache_root
from bustle.support.progress import size

# Typical of real footage; `bustle bench` measures them.
FRAME_BYTES_A_PIXEL, FLOW_BYTES_A_PIXEL = 1.15, 0.6


def typical_length(samples: Sequence[Sample]) -> tuple[float, float]:
    """Mean frames and seconds of a clip, from a few of them."""
    lengths = []
    for sample in samples[:: max(len(samples) // 20, 1)]:
        with suppress(UnreadableVideo):
            line = timeline_of(sample.path)
            if count := len(line.times[sample.start : sample.end]):
                lengths.append((count, line.footage(sample.start, sample.start + count)))
    found = np.array(lengths or [(100, 4)])
    frames, seconds = np.minimum(found, 10 * np.median(found, 0)).mean(0)  # One long video is not typical.
    return frames, seconds


def require_disk_space(what: str, needed: float) -> None:
    if needed > (free := shutil.disk_usage(cache_root()).free):
        raise BustleError(
            f"The {what} will take about {size(needed)}, and {cache_root()} has only {size(free)} free. "
            "Run `bustle cache prune`, set BUSTLE_CACHE to another disk, or pass scale=small."
        )
