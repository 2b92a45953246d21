"""HTTP for cameras and webhooks, whose addresses hold secrets."""

import ssl
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

import requests
from requests.adapters import HTTPAdapter

from bustle.support.certificates import trust_in


class _Trusting(HTTPAdapter):
    """Left alone, Requests knows neither the system's authorities nor a camera's own certificate."""

    def __init__(self, certificates: Sequence[Path], timeout: float) -> None:
        super().__init__()
        self._certificates, self._timeout = certificates, timeout
        self._checks: dict[tuple[str, int], dict[str, Any]] = {}

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        server, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        if (place := (server["host"], server["port"] or 443)) not in self._checks:
            trust = trust_in(*place, self._certificates, self._timeout)
            self._checks[place] = {"ssl_context": trust.context(), "assert_fingerprint": trust.fingerprint}
        return server, {**pool, **self._checks[place]}


def session(certificates: Sequence[Path], timeout: float) -> requests.Session:
    made = requests.Session()
    made.mount("https://", _Trusting(certificates, timeout))
    return made


def split_login(address: str) -> tuple[str, tuple[bytes, bytes] | None]:
    """The address without `user:password@`, and those two."""
    parts = urlsplit(address)
    login, _, host = parts.netloc.rpartition("@")
    user, _, password = login.partition(":")
    bare = parts._replace(netloc=host).geturl()
    return bare, (unquote_to_bytes(user), unquote_to_bytes(password)) if login else None


def cause_of(error: BaseException) -> str:
    """Why a request failed. The libraries' own messages hold the address."""
    if isinstance(error, ssl.SSLCertVerificationError):
        reason = error.verify_message.rstrip(".")
        return f"its certificate was not accepted ({reason}). Name the server's own with --certificate"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({(error.reason or 'no reason given').lower().replace('_', ' ')})"
    if isinstance(error, TimeoutError):
        return "no answer came in time"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    deeper = error.__cause__ or error.__context__
    return cause_of(deeper) if deeper else type(error).__name__
