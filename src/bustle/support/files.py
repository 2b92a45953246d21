"""Listing folders as people keep them, and writing files that are whole or absent."""

import errno
import functools
import itertools
import os
import re
import shutil
import time
import unicodedata
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dav", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"}
    | {".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"}
    | {".3g2", ".divx", ".f4v", ".ivf", ".m1v", ".m2t", ".m2v", ".mpe", ".qt", ".y4m"}
    | {".264", ".265", ".avc", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg"}  # Raw streams, as recorders export them.
)
IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"})
_JUNK = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}
DISK_FULL = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
_ABANDONED_SECONDS = 86400
_writers = ["0" * 12]  # The last one signs the files that this process has half written.


@functools.cache
def _usual_cache() -> Path:
    return platformdirs.user_cache_path("bustle")


def cache_root() -> Path:
    return Path(chosen).expanduser().absolute() if (chosen := os.environ.get("BUSTLE_CACHE")) else _usual_cache()


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key under which `2.jpg` comes before `10.jpg`."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], name


def listing(folder: Path, wanted: Callable[[os.DirEntry[str]], bool] = bool) -> list[Path]:
    """A folder's entries in natural order, without what operating systems and editors leave behind."""
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if wanted(entry)]
    kept = (name for name in names if not (name.startswith(".") or name.endswith("~") or name.casefold() in _JUNK))
    return [folder / name for name in sorted(kept, key=natural_order)]


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def images_in(folder: Path) -> list[Path]:
    return [entry for entry in listing(folder) if entry.suffix.lower() in IMAGE_SUFFIXES]


@contextmanager
def writing_as(writer: str) -> Iterator[None]:
    """Sign half-written files with these 12 hexadecimal digits, so that they can be found if the process is killed."""
    _writers.append(writer)
    try:
        yield
    finally:
        _writers.pop()


def partials_of(writer: str = "[0-9a-f]" * 12) -> str:
    """A glob pattern for the half-written files of one writer, or of any."""
    return f".partial-{writer}-*"


@functools.cache
def _remove_abandoned(folder: Path) -> None:
    """For folders without a lock, where only its age shows that nobody is writing a file any more."""
    for partial in folder.glob(partials_of()):
        with suppress(OSError):
            if time.time() - partial.stat().st_mtime > _ABANDONED_SECONDS:
                partial.unlink()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(path.parent)
    partial = path.with_name(f".partial-{_writers[-1]}-{uuid.uuid4().hex[-16:]}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno in DISK_FULL:
            error.filename = str(path)  # A failed write does not say which disk is full.
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def subfolders(folder: Path) -> list[Path]:
    return (
        listing(folder, lambda entry: not entry.is_file(follow_symlinks=False) and Path(entry).is_dir())
        if folder.is_dir()
        else []
    )


def child(folder: Path, name: str) -> Path | None:
    """The entry of that name, in any letter case."""
    entries = listing(folder, lambda entry: entry.name.casefold() == name.casefold()) if folder.is_dir() else []
    return next(iter(entries), None)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()  # macOS stores Korean letters and accents in parts.


@functools.lru_cache(maxsize=1024)
def _spellings(folder: Path, changed: int) -> dict[str, list[str]]:
    """A sheet may misspell each of a folder's thousands of files."""
    names = defaultdict(list)
    for entry in folder.iterdir():
        names[_folded(entry.name)].append(entry.name)
    return names


def locate(sheet: Path, written: str) -> Path:
    """A path from a sheet. Windows, where many are typed, takes either slash and ignores letter case."""
    path = Path(os.path.normpath(sheet.parent / written.replace("\\", "/")))
    if path.exists():
        return path
    found = Path(path.anchor)
    for part in path.parts[1:]:
        if not (found / part).exists() and found.is_dir():
            alike = _spellings(found, found.stat().st_mtime_ns).get(_folded(part), [])
            part = alike[0] if len(alike) == 1 else part
        found /= part
    return found


def numbered(path: Path) -> Iterator[Path]:
    """`path`, and then without end the same name with a number added."""
    return (path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in itertools.count(1))


def unused(path: Path) -> Path:
    """`path`, or with a number added if that is taken."""
    return next(name for name in numbered(path) if not name.exists())


def state_of(path: Path) -> list[list[int]]:
    """What changes when a file, or a folder's image, is rewritten."""
    return [[(s := file.stat()).st_size, s.st_mtime_ns] for file in (images_in(path) if path.is_dir() else [path])]


def copy_file(source: Path, path: Path) -> None:
    with atomic(path) as partial:
        shutil.copyfile(source, partial)
