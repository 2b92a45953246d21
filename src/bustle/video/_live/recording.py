"""Saving what a camera sends, without ever holding up its watching. Matroska plays even if it is never closed."""

import math
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import av

from bustle.support.background import Background
from bustle.support.errors import reason
from bustle.video._live.connection import Received
from bustle.video._live.opening import is_unstamped
from bustle.video._write import QUICK

_TICK = Fraction(1, 1000)  # Matroska's.
_REORDERED = 2000  # Ticks by which a picture may be shown before one that came earlier.
_MOST_BYTES = 2**28  # Of packets that wait to be written.
_RETRY_SECONDS, _CLOSING_SECONDS = 60, 5


class _File:
    """One recording, which starts at a key frame. Packets are copied, and raw pictures are encoded as H.264."""

    def __init__(self, path: Path, key: Received) -> None:
        source: Any = key.packet.stream
        codec, self._by_arrival = source.codec_context, is_unstamped(source)
        self._decoder: Any = av.CodecContext.create(codec.name, "r")
        self._decoder.extradata, self._is_raw = codec.extradata, codec.name == "rawvideo"
        if self._is_raw:
            self._decoder.width, self._decoder.height, self._decoder.pix_fmt = codec.width, codec.height, codec.pix_fmt
        # A stream that was joined between key frames has told neither its size nor its parameters.
        picture = (self._decoder.decode(av.Packet(bytes(key.packet))) or self._decoder.decode(None))[0]
        size: dict[str, Any] = {"width": picture.width, "height": picture.height}
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._output = path, av.open(f"file:{path}", "w")
        self._stream: Any
        if self._is_raw:
            size = {side: length + length % 2 for side, length in size.items()}
            self._stream = self._output.add_stream("libx264", options=QUICK | {"crf": "20", "threads": "1"}, **size)
            self._stream.codec_context.time_base = _TICK
        elif codec.extradata:
            self._stream = self._output.add_stream_from_template(source, opaque=True, **size)
        else:
            self._stream = self._output.add_mux_stream(codec.name, **size)
        self._shift: int | None = None
        self._latest, self._arrived, self._began = -1, key.time, key.time

    def _tick(self, received: Received) -> int:
        """When it is shown. If the camera's clock jumps, the recording runs on by the time of arrival."""
        packet, waited = received.packet, round((received.time - self._arrived) / _TICK)
        stamp = packet.dts if packet.pts is None else packet.pts
        if self._by_arrival or stamp is None:
            tick = max(round((received.time - self._began) / _TICK), self._latest + 1)
        else:
            own = round(stamp * (packet.time_base or 0) / _TICK)
            if self._shift is None or abs(own + self._shift - self._latest) > _REORDERED + waited:
                self._shift = self._latest + max(waited, 1) - own
            tick = max(own + self._shift, self._latest + 1 if self._is_raw else self._latest - _REORDERED, 0)
        self._latest, self._arrived = max(self._latest, tick), received.time
        return tick

    def write(self, received: Received) -> None:
        copy = av.Packet(bytes(received.packet))
        copy.pts, copy.time_base, copy.is_keyframe = self._tick(received), _TICK, received.packet.is_keyframe
        if self._is_raw:
            for picture in self._decoder.decode(copy):
                picture.pts, picture.time_base, picture.pict_type = copy.pts, _TICK, 0
                self._output.mux(self._stream.encode(picture))
        else:
            copy.dts, copy.stream = self._latest - _REORDERED, self._stream  # Not stored, but it must never fall.
            self._output.mux(copy)

    def close(self) -> None:
        try:
            with self._output:
                self._output.mux(self._stream.encode() if self._is_raw else [])
        finally:
            if self._path.is_file() and not self._path.stat().st_size:
                self._path.unlink()


class Recorder:
    """Records one connection on a thread of its own. After a fault it tries a new file a minute later."""

    def __init__(self, name: Callable[[], Path], on_trouble: Callable[[str], None]) -> None:
        self._name, self._on_trouble, self._writer = name, on_trouble, Background(_MOST_BYTES)
        self._file: _File | None = None
        self._retry_at, self._in_step, self._closed = -math.inf, True, False

    def add(self, received: Received) -> None:
        if not self._closed and (self._in_step or received.packet.is_keyframe):
            self._in_step = self._writer.submit(partial(self._write, received), received.packet.size)
            if not (self._in_step or self._closed):
                self._on_trouble("the disk is too slow")

    def _write(self, received: Received) -> None:
        try:
            if not self._file and received.packet.is_keyframe and received.time > self._retry_at:
                with suppress(av.InvalidDataError, IndexError):  # A damaged key frame. The next may do.
                    self._file = _File(self._name(), received)
            if self._file:
                self._file.write(received)
        except Exception as error:
            self._retry_at = received.time + _RETRY_SECONDS
            self._on_trouble(reason(error))
            self._finish()

    def _finish(self) -> None:
        file, self._file = self._file, None
        try:
            if file:
                file.close()
        except Exception as error:
            self._on_trouble(reason(error))

    def close(self) -> None:
        self._closed = True
        self._writer.submit(self._finish, 0)
        self._writer.close(_CLOSING_SECONDS)
