"""Filling the cache together. Any number of processes may go through the same work, and each piece is done once."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from bustle.data.cache.entries import is_cached, lock_path
from bustle.support.locks import locked
from bustle.support.parallel import thread_map
from bustle.support.progress import track

_LOCK_DIGITS = 3  # Keys share 4,096 lock files, which can therefore stay. A clash only makes one of them wait.


def share_out[Item](description: str, pieces: Mapping[str, Item], work: Callable[[Item], None]) -> None:
    """`pieces` are named by hashes. `work` must first look whether another process has done its piece.

    Those that others are working on come last, and are waited for: if that process dies, this one does them.
    """

    def attempt(key: str, wait: bool) -> bool:
        with locked(lock_path(key[:_LOCK_DIGITS]), wait=wait) as had:
            if had:
                work(pieces[key])
            return had

    with track(description, len(pieces)) as advance:
        put_off = []
        for key, done in zip(pieces, thread_map(partial(attempt, wait=False), pieces), strict=True):
            if done:
                advance()
            else:
                put_off.append(key)
        for _ in thread_map(partial(attempt, wait=True), put_off):
            advance()


def fill[Item](description: str, missing: Mapping[Path, Item], compute: Callable[[Item], None]) -> None:
    """For a stage with one entry for each item."""

    def unless_done(entry: Path) -> None:
        if not is_cached(entry):
            compute(missing[entry])

    share_out(description, {entry.name: entry for entry in missing}, unless_done)
