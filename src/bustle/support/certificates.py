"""Whom to trust over TLS: the system's authorities, and the certificates that the user names."""

import base64
import hashlib
import socket
import ssl
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bustle.support.errors import BustleError


@dataclass(frozen=True)
class Trust:
    """How one server is checked. A camera's own certificate seldom holds its address, so it is known by its content."""

    file: Path | None = None  # None for the system's authorities.
    fingerprint: str | None = None  # SHA-256, if the file holds the server's own certificate,
    name: str | None = None  # and the name in that certificate.

    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self.file:
            context.load_verify_locations(self.file)
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        else:
            context.load_default_certs()
        context.check_hostname = not self.fingerprint
        return context

    def bundle(self) -> str | None:
        """The file for FFmpeg, whose wheels look for the system's only where Red Hat keeps it."""
        system = ssl.get_default_verify_paths()
        files = [self.file, system.cafile, system.capath and Path(system.capath, "ca-certificates.crt")]
        return next((str(file) for file in files if file and Path(file).is_file()), None)


def require_certificate(file: Path) -> None:
    try:
        Trust(file).context()
    except ssl.SSLError:
        raise BustleError(f"{file} holds no certificate in PEM form.") from None
    except OSError as error:
        raise BustleError(f"The certificate {file} cannot be read: {error.strerror}.") from None


def handshake(host: str, port: int, context: ssl.SSLContext, timeout: float) -> tuple[bytes, Any]:
    """The server's certificate, as DER and as fields. Raises `OSError` if `context` does not accept it."""
    with (
        socket.create_connection((host, port), timeout) as plain,
        context.wrap_socket(plain, server_hostname=host) as secured,
    ):
        return secured.getpeercert(True) or b"", secured.getpeercert()


def trust_in(host: str, port: int, named: Sequence[Path], timeout: float) -> Trust:
    """The first of the named files that vouches for the server, or else the system's authorities."""
    for file in named:
        with suppress(OSError):  # The connection that follows fails likewise, and says why.
            context = Trust(file).context()
            context.check_hostname = False
            own, fields = handshake(host, port, context, timeout)
            if base64.b64encode(own) not in b"".join(file.read_bytes().split()):
                return Trust(file)
            names = [name for kind, name in fields.get("subjectAltName", ()) if kind in ("DNS", "IP Address")]
            names += [name for part in fields["subject"] for key, name in part if key == "commonName"]
            return Trust(file, hashlib.sha256(own).hexdigest(), next(iter(names), None))
    return Trust()
