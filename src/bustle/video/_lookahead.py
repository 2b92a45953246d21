"""An iterator that can be looked into."""

import math
import time
from collections import deque
from collections.abc import Iterable, Iterator


class Lookahead[Item]:
    """Reads ahead only when asked to. An error that it meets there is raised after the items before it.

    `patience` is the seconds for which the current item may be held back while later ones are waited for.
    """

    def __init__(self, items: Iterable[Item], patience: float = math.inf) -> None:
        self._items, self._patience = iter(items), patience
        self._held: deque[tuple[Item, float]] = deque()
        self._error: Exception | None = None
        self._came = 0.0
        self.ended = False

    def _read(self) -> bool:
        if not self.ended:
            try:
                self._held.append((next(self._items), time.monotonic()))
            except StopIteration:
                self.ended = True
            except Exception as error:
                self.ended, self._error = True, error
        return not self.ended

    def __iter__(self) -> Iterator[Item]:
        while self._held or self._read():
            item, self._came = self._held.popleft()
            yield item
        if self._error:
            raise self._error

    @property
    def held(self) -> int:
        """How many items it has read past the current one."""
        return len(self._held)

    def ahead(self, most: int, patience: float = 1) -> Iterator[Item]:
        """Up to so many of the items after the current one, waited for with so many times the usual patience."""
        until = self._came + patience * self._patience
        for position in range(most):
            if position == len(self._held) and not (time.monotonic() < until and self._read()):
                return
            yield self._held[position][0]
