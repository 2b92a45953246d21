"""Opening a file safely, and turning its packets into numbered, timed frames."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from bustle.support.errors import UnreadableVideo
from bustle.support.timeline import DEFAULT_FPS
from bustle.video._clock import FASTEST, timed
from bustle.video._frame import Frame, shown_shape
from bustle.video._lookahead import Lookahead
from bustle.video._shown import deinterlaced, with_colours

MAX_PIXELS = 8192 * 8192
REORDERED = 16  # Frames. B-frames lie at most so far from their turn.
_PATIENCE = 0.4  # Seconds for which a live frame with an odd stamp may wait for later ones.

# Formats that hold their own frames. Playlists, which open other files or addresses, are not among them.
VIDEO_FORMATS = "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv,ogg,mxf,gif,dhav,h264,hevc,m4v,ivf,mjpeg,yuv4mpegpipe"
IMAGE_FORMATS = "image2,bmp_pipe,jpeg_pipe,pgm_pipe,png_pipe,ppm_pipe,tiff_pipe,webp_pipe"


class FrameTooLarge(UnreadableVideo):
    """A frame past the limit. Unlike damage, it is never passed over."""


def _require_size(name: Path | str, height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise FrameTooLarge(name, f"{width}×{height} is past the limit of 8192×8192")


def video_stream(container: InputContainer, name: Path | str) -> VideoStream:
    streams = [s for s in container.streams.video if not s.disposition & s.disposition.attached_pic]
    if not streams:
        raise UnreadableVideo(name, "the file has no video stream")
    best = container.streams.best("video")  # Of several, the one that a player would show.
    stream = next((stream for stream in streams if stream is best), streams[0])
    if stream.cctx is None:
        raise UnreadableVideo(name, "there is no decoder for its video format")
    _require_size(name, stream.cctx.height, stream.cctx.width)
    # Callers decode many files at once, and decoder threads hang forked workers.
    stream.cctx.thread_count = 1
    return stream


@contextmanager
def open_file(path: Path, formats: str = VIDEO_FORMATS) -> Iterator[tuple[InputContainer, VideoStream]]:
    options = {"format_whitelist": formats, "protocol_whitelist": "file", "pattern_type": "none"}
    try:
        if path.stat().st_size == 0:
            raise UnreadableVideo(path, "the file is empty")
        container = av.open(f"file:{path}", container_options=options)
    except OSError as error:
        raise UnreadableVideo(path, str(error.strerror).lower()) from error
    except av.FFmpegError as error:
        raise UnreadableVideo(path, "not a video, or cut off before its index was written") from error
    with container:
        yield container, video_stream(container, path)


def packets_of(container: InputContainer, stream: VideoStream) -> Iterator[av.Packet]:
    """The stream's packets. Like a player, it stops where the file breaks off."""
    try:
        yield from container.demux(stream)
    except av.FFmpegError:
        return


def pictures_in(packets: Iterable[av.Packet], stream: VideoStream, name: Path | str) -> Iterator[av.VideoFrame]:
    """The packets' pictures. Like a player, it passes over damaged packets."""
    for packet in packets:
        try:
            pictures = stream.decode(packet)
        except av.FFmpegError:
            continue
        for picture in pictures:
            _require_size(name, picture.height, picture.width)  # It may change midway.
            yield picture


def rate_of(stream: VideoStream) -> float:
    """The header's frames a second. A raw stream that names only the resolution of its clock gets the default."""
    rate = float(stream.guessed_rate or stream.average_rate or DEFAULT_FPS)
    raw = stream.container.format.flags & av.format.Flags.no_timestamps.value
    return DEFAULT_FPS if raw and rate > FASTEST else rate


def stamp_of(item: av.Packet | av.VideoFrame, stream: VideoStream) -> float | None:
    """Its stamp in seconds. AVI stores no presentation times: those made up are out of order around B-frames."""
    stamp = item.dts if stream.container.format.name == "avi" else item.pts
    return None if stamp is None else float(stamp * (stream.time_base or 0))


def start_of(stream: VideoStream) -> float | None:
    """The stamp at which a player's clock reads 0, where the sound may start before the picture."""
    container = stream.container
    assert isinstance(container, InputContainer)
    if container.start_time is None or container.format.name == "avi":
        return None
    return container.start_time / av.time_base


def _stamped(
    packets: Iterable[av.Packet], stream: VideoStream, name: Path | str, patience: float
) -> Iterator[tuple[float | None, av.VideoFrame | None]]:
    """Each picture with its stamp. A frame that does not decode has only its stamp."""
    awaited: list[tuple[float, int]] = []  # The stamp and the number of each packet that has given no picture yet.
    count, previous = 0, math.inf

    def noted(packet: av.Packet) -> av.Packet:
        nonlocal count
        if (stamp := stamp_of(packet, stream)) is not None:
            awaited.append((stamp, count := count + 1))
        return packet

    pictures = Lookahead(pictures_in(map(noted, packets), stream, name), patience)
    for picture in pictures:
        stamp = stamp_of(picture, stream)
        if stamp is not None:
            lost = {other for other, _ in awaited if previous < other < stamp}
            # After a stray stamp, those that seem passed over are still on their way.
            for later in pictures.ahead(REORDERED if lost else 0):
                if not (lost := lost - {stamp_of(later, stream)}):
                    break
            yield from ((other, None) for other in sorted(lost))
            awaited[:] = [(s, at) for s, at in awaited if s != stamp and s not in lost and at > count - 3 * REORDERED]
        previous = math.inf if stamp is None else stamp
        yield stamp, picture


def frames_in(
    packets: Iterable[av.Packet],
    stream: VideoStream,
    name: Path | str,
    arrival: Callable[[], float] | None = None,
    *,
    live: bool = True,
) -> Iterator[Frame]:
    """The packets' frames, numbered, timed, and ready to be shown.

    For a source without true stamps, `arrival` gives the seconds at which the latest packet came, from any origin.
    With `live`, time starts at the first frame, and no frame is held back for long to judge its stamp.
    """
    patience, start = (_PATIENCE, None) if live else (math.inf, start_of(stream))
    stamped = _stamped(packets, stream, name, patience)
    if arrival:
        stamped = ((arrival(), picture) for picture in pictures_in(packets, stream, name))

    def frames() -> Iterator[Frame]:
        shape, times = None, timed(stamped, 1 / rate_of(stream), start, patience, by_arrival=bool(arrival))
        for index, (time, duration, picture) in enumerate(times):
            if picture is not None:
                shape = shape or shown_shape(picture, float(stream.sample_aspect_ratio or 1))
                _require_size(name, *shape)
                yield Frame(index, time, duration, shape, picture)

    return deinterlaced(with_colours(frames(), name))
