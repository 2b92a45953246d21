"""TV-L1 on a CUDA GPU, from the host's side: whether to use it, and keeping it fed."""

import ctypes
import math
import sys
import threading
import warnings
from functools import cache
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

import numpy as np

from bustle.support.parallel import thread_map

if TYPE_CHECKING:
    from bustle.flow._tvl1 import TVL1Settings

# Each pair has one multiprocessor, so a few pairs leave the GPU idle, and a few pixels are not worth its start.
_FEWEST_PAIRS, _FEWEST_PIXELS = 16, 1 << 21
# Pairs converge at different times. Batches on several streams fill the gaps, and hide the copies.
_STREAMS, _PAIRS_A_BATCH = 8, 64
_SHARE_OF_MEMORY = 0.25
_launching = threading.Lock()
warnings.filterwarnings("ignore", ".*GPU under-utilization")  # Numba sees only one batch at a time.


@cache
def available() -> bool:
    """Whether the kernel runs here. It is tried once, since the CUDA libraries can be present and still not work."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")  # Spares the imports below.
    except OSError:
        return False
    import torch

    from bustle.flow._tvl1 import TVL1Settings
    from bustle.support.progress import say

    if not torch.cuda.is_available():
        return False
    try:
        import numba_cuda  # noqa: F401

        frames, flow = np.zeros((2, 2, 2), np.uint8), np.empty((1, 2, 2, 2), np.float32)
        _solve_batch(frames, TVL1Settings(), flow, torch.cuda.Stream())
    except Exception as error:
        say(f"Flow runs on the CPU, since numba-cuda does not work here: {error}")
        return False
    return True


def pays_off(pairs: int, pixels_a_frame: int) -> bool:
    return pairs >= _FEWEST_PAIRS and pairs * pixels_a_frame >= _FEWEST_PIXELS and available()


@cache
def _idle_streams() -> SimpleQueue[Any]:
    """Shared by all threads, which bounds the memory in use."""
    import torch

    streams: SimpleQueue[Any] = SimpleQueue()
    for _ in range(_STREAMS):
        streams.put(torch.cuda.Stream())
    return streams


def _solve_batch(frames: np.ndarray, settings: "TVL1Settings", out: np.ndarray, stream: Any) -> None:
    import torch
    from numba import cuda

    from bustle.flow._cuda_solver import THREADS, solve, workspace_shapes

    with torch.cuda.stream(stream):
        levels = settings.levels(*frames.shape[1:])
        staged = torch.empty(frames.shape, dtype=torch.uint8, pin_memory=True)
        staged.numpy()[:] = frames
        flow = torch.empty(out.shape, dtype=torch.float32, device="cuda")
        tensors = (
            staged.flatten(1).cuda(non_blocking=True),
            torch.tensor(levels, dtype=torch.int32).pin_memory().cuda(non_blocking=True),
            *(flow.new_empty(len(out), *shape) for shape in workspace_shapes(levels)),
            flow.flatten(1, 2),
        )
        with _launching:
            arrays = [cuda.as_cuda_array(tensor, sync=False) for tensor in tensors]
            launch = solve[len(out), THREADS, cuda.external_stream(stream.cuda_stream)]
            launch(*arrays, settings.weights, settings.counts)
        # A copy that waited in the queue would hold up the other streams' copies.
        (solved := torch.cuda.Event(blocking=True)).record()
        solved.synchronize()
        out[:] = torch.empty(out.shape, dtype=torch.float32, pin_memory=True).copy_(flow).numpy()


def tvl1(frames: np.ndarray, settings: "TVL1Settings") -> np.ndarray:
    if not available():
        raise RuntimeError("TV-L1 on a GPU needs a CUDA device and the numba-cuda package")
    import torch

    from bustle.flow._cuda_solver import workspace_shapes

    flow = np.empty((len(frames) - 1, *frames.shape[1:], 2), np.float32)
    room = _SHARE_OF_MEMORY * torch.cuda.get_device_properties().total_memory / _STREAMS
    bytes_a_pair = 4 * sum(map(math.prod, workspace_shapes(settings.levels(*frames.shape[1:]))))
    batch = int(np.clip(room // bytes_a_pair, 1, _PAIRS_A_BATCH))
    with _launching:
        streams = _idle_streams()

    def solve(start: int) -> None:
        stream = streams.get()
        try:
            _solve_batch(frames[start : start + batch + 1], settings, flow[start : start + batch], stream)
        finally:
            streams.put(stream)

    list(thread_map(solve, range(0, len(flow), batch), _STREAMS if len(flow) > batch else 1))
    return flow
