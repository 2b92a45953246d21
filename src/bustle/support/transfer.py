"""Copying a file from a server, and carrying on where an earlier attempt stopped."""

import json
import re
import shutil
import urllib.error
import urllib.request
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from typing import Any

from bustle.support.errors import BustleError
from bustle.support.files import write_text
from bustle.support.progress import say, size, track

_BLOCK, _TIMEOUT = 10**6, 30  # Bytes, and seconds of silence.


class Transfer:
    """One address, and the file that holds what has come of it. A note beside that says of which version."""

    def __init__(self, url: str, partial: Path) -> None:
        self.url, self.partial, self._note = url, partial, partial.with_name(f"{partial.name}.json")

    @property
    def received(self) -> int:
        return self.partial.stat().st_size if self.partial.exists() else 0

    def discard(self) -> None:
        self.partial.unlink(missing_ok=True)
        self._note.unlink(missing_ok=True)

    def run(self) -> None:
        """Complete the file, or raise `OSError`. A broken connection is opened again as long as that gets further."""
        furthest = self.received
        while True:
            try:
                return self._attempt()
            except (OSError, HTTPException) as error:
                if self.received <= furthest:
                    raise error if isinstance(error, OSError) else ConnectionError("the connection broke") from None
                furthest = self.received

    def _open(self, headers: dict[str, str]) -> Any:
        response = urllib.request.urlopen(urllib.request.Request(self.url, headers=headers), timeout=_TIMEOUT)
        if self.url.startswith("https:") and not response.url.startswith("https:"):
            response.close()
            raise ConnectionError("the server redirects to an address without TLS")
        if response.headers.get_content_type() == "text/html":
            response.close()
            raise ConnectionError("the server sent a web page instead")
        return response

    def _described(self, response: Any) -> tuple[int, dict[str, Any]]:
        """Where in the file a response starts, and what tells that version of the file from another."""
        headers = response.headers
        start, length = "0", headers.get("Content-Length", "")
        if response.status == HTTPStatus.PARTIAL_CONTENT:
            if not (span := re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", headers.get("Content-Range", ""))):
                response.close()
                raise ConnectionError("the server did not say which part it sent")
            start, length = span.groups()
        marks = [headers.get("ETag"), headers.get("Last-Modified")]
        return int(start), {"url": self.url, "length": int(length) if length.isdigit() else None, "marks": marks}

    def _resumed(self) -> Any:
        """The rest of the file, if the server offers it for the same version. Else the whole."""
        known = json.loads(self._note.read_bytes()) if self.received and self._note.exists() else None
        if not known:
            return self._open({})
        # From the last byte that is here, so that there is something to send even if the file is complete.
        start, cause = self.received - 1, "The file has changed on the server"
        try:
            response = self._open({"Range": f"bytes={start}-"})
        except urllib.error.HTTPError as error:
            error.close()
            if error.code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise
        else:
            if response.status != HTTPStatus.PARTIAL_CONTENT:
                say("The server does not resume, so the download starts again.")
                return response
            if not any(known["marks"]):
                cause = "The server does not say whether the file has changed"
            elif self._described(response) == (start, known):
                say(f"Resuming after {size(self.received)}.")
                return response
            response.close()
        say(f"{cause}, so the download starts again.")
        return self._open({})

    def _attempt(self) -> None:
        with self._resumed() as response:
            start, version = self._described(response)
            length = version["length"]
            if not start:
                self.discard()
                write_text(self._note, json.dumps(version))
            if length and length - start > (free := shutil.disk_usage(self.partial.parent).free):
                raise BustleError(
                    f"{self.url} needs {size(length - start)}, and {self.partial.parent} has only {size(free)} free. "
                    "Set BUSTLE_CACHE to another disk."
                )
            megabytes = max((length or 0) - start, 0) // _BLOCK
            with self.partial.open("ab") as file, track("Downloading, in MB", megabytes) as advance:
                file.truncate(position := start)
                while block := response.read1(_BLOCK):
                    file.write(block)
                    before, position = position, position + len(block)
                    if length and (steps := (position - start) // _BLOCK - (before - start) // _BLOCK):
                        advance(steps=steps)
        if length is not None and position != length:
            raise ConnectionError(f"the connection broke after {size(position)} of {size(length)}")
