"""Locks between processes and between threads. The system frees one when its holder dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import lock_descriptor, unlock_descriptor

from bustle.support.progress import say


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[bool]:
    """Yields whether the lock was had. Without `wait`, someone else may have it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab", buffering=0) as file:
        had = lock_descriptor(file.fileno(), blocking=wait)
        try:
            yield had
        finally:
            if had:  # Closing would not free it while a forked worker lives.
                unlock_descriptor(file.fileno())


@contextmanager
def locked_folder(folder: Path, name: str) -> Iterator[None]:
    """Tells the user if it has to wait."""
    for wait in (False, True):
        with locked(folder / name, wait=wait) as had:
            if had:
                yield
                return
        say(f"Waiting for another Bustle process that is writing to {folder}.")
