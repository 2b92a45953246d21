"""Encoding H.264 that a browser plays."""

import itertools
import os
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from bustle.files import atomic


def write(
    path: str | os.PathLike[str],
    frames: Iterable[np.ndarray],
    *,
    fps: float | Fraction,
    crf: int = 20,
    comment: str = "",
) -> None:
    """Write uint8 RGB frames (H, W, 3). An odd side grows by one pixel, which 4:2:0 needs."""
    remaining = iter(frames)
    first = next(remaining, None)
    if first is None:
        raise ValueError("a video needs at least one frame")
    padding = [(0, first.shape[0] % 2), (0, first.shape[1] % 2), (0, 0)]
    with atomic(Path(path)) as partial, av.open(f"file:{partial}", "w") as container:
        container.metadata["comment"] = comment
        stream = container.add_stream(
            "libx264",
            rate=Fraction(fps).limit_denominator(1001),
            options={"crf": str(crf), "preset": "veryfast"},
        )
        stream.height, stream.width = (side + side % 2 for side in first.shape[:2])
        stream.pix_fmt = "yuv420p"
        stream.codec_context.thread_count = 1  # The same bytes on any number of cores.
        for frame in itertools.chain([first], remaining):
            even = np.pad(frame, padding, mode="edge") if any(extra for _, extra in padding) else frame
            container.mux(stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))
        container.mux(stream.encode())
