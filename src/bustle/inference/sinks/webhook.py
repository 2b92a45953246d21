"""Posting events to the user's address, without ever holding up a camera."""

import json
import queue
import threading
import time
import urllib.error
import urllib.request
from contextlib import suppress
from typing import Any

from bustle.support.errors import BustleError
from bustle.support.progress import say

_TRIES, _TIMEOUT, _MOST_WAITING = 3, 5, 100


class Webhook:
    """Such an address is often a secret as a whole, so no message shows it."""

    def __init__(self, address: str) -> None:
        if not address.lower().startswith(("http://", "https://")):
            raise BustleError("--webhook takes an http or https address.")
        self._address, self._waiting = address, queue.Queue[dict[str, Any] | None](_MOST_WAITING)
        self._thread = threading.Thread(target=self._deliver, daemon=True)
        self._thread.start()

    def send(self, event: dict[str, Any]) -> None:
        try:
            self._waiting.put_nowait(event)
        except queue.Full:
            say(f"The webhook is {_MOST_WAITING} events behind, so this one was not sent.")

    def _post(self, event: dict[str, Any]) -> str:
        """What went wrong, or nothing."""
        try:
            request = urllib.request.Request(
                self._address, json.dumps(event).encode(), {"Content-Type": "application/json"}
            )
            urllib.request.urlopen(request, timeout=_TIMEOUT).close()
        except urllib.error.HTTPError as error:
            return f"status {error.code}"
        except Exception as error:  # Whatever it is, the thread must live, and the text may hold the address.
            return type(getattr(error, "reason", error)).__name__
        return ""

    def _deliver(self) -> None:
        for event in iter(self._waiting.get, None):
            for attempt in range(_TRIES):
                time.sleep(attempt)
                if not (fault := self._post(event)):
                    break
            else:
                say(f"The webhook did not take an event in {_TRIES} tries: {fault}.")

    def close(self) -> None:
        with suppress(queue.Full):
            self._waiting.put_nowait(None)
        self._thread.join(_TIMEOUT)
