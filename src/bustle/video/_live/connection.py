"""One connection, read without pause on a thread of its own, so that each packet's time of arrival is true."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass

import av
from av.container import InputContainer
from av.stream import Discard
from av.video.stream import VideoStream

from bustle.support.errors import StreamLost, UnreadableVideo
from bustle.video._container import video_stream
from bustle.video._live.opening import Opener

_MOST_BYTES = 2**29  # Of packets that wait to be decoded.
_POLL, _MOST_CLOSING = 0.005, 1.0  # Seconds.


@dataclass(frozen=True)
class Received:
    packet: av.Packet
    time: float  # By `time.monotonic`.


def _demuxed(container: InputContainer) -> Iterator[av.Packet | None]:
    """Every stream's packets, and None whenever macOS's driver has no frame ready, which it says with EAGAIN."""
    while True:
        try:
            yield from container.demux()
            return
        except BlockingIOError:
            time.sleep(_POLL)
            yield None


def _explained(error: Exception) -> Exception:
    if isinstance(error, UnreadableVideo):
        return StreamLost(error.cause, lasting=True)
    if not isinstance(error, av.FFmpegError):
        return error
    # The library's own message holds the address, and so the password.
    cause = "no video arrived in time" if isinstance(error, av.ExitError) else str(error.strerror)
    return StreamLost(cause, lasting=isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError))


class Connection:
    """`on_packet` hears of each packet of the picture as it arrives, and must not wait."""

    stream: VideoStream  # Known once a packet has been taken.

    def __init__(self, opener: Opener, on_packet: Callable[[Received], None]) -> None:
        self.opener, self._on_packet = opener, on_packet
        self.newest: Received | None = None
        self._waiting: deque[Received] = deque()
        self._bytes, self._changed, self._closed = 0, threading.Condition(), threading.Event()
        self._ending: Exception | None = None
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _receive(self, container: InputContainer) -> None:
        if not container.streams.video:
            raise StreamLost("it sends no picture")
        self.stream = video_stream(container, "the stream")
        if container.format.name == "hls":  # Or every rendition would be fetched.
            for other in (stream for stream in container.streams if stream is not self.stream):
                other.discard = Discard.all
        for packet in _demuxed(container):
            if self._closed.is_set():
                return
            if packet is not None and packet.size and packet.stream is self.stream:
                self._on_packet(received := Received(packet, time.monotonic()))
                with self._changed:
                    self._waiting.append(received)
                    self.newest, self._bytes, self.opener.fault = received, self._bytes + packet.size, None
                    self._changed.notify()
                if self._bytes > _MOST_BYTES:
                    raise StreamLost("decoding fell too far behind")
        raise StreamLost("the stream ended")

    def _run(self) -> None:
        container = None
        with closing(self.opener):
            try:
                self._receive(container := self.opener.open())
            except Exception as error:
                with self._changed:
                    self._ending = self.opener.fault or _explained(error)
                    self._changed.notify()
            self._closed.wait()  # Until then, another thread decodes with the container's stream.
            if container:
                container.close()

    def _pop(self) -> Received:
        self._bytes -= self._waiting[0].packet.size
        return self._waiting.popleft()

    def take(self, timeout: float) -> Received | None:
        """The oldest packet, or None if none comes in time. After the last, it raises what ended the connection."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._ending, timeout)
            if not self._waiting and self._ending:
                raise self._ending
            return self._pop() if self._waiting else None

    def __len__(self) -> int:
        return len(self._waiting)

    def skip_to_key_frame(self, after: float) -> int:
        """Drop what waits before the newest key frame, if that arrived after this time. Returns how many packets."""
        with self._changed:
            if not self._waiting or self._waiting[-1].time <= after:
                return 0
            keys = [place for place, one in enumerate(self._waiting) if one.packet.is_keyframe and one.time > after]
            return len([self._pop() for _ in range(max(keys, default=0))])

    def close(self) -> None:
        """Wait for the reading thread, unless it is stuck in a driver: Python can crash if it exits during a read."""
        self.opener.interrupt()
        self._closed.set()
        self._thread.join(_MOST_CLOSING)
