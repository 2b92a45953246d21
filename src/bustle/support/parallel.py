"""Threads for work that releases the GIL: decoding, compression, Numba kernels and networks."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
CORES = "BUSTLE_CORES"  # How a launcher's worker is told its share.


def all_cores() -> int:
    """Those that the system lets this process run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cores() -> int:
    """Those that it should keep busy."""
    return min(int(os.environ.get(CORES) or all_cores()), all_cores())


def thread_map(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None, *, ahead: int = 16
) -> Iterator[Result]:
    """`map` on a pool of threads, in order. It takes only `ahead` items a thread early, so `items` may be endless."""
    threads = threads or cores()
    if threads == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > ahead * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """For `thread_map` over networks: an input for each core is faster than all cores on each input."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
