"""Whether the cache has room for a stage, asked before the stage starts."""

import shutil
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from bustle.data.manifest import Sample
from bustle.support.errors import BustleError
from bustle.support.files import cache_root
from bustle.support.progress import size

# Typical of real footage; `bustle bench` measures them.
FRAME_BYTES_A_PIXEL, FLOW_BYTES_A_PIXEL = 1.15, 0.6


def typical_length(samples: Sequence[Sample]) -> tuple[float, float]:
    """Mean frames and seconds of a clip, from a few headers."""
    lengths = []
    for sample in samples[:: max(len(samples) // 20, 1)]:
        with suppress(BustleError, ImportError):
            from bustle.video import estimate_length

            frames, fps = estimate_length(sample.path)
            frames = sample.end - sample.start if sample.end else frames
            lengths.append((frames, frames / fps))
    claimed = np.array(lengths or [(100, 4)])
    frames, seconds = np.minimum(claimed, 10 * np.median(claimed, 0)).mean(0)  # A header may claim anything.
    return frames, seconds


def require_disk_space(what: str, needed: float) -> None:
    if needed > (free := shutil.disk_usage(cache_root()).free):
        raise BustleError(
            f"The {what} will take about {size(needed)}, and {cache_root()} has only {size(free)} free. "
            "Run `bustle cache prune`, set BUSTLE_CACHE to another disk, or pass scale=small."
        )
