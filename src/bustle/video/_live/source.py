"""Decoding a live source in step with its camera."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import av

from bustle.support.errors import StreamLost, UnreadableVideo
from bustle.video._container import frames_in
from bustle.video._frame import Frame
from bustle.video._live.connection import Connection
from bustle.video._live.devices import DeviceOpener
from bustle.video._live.opening import Opener, RtspOpener, is_unstamped
from bustle.video._live.pace import Pace
from bustle.video._live.recording import Recorder

# In seconds.
_LEAST_TIMEOUT, _TO_CONNECT, _TO_A_KEY_FRAME = 5.0, 15.0, 30.0
_MOST_LAG = 3.0
_POLL = 0.1


class LiveSource:
    """A camera's frames, over any number of connections, timed in seconds since it was made.

    If decoding falls behind, it skips to the present, but only after `unbroken` seconds of footage, so that some of it
    can still be judged.
    """

    def __init__(
        self, address: str, lost_after: float, *, unbroken: float = 0.0, certificates: Sequence[Path] = ()
    ) -> None:
        self._address, self._lost_after, self._unbroken = address, lost_after, unbroken
        self._certificates, self._playlists = certificates, dict[str, str]()
        self._opener: Opener | None = None
        self._fed: deque[tuple[int | None, float]] = deque(maxlen=256)  # The stamps and arrivals of the last packets.
        self._read_until = 0.0  # All that arrived before this time has gone to the decoder.
        self.pace = Pace()
        self.skipped = 0.0  # Seconds that there was no time to decode.

    def is_overdue(self, by: float = 0.0) -> bool:
        """Whether no frame has been decoded for `lost_after` seconds, beyond the pause between a stream's segments."""
        opener = self._opener or Opener
        pause = opener.pause if self.pace.end else opener.first_pause
        return time.monotonic() > max(self.pace.due, self.pace.decoded + pause) + self._lost_after + by

    def _new_opener(self) -> Opener:
        scheme, timeout = self._address.partition(":")[0].lower(), max(self._lost_after, _LEAST_TIMEOUT)
        if not scheme.startswith("http"):
            return (DeviceOpener if scheme == "camera" else RtspOpener)(self._address, self._certificates, timeout)
        from bustle.video._live.http import HttpOpener  # With Requests, which files need not wait for.

        return HttpOpener(self._address, self._certificates, timeout, self._playlists)

    def _packets(self, connection: Connection, stop: threading.Event) -> Iterator[av.Packet]:
        """The packets in turn. It raises once the connection is not worth waiting for."""
        began = time.monotonic()
        while not stop.is_set():
            received, newest = connection.take(_POLL), connection.newest
            self._read_until = received.time if received else time.monotonic()
            silent_since = newest.time + connection.opener.pause if newest else began + _TO_CONNECT
            if received is None and self.is_overdue() and time.monotonic() > silent_since + self._lost_after:
                raise connection.opener.fault or StreamLost("no video arrived in time")
            if self.is_overdue(_TO_A_KEY_FRAME) and time.monotonic() > began + self._lost_after + _TO_A_KEY_FRAME:
                raise StreamLost("its video does not decode")
            if received:
                self._fed.append((received.packet.pts, received.time))
                yield received.packet
        raise StreamLost("it was stopped")

    def _arrived(self, frame: Frame) -> float:
        return next((when for pts, when in reversed(self._fed) if pts == frame._picture.pts), self._fed[-1][1])

    def _happened(self, frame: Frame, connection: Connection) -> float:
        """The latest time at which the frame can have been filmed: in a burst, well before it arrived."""
        stamp, newest, arrived = frame._picture.pts, connection.newest, self._arrived(frame)
        if stamp is None or not newest or newest.packet.dts is None or is_unstamped(connection.stream):
            return arrived
        lead = float((newest.packet.dts - stamp) * (connection.stream.time_base or 0))
        return min(arrived, newest.time - min(lead, (len(connection) + 1) * frame.duration))  # A stamp may be a stray.

    def _stretch(self, connection: Connection, packets: Iterator[av.Packet]) -> Iterator[Frame]:
        """Frames, until decoding has fallen behind."""
        first, stream = next(packets), connection.stream
        arrival = (lambda: self._fed[-1][1]) if is_unstamped(stream) else None
        stream.codec_context.flush_buffers()
        self.pace.restart()
        for frame in frames_in(itertools.chain([first], packets), stream, "the stream", arrival):
            if self.is_overdue():
                if self._read_until > self._arrived(frame) + self._lost_after:
                    continue  # It was held back through the silence, and is not the picture's return.
                self.pace.restart()  # Some cameras' stamps stand still while their picture does.
            yield self.pace.place(frame, self._happened(frame, connection))
            if frame.time > self._unbroken and (count := connection.skip_to_key_frame(self._fed[-1][1] + _MOST_LAG)):
                self.skipped += count * frame.duration
                return

    def frames(
        self, stop: threading.Event, record: Callable[[], Path] | None, on_trouble: Callable[[str], None]
    ) -> Generator[Frame | None, None, None]:
        """One connection's frames, with None where some were skipped. It ends with `StreamLost`.

        `record` names a file for the packets, and `on_trouble` hears why it could not be written.
        """
        self._opener, recorder = self._new_opener(), Recorder(record, on_trouble) if record else None
        with closing(Connection(self._opener, recorder.add if recorder else lambda _: None)) as connection:
            try:
                packets = self._packets(connection, stop)
                while True:
                    yield from self._stretch(connection, packets)
                    yield None
            except UnreadableVideo as error:
                raise StreamLost(error.cause, lasting=True) from None
            finally:
                if recorder:
                    recorder.close()
