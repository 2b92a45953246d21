"""The cache's flow stage: TV-L1 between consecutive cached frames."""

from collections.abc import Iterable, Iterator

import numpy as np

from bustle.data.cache import flow_codec, frame_codec
from bustle.data.cache.disk_space import FLOW_BYTES_A_PIXEL, FRAME_BYTES_A_PIXEL, require_disk_space
from bustle.data.cache.entries import Blocks, create_entry, is_cached, open_entry
from bustle.data.cache.sharing import fill
from bustle.data.preprocessing import Preprocessing
from bustle.flow import tvl1
from bustle.flow._gpu import pays_off
from bustle.support.parallel import cores

_PAIRS_AT_ONCE = 64


def flow_blocks(frames: Blocks, size: int, threads: int = 1, gpu: bool = False) -> Iterator[bytes]:
    if len(frames) == 1:
        yield flow_codec.encode(np.zeros((size, size, 2), np.float32))
    for start in range(0, len(frames) - 1, _PAIRS_AT_ONCE):
        span = range(start, min(start + _PAIRS_AT_ONCE + 1, len(frames)))
        fields = tvl1(np.stack([frame_codec.grey(frames[index], size) for index in span]), threads=threads, gpu=gpu)
        yield from map(flow_codec.encode, fields)


def _compute(source: str, form: Preprocessing, threads: int, gpu: bool) -> None:
    with open_entry(form.frames_entry(source)) as frames, create_entry(form.flow_entry(source)) as entry:
        for block in flow_blocks(frames, form.size, threads, gpu):
            entry.append(block)


def fill_flow(sources: Iterable[str], form: Preprocessing, device: str = "cuda") -> None:
    """With `device="cuda"`, the GPU computes it, if there is one and the work is worth starting it for."""
    missing = {entry: source for source in sources if not is_cached(entry := form.flow_entry(source))}
    if not missing:
        return
    frames = sum(form.frames_entry(source).stat().st_size for source in missing.values())
    require_disk_space("flow", frames / FRAME_BYTES_A_PIXEL * FLOW_BYTES_A_PIXEL)
    gpu = device == "cuda" and pays_off(len(missing) * form.frames, form.size**2)
    threads_a_clip = max(cores() // len(missing), 1)
    fill("Computing flow", missing, lambda source: _compute(source, form, threads_a_clip, gpu))
