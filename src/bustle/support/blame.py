"""Telling one video's fault from the command's."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bustle.support.errors import UnreadableVideo, explained
from bustle.support.files import DISK_FULL


@contextmanager
def blaming(video: Path) -> Iterator[None]:
    """Turn whatever goes wrong in the work on one video into `UnreadableVideo`, so that a batch can go on.

    Trouble with another file, as with a full disk or the cache, or with the installation, stays the command's.
    """
    try:
        yield
    except (UnreadableVideo, ImportError):
        raise
    except OSError as error:
        named = Path(str(error.filename or "").removeprefix("file:"))
        decoding = type(error).__module__.startswith("av.") and not named.is_absolute()
        if error.errno in DISK_FULL or not (decoding or named.is_relative_to(video)):
            raise
        raise UnreadableVideo(video, str(error.strerror).lower()) from error
    except Exception as error:
        raise UnreadableVideo(video, explained(error).removeprefix(f"{video}: ").rstrip(".")) from error
