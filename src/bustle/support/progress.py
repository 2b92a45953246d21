"""Telling the user what is going on: bars on a terminal, plain lines in a pipe."""

import codecs
import io
import json
import logging
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

# Users' names and paths are never read as markup.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_bars = Progress(
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    MofNCompleteColumn(),
    TextColumn("{task.fields[left]}"),
    console=console,
    transient=True,
    refresh_per_second=2,
)
_QUIET_SECONDS = 30


def say(message: str) -> None:
    console.print(message)


def _json_escapes(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return json.dumps(error.object[error.start : error.end])[1:-1], error.end


def escape_unprintable() -> None:
    """Print as an escape what the output's encoding lacks, as ASCII and Windows' code pages lack most letters."""
    # JSON's escapes, so that printed events still parse.
    codecs.register_error("json", _json_escapes)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="json")


@contextmanager
def quiet_libraries() -> Iterator[None]:
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def size(count: float) -> str:
    """A count of bytes, in kB, MB or GB."""
    unit, length = ("GB", 1e9) if count >= 1e9 else ("MB", 1e6) if count >= 1e6 else ("kB", 1e3)
    return f"{count / length:,.1f} {unit}"


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"


def clock(seconds: float) -> str:
    """Seconds as H:MM:SS."""
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


@contextmanager
def track(description: str, total: int) -> Iterator[Callable[..., None]]:
    """Yield `advance(outcome="", status="", steps=1)`, to call after each step.

    An outcome gets a line of its own. A status, such as the loss, is shown beside the count until the next call.
    """
    start = spoke = time.monotonic()
    done = 0
    bar = _bars.add_task(description, total=total, left="")
    if console.is_terminal:
        _bars.start()

    def advance(outcome: str = "", status: str = "", steps: int = 1) -> None:
        nonlocal done, spoke
        done, now = done + steps, time.monotonic()
        left = f"about {duration((now - start) / max(done, 1) * (total - done))} left" if done < total else "done"
        left = left if done <= total else "longer than the file's header said"
        left = ", ".join(filter(None, [status, left * bool(done)]))
        _bars.update(bar, completed=done, left=left)
        if outcome:
            say(f"[{done}/{total}] {outcome} ({left})")
        elif not console.is_terminal and now - spoke > _QUIET_SECONDS:
            say(f"{description}: {done}/{total}, {left}")
            spoke = now

    try:
        yield advance
    finally:
        _bars.remove_task(bar)
        if console.is_terminal and not _bars.tasks:
            _bars.stop()
