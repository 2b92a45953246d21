"""The cores and the memory that this process may use, and threads for work that releases the GIL."""

import math
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

from bustle.support import cgroups

CORES = "BUSTLE_CORES"  # How a launcher's worker is told its share.


def start_method(workers: int) -> str | None:
    """How a `DataLoader` starts its workers. Unless forked, each imports PyTorch and runs the user's script again."""
    return "fork" if workers and sys.platform == "linux" else None


@cache
def cpu_quota() -> int | None:
    """The cores' worth of time that a container or a Slurm job allows, rounded up; None if there is no limit."""
    return min(map(math.ceil, cgroups.cpu_quotas()), default=None)


def all_cores() -> int:
    """How many cores the system lets this process use."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, cpu_quota() or allowed)


def cores() -> int:
    """How many cores this process should keep busy."""
    return min(int(os.environ.get(CORES) or all_cores()), all_cores())


def available_memory() -> int:
    """The bytes that this process can still take, within the machine's memory and any container's or job's limit."""
    import psutil

    return min([psutil.virtual_memory().available, *cgroups.memory_left()])


def thread_map[Item, Result](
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
    """Hold PyTorch to one thread, for `thread_map`: an input for each core is faster than all cores on each input."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
