"""Where cached work lives, how it is named, and the one file format it has.

An entry is named by the content of its source and the settings of its stage. So a replaced video is never
served stale, and a moved one is not decoded again.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from bustle.support.files import atomic, cache_root, images_in, write_text
from bustle.support.locks import locked

GATE, PRUNING = "gate", "pruning"  # Pruning holds the one lock, and puts up the other file as a notice.
# Raise it when some video comes to be read with other times or pixels. Keys of sources are stored in runs, and stay.
_DECODING = 2
_WITHOUT_DECODING = {"encoders", "sources"}
_MAGIC = b"bustle01"
_TAIL = 16  # The header's length, then the magic: written last, so a truncated entry has none.


def key_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def entry_path(stage: str, *parts: object) -> Path:
    key = key_of(*parts) if stage in _WITHOUT_DECODING else key_of(_DECODING, *parts)
    return cache_root().joinpath(stage, key[:2], key)


def lock_path(name: str) -> Path:
    return cache_root().joinpath("locks", name)


def _note_use(path: Path) -> None:
    """Mark an entry as used. It is then either gone already, or safe from pruning until the command ends."""
    with suppress(OSError):  # It is missing, or the cache is read-only.
        os.utime(path)
        if lock_path(PRUNING).exists():  # Pruning may have seen the earlier time.
            with locked(lock_path(GATE)):
                lock_path(PRUNING).unlink(missing_ok=True)


def content_key(path: Path) -> str:
    """A hash of a file's bytes, or of a folder's images. It is remembered until the file system sees a change."""
    files = images_in(path) if path.is_dir() else [path]
    states = [(f.name, (s := f.stat()).st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for f in files]
    memo = entry_path("sources", str(path.absolute()), states)
    _note_use(memo)
    if memo.exists() and len(remembered := memo.read_text()) == 32:
        return remembered
    digests = []
    for file in files:
        with file.open("rb") as stream:
            digests.append(hashlib.file_digest(stream, "sha256").hexdigest())
    write_text(memo, key := key_of(digests))
    return key


class Blocks(Protocol):
    """An entry, or a list of blocks in memory."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> bytes: ...


@dataclass
class Entry:
    """Blocks of bytes, usually one a frame, each readable alone; and a few facts about them."""

    file: BinaryIO
    ends: list[int] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, index: int) -> bytes:
        start = self.ends[index - 1] if index else 0
        self.file.seek(start)
        return self.file.read(self.ends[index] - start)

    def append(self, block: bytes) -> None:
        self.file.write(block)
        self.ends.append(self.file.tell())


@contextmanager
def create_entry(path: Path) -> Iterator[Entry]:
    with atomic(path) as partial, partial.open("wb") as file:
        yield (entry := Entry(file))
        header = json.dumps({"ends": entry.ends, "facts": entry.facts}).encode()
        file.write(header + len(header).to_bytes(8, "little") + _MAGIC)


@contextmanager
def open_entry(path: Path) -> Iterator[Entry]:
    with path.open("rb", buffering=0) as file:
        file.seek(-_TAIL, os.SEEK_END)
        length = int.from_bytes(file.read(8), "little")
        if file.read() != _MAGIC:
            raise OSError(f"{path}: this cache entry is cut short")
        file.seek(-_TAIL - length, os.SEEK_END)
        yield Entry(file, **json.loads(file.read(length)))


def is_cached(path: Path) -> bool:
    """Whether the entry is there and whole. Asking counts as a use."""
    _note_use(path)
    try:
        with open_entry(path):
            return True
    except (OSError, ValueError):
        return False
