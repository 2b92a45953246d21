"""Opening an address: what all protocols share, and RTSP."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from bustle.support.errors import StreamLost

OPTIONS = {
    "format_whitelist": "rtsp,rtp,sdp,hls,mpjpeg,mjpeg,mpegts,flv,matroska,mov,h264,hevc",
    "protocol_whitelist": "rtsp,rtsps,rtp,tcp,tls,udp",  # A server cannot name a local file.
    "analyzeduration": "1000000",  # Or the first five seconds would arrive in one burst.
}
_RTSPS_PORT = 322


def is_unstamped(stream: VideoStream) -> bool:
    """Whether FFmpeg makes up its stamps, at 25 frames a second whatever the truth."""
    return stream.container.format.name in {"mpjpeg", "mjpeg", "h264", "hevc"}


class Opener:
    """Opens one connection, and knows what FFmpeg does not tell about it."""

    fault: StreamLost | None = None  # What lies behind FFmpeg's next error.
    pause = 0.0  # Seconds of silence that are normal for this stream,
    first_pause = 2.0  # and before its first frame.

    def __init__(self, address: str, certificates: Sequence[Path], timeout: float) -> None:
        scheme, _, rest = address.partition(":")
        self._address, self._certificates, self._timeout = f"{scheme.lower()}:{rest}", certificates, timeout

    def open(self) -> InputContainer:
        raise NotImplementedError

    def interrupt(self) -> None:
        """Called from another thread, to end a read that waits. FFmpeg's own reads end by their timeout."""

    def close(self) -> None:
        """Called after the container is closed."""


class RtspOpener(Opener):
    def _open(self, **options: str) -> InputContainer:
        options |= OPTIONS | {"rtsp_transport": "tcp", "tls_verify": "1"}
        return av.open(self._address, container_options=options, timeout=self._timeout)

    def open(self) -> InputContainer:
        if not self._address.startswith("rtsps:"):
            return self._open()
        from bustle.support.certificates import handshake, trust_in
        from bustle.support.web import cause_of

        parts = urlsplit(self._address)
        server = parts.hostname or "", parts.port or _RTSPS_PORT
        trust = trust_in(*server, self._certificates, self._timeout)
        options = {"ca_file": trust.bundle(), "verifyhost": trust.name}
        try:
            return self._open(**{key: value for key, value in options.items() if value})
        except OSError:  # FFmpeg calls every failure of TLS an "Input/output error".
            try:
                handshake(*server, trust.context(), self._timeout)
            except OSError as error:
                raise StreamLost(cause_of(error)) from None
            raise
