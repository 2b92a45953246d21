"""The cache's flow stage: TV-L1 between consecutive cached frames."""

from collections.abc import Iterable, Iterator

import numpy as np

from bustle.data import flow_codec, frame_codec
from bustle.data.cache import Blocks, create_entry, is_cached, open_entry
from bustle.data.clip_format import ClipFormat
from bustle.flow import tvl1
from bustle.flow._gpu import pays_off
from bustle.parallel import cores, thread_map
from bustle.progress import track

_PAIRS_AT_ONCE = 64


def flow_blocks(frames: Blocks, size: int, threads: int = 1, gpu: bool = False) -> Iterator[bytes]:
    if len(frames) == 1:
        yield flow_codec.encode(np.zeros((size, size, 2), np.float32))
    for start in range(0, len(frames) - 1, _PAIRS_AT_ONCE):
        span = range(start, min(start + _PAIRS_AT_ONCE + 1, len(frames)))
        fields = tvl1(np.stack([frame_codec.grey(frames[index], size) for index in span]), threads=threads, gpu=gpu)
        yield from map(flow_codec.encode, fields)


def _compute(source: str, form: ClipFormat, threads: int, gpu: bool) -> None:
    with open_entry(form.frames_entry(source)) as frames, create_entry(form.flow_entry(source)) as entry:
        for block in flow_blocks(frames, form.size, threads, gpu):
            entry.append(block)


def fill_flow(sources: Iterable[str], form: ClipFormat, device: str = "cuda") -> None:
    """With `device="cuda"`, the GPU computes it, if there is one and the work is worth starting it for."""
    missing = [source for source in dict.fromkeys(sources) if not is_cached(form.flow_entry(source))]
    gpu = device == "cuda" and pays_off(len(missing) * form.frames, form.size**2)
    threads_a_clip = max(cores() // max(len(missing), 1), 1)
    with track("Computing flow", len(missing)) as advance:
        for _ in thread_map(lambda source: _compute(source, form, threads_a_clip, gpu), missing):
            advance()
