"""Errors that are the user's to fix. The command line shows them without a traceback."""

import difflib
from collections.abc import Iterable
from pathlib import Path


class BustleError(Exception):
    """Something is wrong with the input, and the message says what."""


class UnreadableVideo(BustleError):
    """A file or a folder of images gives no frames."""

    def __init__(self, path: Path | str, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class StreamLost(BustleError):
    """A stream broke off, or did not answer. It may come back."""

    def __init__(self, cause: str, *, lasting: bool = False) -> None:
        super().__init__(cause)
        self.lasting = lasting  # Asking again will not help: the password is refused, or this is no live stream.


def explained(error: BaseException) -> str:
    """For a user. An error that is not theirs keeps the name of its kind."""
    return str(error) if isinstance(error, BustleError) else f"{type(error).__name__}: {error}"


def reason(error: BaseException) -> str:
    """`explained`, to go inside a sentence. Of the system's and FFmpeg's errors, it leaves out the file or address."""
    return (getattr(error, "strerror", None) or explained(error)).rstrip(".")


def unknown(kind: str, name: str, known: Iterable[str]) -> BustleError:
    """The error for a mistyped name, with the nearest right one."""
    choices = sorted(known)
    close = difflib.get_close_matches(name, choices, n=1)
    hint = f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(choices)}."
    return BustleError(f"Unknown {kind} '{name}'. {hint}")


def require_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise unknown(name, value, choices)


def require_at_least(name: str, value: float | None, least: float) -> None:
    if value is not None and not value >= least:
        raise BustleError(f"{name} must be at least {least}, not {value}.")
