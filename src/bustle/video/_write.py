"""Encoding H.264 that a browser plays."""

import itertools
import os
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import av
import numpy as np
from av.video.reformatter import Colorspace

from bustle.support.files import atomic
from bustle.video._frame import with_even_sides

if TYPE_CHECKING:
    from bustle.video._canvas import Canvas

# A third of the time of "veryfast". These two tools are cheap, and win back some of what "ultrafast" loses.
QUICK = {"preset": "ultrafast", "x264-params": "cabac=1:deblock=0,0"}
# With AVX-512, x264's own rate control gives other bytes each time, unless it is told to be independent of the CPU.
_CAREFUL = {"preset": "veryfast", "x264-params": "cpu-independent=1"}
_TICK = Fraction(1, 12000)  # Seconds. The longest pause must fit into MP4's 31 bits.


def _stamped(pictures: Iterable[av.VideoFrame], times: Iterable[float]) -> Iterator[av.VideoFrame]:
    last = -1
    for picture, time in zip(pictures, times, strict=False):
        last = max(round(time / _TICK), last + 1)
        picture.pts, picture.time_base = last, _TICK
        yield picture


def write(
    path: str | os.PathLike[str],
    frames: Iterable["np.ndarray | Canvas"],
    *,
    fps: float | Fraction,
    crf: int = 20,
    comment: str = "",
    quick: bool = False,
    times: Iterable[float] | None = None,
) -> None:
    """Write uint8 RGB frames (H, W, 3), or canvases. An odd side grows by one pixel.

    `quick` is for a copy that is only looked at: it encodes faster and on threads of its own, into a larger file.
    `times` gives each frame's time in seconds, for a variable rate. A pause then costs nothing.
    """
    pictures = (with_even_sides(frame) if isinstance(frame, np.ndarray) else frame.picture() for frame in frames)
    first = next(pictures, None)
    if first is None:
        raise ValueError("a video needs at least one frame")
    with atomic(Path(path)) as partial, av.open(f"file:{partial}", "w") as container:
        container.metadata["comment"] = comment
        stream = container.add_stream(
            "libx264",
            rate=Fraction(fps).limit_denominator(1001),
            options={"crf": str(crf)} | (QUICK if quick else _CAREFUL),
        )
        codec = stream.cctx
        codec.height, codec.width, codec.pix_fmt = first.height, first.width, "yuv420p"
        # Always named, or players would take a large picture for BT.709.
        codec.colorspace = first.colorspace if first.colorspace == Colorspace.ITU709 else Colorspace.ITU601
        # A fixed number gives the same bytes on any number of cores.
        codec.thread_type, codec.thread_count = "FRAME", 4 if quick else 1
        queued: Iterable[av.VideoFrame] = itertools.chain([first], pictures)
        if times is not None:
            codec.time_base, queued = _TICK, _stamped(queued, times)
        for picture in itertools.chain(queued, [None]):
            for packet in stream.encode(picture):
                if times is not None:
                    packet.duration = round(1 / (fps * _TICK))  # Without one, the last frame would be cut off.
                container.mux(packet)
