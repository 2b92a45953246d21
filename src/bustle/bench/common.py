"""What the benchmarks share: their input, their timer and the form of a result."""

import importlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np
import psutil

from bustle.data.adapters.folder import clips_in
from bustle.data.adapters.synthetic import Synthetic
from bustle.support.errors import BustleError, UnreadableVideo
from bustle.support.files import is_video
from bustle.sweep.config import Configs


@dataclass(frozen=True)
class Row:
    what: str
    ours: str
    peer: str = ""
    outcome: str = ""
    met: bool | None = None  # Whether it meets its target, if it has one.


@dataclass(frozen=True)
class Setting:
    paths: Sequence[Path]
    configs: Configs
    overrides: Sequence[str] = ()

    def videos(self, count: int, least_frames: int) -> list[Path]:
        """Evenly spread over the given footage; with none, simulated."""
        from bustle.video import estimate_length

        if not self.paths:
            return [sample.path for sample in Synthetic(scenes=1, size=256).read().samples][:count]

        def is_long_enough(path: Path) -> bool:
            try:
                return is_video(path) and estimate_length(path)[0] > least_frames
            except UnreadableVideo:
                return False

        found = [video for path in self.paths for video in (clips_in(path) if path.is_dir() else [path])]
        if not (found := list(filter(is_long_enough, found))):
            raise BustleError(f"--data holds no video of more than {least_frames} frames.")
        return [found[index] for index in np.unique(np.linspace(0, len(found) - 1, count).astype(int))]


def peer(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise BustleError(f"This benchmark compares with {module}. Install Bustle with its `bench` extra.") from error


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The median of several timings, after one call to warm up."""
    work()
    timings = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        timings.append(time.perf_counter() - start)
    return float(np.median(timings))


@contextmanager
def one_core() -> Iterator[None]:
    """Hold every library to one core, whatever threads it starts."""
    import torch

    process, threads = psutil.Process(), torch.get_num_threads()
    allowed = process.cpu_affinity() if hasattr(process, "cpu_affinity") else []
    torch.set_num_threads(1)
    try:
        if allowed:
            process.cpu_affinity(allowed[:1])
        yield
    finally:
        torch.set_num_threads(threads)
        if allowed:
            process.cpu_affinity(allowed)
