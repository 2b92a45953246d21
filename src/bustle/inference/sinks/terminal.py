"""Events on the standard output, and messages on the standard error."""

import os
import sys
from contextlib import suppress
from functools import partial

from bustle.inference.sinks.base import Alert
from bustle.support.background import Background

_MOST_WAITING, _CLOSING_SECONDS = 1000, 5


def _print(line: str, *, error: bool = False) -> None:
    output = sys.stderr if error else sys.stdout
    try:
        print(line + "\n", end="", file=output, flush=True)
    except BrokenPipeError:  # Nobody will read it again, and Python would fail on it at exit.
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), output.fileno())
        raise


class TerminalSink:
    name = "The standard output"

    def send(self, alert: Alert) -> None:
        _print(alert.json(ensure_ascii=getattr(sys.stdout, "encoding", "") != "utf-8"))


class Messages:
    """Tells the user things, and neither waits nor fails if nobody reads them."""

    def __init__(self) -> None:
        self._printer, self._said = Background(_MOST_WAITING), set[str]()

    @staticmethod
    def _show(message: str) -> None:
        with suppress(OSError, ValueError):
            _print(message, error=True)

    def say(self, message: str) -> None:
        self._printer.submit(partial(self._show, message))

    def say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self.say(message)

    def close(self) -> None:
        self._printer.close(_CLOSING_SECONDS)
