"""Frames from a camera or a network stream."""

import re
import sys
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from bustle.support.addresses import without_secrets
from bustle.support.errors import StreamLost, UnreadableVideo
from bustle.video._container import frames_in, video_stream
from bustle.video._frame import Frame

_FORMATS = "rtsp,rtp,sdp,hls,mpjpeg,mjpeg,mpegts,flv,matroska,mov,h264,hevc"
_PROTOCOLS = "rtsp,rtsps,rtp,http,https,tcp,tls,udp,crypto"  # A server cannot name a local file.
_UNSTAMPED = {"mpjpeg", "mjpeg", "h264", "hevc"}  # Their stamps assume 25 frames a second, whatever the truth.


def _camera(name: str) -> tuple[str, str]:
    """FFmpeg's name for a local camera, and its driver."""
    if sys.platform == "win32":
        return f"video={name}", "dshow"
    if sys.platform == "darwin":
        return name, "avfoundation"
    return (f"/dev/video{name}" if name.isdigit() else name), "v4l2"


def _connect(address: str, timeout: float) -> InputContainer:
    if camera := re.fullmatch(r"camera:(.+)", address):
        device, driver = _camera(camera[1])
        try:
            return av.open(device, format=driver, options={"framerate": "30"} if driver == "avfoundation" else {})
        except ValueError as error:
            if isinstance(error, av.FFmpegError):
                raise
            raise UnreadableVideo(address, f"this build of PyAV has no {driver} driver for cameras") from error
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": _PROTOCOLS, "rtsp_transport": "tcp"}
    # Without a short probe, the first five seconds would arrive in one burst.
    options |= {"analyzeduration": "1000000", "tls_verify": "1"}
    scheme, _, rest = address.partition(":")
    return av.open(f"{scheme.lower()}:{rest}", container_options=options, timeout=timeout, metadata_errors="replace")


def _copied(packets: Iterator[av.Packet], stream: VideoStream, path: Path) -> Generator[av.Packet, None, None]:
    """Pass the packets on, and also write them as they are. Matroska plays even if it is never closed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(f"file:{path}", "w") as recording:
        copy, last = recording.add_stream_from_template(stream), None
        for packet in packets:
            if packet.dts is not None and (packet.is_keyframe if last is None else packet.dts > last):
                twin, last = av.Packet(bytes(packet)), packet.dts
                twin.pts, twin.dts, twin.time_base, twin.stream = packet.pts, packet.dts, packet.time_base, copy
                twin.is_keyframe = packet.is_keyframe
                recording.mux(twin)
            yield packet


def live(address: str, timeout: float, record: Path | None = None) -> Generator[Frame, None, None]:
    """One connection's frames. It ends with `StreamLost`, or with `UnreadableVideo` if trying again is useless."""
    name = without_secrets(address)
    try:
        with _connect(address, timeout) as container, ExitStack() as files:
            stream = video_stream(container, name)
            if container.duration and container.format.name != "rtsp":
                raise UnreadableVideo(name, "it is a finished video, not a live stream. Download it first")
            packets = container.demux(stream)
            if record:
                packets = files.enter_context(closing(_copied(packets, stream, record)))
            start = time.monotonic()
            for frame in frames_in(packets, stream, name):
                yield replace(frame, time=time.monotonic() - start) if container.format.name in _UNSTAMPED else frame
    except av.FFmpegError as error:
        # The library's own message holds the address, and so the password.
        cause = "no video arrived in time" if isinstance(error, av.ExitError) else str(error.strerror)
        raise StreamLost(cause, isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError)) from None
    raise StreamLost("the stream ended")
