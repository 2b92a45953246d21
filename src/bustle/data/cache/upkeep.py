"""Keeping the cache tidy while commands use it.

An entry's modification time is that of its last use, and each running command holds a lock on a file that dates from
its start. So nothing that is older than all those files can be needed by any of them.
"""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from bustle.data.cache.entries import GATE, PRUNING, lock_path
from bustle.support.files import cache_root, partials_of, subfolders, writing_as
from bustle.support.locks import locked

LAUNCHES = "launches"
# Getting these back needs the network, or they are not the cache's entries at all.
KEPT = ("bench", "downloads", "encoders", "simulated")
_COMMANDS = "commands"
_KEY = re.compile(r"[0-9a-f]{32}")


@dataclass(frozen=True, slots=True)
class Stored:
    stage: str
    path: Path
    size: int
    used: float


def _starts_of_running_commands() -> list[float]:
    """Also removes what killed commands had half written. The caller holds the gate."""
    starts = []
    for marker in lock_path(_COMMANDS).glob("*"):
        with suppress(FileNotFoundError, PermissionError):  # It has just ended, or it is another user's.
            starts.append(marker.stat().st_mtime)
            with locked(marker, wait=False) as dead:
                if dead:
                    starts.pop()
                    for partial in cache_root().rglob(partials_of(marker.name)):
                        partial.unlink()
            if dead:
                marker.unlink()
    return starts


@contextmanager
def using_cache() -> Iterator[None]:
    """While this lasts, no entry that the process has asked for is pruned."""
    marker = lock_path(_COMMANDS) / uuid.uuid4().hex[:12]
    with ExitStack() as stack:
        # A cache that is read-only, or full, can still be read.
        with suppress(OSError), locked(lock_path(GATE)):
            _starts_of_running_commands()
            stack.enter_context(locked(marker))
            stack.callback(marker.unlink, missing_ok=True)
        with writing_as(marker.name):
            yield


def _files_in(folder: Path) -> list[Path]:
    return [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]


def contents() -> list[Stored]:
    """Only what has the cache's own names: `BUSTLE_CACHE` may be a folder that holds other things too."""
    found = []
    for folder in subfolders(cache_root()):
        if folder.name in (*KEPT, LAUNCHES):
            paths = [path for path in folder.iterdir() if folder.name in KEPT or _KEY.fullmatch(path.name)]
        else:
            paths = [p for p in folder.glob("??/*") if _KEY.fullmatch(p.name) and p.name[:2] == p.parent.name]
            paths = [path for path in paths if path.is_file()]
        for path in paths:
            with suppress(FileNotFoundError):
                size = sum(file.stat().st_size for file in (_files_in(path) if path.is_dir() else [path]))
                found.append(Stored(folder.name, path, size, path.stat().st_mtime))
    return found


def prune(*, unused_seconds: float, most_bytes: float) -> tuple[list[Stored], list[Stored]]:
    """Remove what has not been used for that long, and then the least recently used until the rest fits.

    Returns what was removed, and what was spared only because a running command may need it.
    """
    removed, spared = [], []
    with locked(lock_path(GATE)):
        (notice := lock_path(PRUNING)).touch()
        now = notice.stat().st_mtime  # By the file system's clock, which on a cluster is not this machine's.
        needed_from = min(_starts_of_running_commands(), default=float("inf"))
        stored = contents()
        total = sum(item.size for item in stored)
        for item in sorted(stored, key=lambda item: item.used):
            if item.stage in KEPT or (now - item.used < unused_seconds and total <= most_bytes):
                continue
            if item.used >= needed_from:
                spared.append(item)
                continue
            (shutil.rmtree if item.stage == LAUNCHES else os.unlink)(item.path)
            removed.append(item)
            total -= item.size
        notice.unlink()
    return removed, spared
