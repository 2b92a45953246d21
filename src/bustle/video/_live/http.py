"""Streams over HTTP. FFmpeg reads what Requests fetches, since by itself it checks no certificate of an HLS segment."""

import io
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import av
import requests
from av.container import InputContainer
from requests.auth import HTTPBasicAuth, HTTPDigestAuth
from urllib3.exceptions import HTTPError

from bustle.support import web
from bustle.support.errors import StreamLost
from bustle.video._live import hls
from bustle.video._live.opening import OPTIONS, Opener

_PLAYLIST, _JPEG, _ANNEX_B = b"#EXTM3U", b"\xff\xd8", b"\0\0\0\1"
_FIRST_BYTES = 256  # Enough for FFmpeg to read a first line and step back.
_HEAD_BYTES, _MOST_BYTES = 2**16, 2**27
_ENDLESS = 10**9 - 1  # Some cameras state a length that they never reach.
_LONGEST_FRAGMENT = 10.0  # Seconds.
_FAILURES = (OSError, ValueError, HTTPError)


class _Body:
    """A response as a file. An exception must not reach FFmpeg, so a fault is noted and ends the file."""

    def __init__(self, opener: "HttpOpener", response: requests.Response) -> None:
        self._opener, self.response, self.close = opener, response, response.close
        self.head = self._unread = response.raw.read(_FIRST_BYTES, decode_content=True)

    def whole(self) -> bytes:
        with self.response:
            return self._unread + self.response.raw.read(_MOST_BYTES, decode_content=True)

    def read(self, size: int) -> bytes:
        if self._unread:
            data, self._unread = self._unread[:size], self._unread[size:]
            return data
        try:
            data = b"" if self._opener.interrupted else self.response.raw.read1(size, decode_content=True)
        except _FAILURES as error:
            self._opener.fault, data = StreamLost(web.cause_of(error)), b""
        if len(self.head) < _HEAD_BYTES:
            self.head += data
        return data


class HttpOpener(Opener):
    """`playlists` outlives the connection: what each HLS playlist last listed."""

    def __init__(self, address: str, certificates: Sequence[Path], timeout: float, playlists: dict[str, str]) -> None:
        super().__init__(address, certificates, timeout)
        self._session, self._playlists, self._loaded = web.session(certificates, timeout), playlists, set[str]()
        self._bare, self._login = web.split_login(self._address)
        self._auth: Any = None
        self._body: _Body | None = None
        self.interrupted = self._is_open = False

    @property
    def first_pause(self) -> float:  # type: ignore[override]
        return _LONGEST_FRAGMENT if self._is_fragmented() else max(super().first_pause, self.pause)

    def _is_fragmented(self) -> bool:
        return bool(self._body and self._body.head[4:8] == b"ftyp" and b"mvex" in self._body.head)

    def _is_own(self, address: str) -> bool:
        return not self._session.should_strip_auth(self._bare, address)

    def _get(self, address: str, headers: dict[str, str]) -> _Body:
        """The login is given only once it is asked for, since the challenge names the scheme."""
        timeout = self._timeout, self._timeout + 3 * _LONGEST_FRAGMENT
        auth = self._auth if self._is_own(address) else None
        response = self._session.get(address, headers=headers, auth=auth, stream=True, timeout=timeout)
        if response.ok:
            return _Body(self, response)
        response.close()
        if response.status_code == 401 and self._login and not self._auth and self._is_own(response.url):
            is_digest = "digest" in response.headers.get("WWW-Authenticate", "").lower()
            login: Any = [part.decode(errors="replace") for part in self._login] if is_digest else self._login
            self._auth = (HTTPDigestAuth if is_digest else HTTPBasicAuth)(*login)
            return self._get(address, headers)
        refused = response.status_code in (401, 403)
        raise StreamLost(f"Server returned {response.status_code} {response.reason}", lasting=refused)

    def _playlist(self, body: _Body) -> io.BytesIO:
        text, address = body.whole().decode(errors="replace"), body.response.url
        if seconds := hls.segment_seconds(text):
            path, listed = urlsplit(address).path, re.sub(r"\?.*", "", text)  # A query may name the session.
            if path not in self._loaded and self._playlists.get(path) == listed:
                raise StreamLost("the playlist has no new segment")  # Or its last one would be watched again.
            self._loaded.add(path)
            self._playlists[path], self.pause = listed, seconds + 1.0
        return hls.for_ffmpeg(text, address)

    def _nested(self, address: str, flags: int, options: dict[str, str]) -> Any:
        """What a playlist names. If that fails it is empty, and FFmpeg goes on to the next segment."""
        span = f"bytes={options.get('offset', 0)}-{int(options['end_offset']) - 1}" if "end_offset" in options else ""
        try:
            if not self.interrupted:
                body = self._get(address.removeprefix("crypto+"), {"Range": span} if span else {})
                if address.startswith("crypto+"):
                    return hls.decrypted(body.whole(), options["key"], options["iv"])
                if not body.head.startswith(_PLAYLIST):
                    self.fault = None
                    return body
                if self._is_open or not self.fault:  # Or FFmpeg would wait without end for a first segment.
                    return self._playlist(body)
        except StreamLost as lost:
            self.fault = lost
        except (*_FAILURES, av.FFmpegError) as error:
            self.fault = StreamLost(web.cause_of(error))
        return io.BytesIO()

    def open(self) -> InputContainer:
        try:
            self._body = body = self._get(self._bare, {})
            playlist: Any = self._playlist(body) if body.head.startswith(_PLAYLIST) else None
        except _FAILURES as error:
            raise StreamLost(web.cause_of(error)) from None
        headers, options = body.response.headers, dict(OPTIONS)
        extra: dict[str, Any] = {}
        if playlist:
            playlist.name, extra = self._bare, {"format": "hls", "io_open": self._nested}
            options |= hls.OPTIONS
        elif "multipart" in headers.get("Content-Type", "").lower():
            extra = {"format": "mpjpeg"}
        if extra.get("format") == "mpjpeg" or body.head.startswith((_JPEG, _ANNEX_B)):
            options["fpsprobesize"] = "0"  # These are timed as they arrive, so none may be held back.
        container = av.open(playlist or body, "r", container_options=options, **extra)
        length, has_ranges = headers.get("Content-Length", ""), headers.get("Accept-Ranges") == "bytes"
        is_sized = not extra and length.isdigit() and (has_ranges or int(length) < _ENDLESS)
        if is_sized or (container.duration and not self._is_fragmented()):
            container.close()
            raise StreamLost("it is a finished video, not a live stream. Download it first", lasting=True)
        self._is_open = True
        return container

    def interrupt(self) -> None:
        self.interrupted = True
        if self._body:
            with suppress(RuntimeError, *_FAILURES):  # It has ended already.
                self._body.response.raw.shutdown()

    def close(self) -> None:
        if self._body:
            self._body.close()
        self._session.close()
