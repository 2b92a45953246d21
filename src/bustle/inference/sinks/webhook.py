"""Posting events to the user's address."""

import time
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urljoin

import requests
from requests.auth import HTTPBasicAuth
from urllib3.exceptions import HTTPError

from bustle.inference.sinks.base import Alert
from bustle.support import web
from bustle.support.errors import BustleError

_TRIES, _TIMEOUT, _MOST_REDIRECTS = 3, 5, 5
_MOVED = 301, 302, 307, 308


class WebhookSink:
    """Such an address is often a secret as a whole, so no message shows it."""

    name = "The webhook"

    def __init__(self, address: str, certificates: Sequence[Path] = ()) -> None:
        try:
            self._address, self._login = web.split_login(address)
            requests.Request("POST", self._address).prepare()
        except ValueError:
            self._address = ""
        if not self._address.startswith(("http://", "https://")):
            raise BustleError("--webhook takes an http or https address. In a password, write / ? # as %2F %3F %23.")
        self._certificates = certificates

    def _post(self, body: bytes) -> str:
        """What went wrong, or nothing. Redirects are followed here, since a library would turn them into a GET."""
        address, headers = self._address, {"Content-Type": "application/json"}
        with web.session(self._certificates, _TIMEOUT) as session:
            for _ in range(_MOST_REDIRECTS + 1):
                is_own = not session.should_strip_auth(self._address, address)
                login = HTTPBasicAuth(*self._login) if self._login and is_own else None
                with session.post(
                    address, body, headers=headers, auth=login, timeout=_TIMEOUT, allow_redirects=False, stream=True
                ) as answer:
                    if answer.status_code not in _MOVED or not answer.is_redirect:
                        return "" if 200 <= answer.status_code < 300 else f"status {answer.status_code}"
                was_secure, address = address.startswith("https:"), urljoin(address, answer.headers["Location"])
                if was_secure and not address.startswith("https:"):
                    return "it redirects to an address without TLS"
        return "it redirects without end"

    def send(self, alert: Alert) -> None:
        for attempt in range(_TRIES):
            time.sleep(attempt)
            try:
                fault = self._post(alert.json().encode())
            except (OSError, ValueError, HTTPError) as error:
                fault = web.cause_of(error)
            if not fault:
                return
        raise BustleError(f"{fault}, in {_TRIES} tries")
