"""Opening a file safely, and turning its packets into numbered, timed frames."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from bustle.support.errors import UnreadableVideo
from bustle.support.timeline import DEFAULT_FPS
from bustle.video._frame import Frame, shown_shape

MAX_PIXELS = 8192 * 8192
LONGEST_PAUSE = 24 * 3600  # Seconds. After a longer one, the camera's clock was set.

# Formats that hold their own frames. Playlists, which open other files or addresses, are not among them.
VIDEO_FORMATS = "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv,ogg,mxf,gif,dhav,h264,hevc,m4v,ivf,mjpeg,yuv4mpegpipe"
IMAGE_FORMATS = "image2,bmp_pipe,jpeg_pipe,pgm_pipe,png_pipe,ppm_pipe,tiff_pipe,webp_pipe"


class FrameTooLarge(UnreadableVideo):
    """Unlike damage, it is never passed over."""


def _require_size(name: Path | str, height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise FrameTooLarge(name, f"{width}×{height} is past the limit of 8192×8192")


def video_stream(container: InputContainer, name: Path | str) -> VideoStream:
    streams = [s for s in container.streams.video if not s.disposition & s.disposition.attached_pic]
    if not streams:
        raise UnreadableVideo(name, "the file has no video stream")
    best = container.streams.best("video")  # Of several, the one that a player would show.
    stream = next((stream for stream in streams if stream is best), streams[0])
    if stream.codec_context is None:
        raise UnreadableVideo(name, "there is no decoder for its video format")
    _require_size(name, stream.height, stream.width)
    # Callers decode many files at once, and decoder threads hang forked workers.
    stream.codec_context.thread_count = 1
    return stream


@contextmanager
def open_file(path: Path, formats: str = VIDEO_FORMATS) -> Iterator[tuple[InputContainer, VideoStream]]:
    options = {"format_whitelist": formats, "protocol_whitelist": "file", "pattern_type": "none"}
    try:
        if path.stat().st_size == 0:
            raise UnreadableVideo(path, "the file is empty")
        container = av.open(f"file:{path}", container_options=options, metadata_errors="replace")
    except OSError as error:
        raise UnreadableVideo(path, str(error.strerror).lower()) from error
    except av.FFmpegError as error:
        raise UnreadableVideo(path, "not a video, or cut off before its index was written") from error
    with container:
        yield container, video_stream(container, path)


def packets_of(container: InputContainer, stream: VideoStream) -> Iterator[av.Packet]:
    """Like a player, stop where the file breaks off."""
    try:
        yield from container.demux(stream)
    except av.FFmpegError:
        return


def pictures_in(packets: Iterable[av.Packet], stream: VideoStream) -> Iterator[av.VideoFrame]:
    """Like a player, pass over damaged packets."""
    for packet in packets:
        try:
            yield from stream.decode(packet)
        except av.FFmpegError:
            continue


def rate_of(stream: VideoStream) -> float:
    return float(stream.guessed_rate or stream.average_rate or DEFAULT_FPS)


def stamp_of(item: av.Packet | av.VideoFrame, stream: VideoStream) -> float | None:
    """In seconds. AVI stores no presentation times: what the demuxer makes up is out of order around B-frames."""
    stamp = item.dts if stream.container.format.name == "avi" else item.pts
    return None if stamp is None else float(stamp * (stream.time_base or 0))


def frames_in(
    packets: Iterable[av.Packet], stream: VideoStream, name: Path | str, arrival: Callable[[], float] | None = None
) -> Iterator[Frame]:
    """The packets' frames, numbered and timed from 0.

    For a live source without true stamps, `arrival` gives the seconds at which the latest packet came, from any origin.
    """
    awaited: list[float] = []  # The stamps of packets that have given no picture yet.

    def noted(packet: av.Packet) -> av.Packet:
        if not arrival and (stamp := stamp_of(packet, stream)) is not None:
            heapq.heappush(awaited, stamp)
        return packet

    step = 1 / rate_of(stream)
    index, time, origin, shape, previous = -1, -step, None, None, None
    for picture in pictures_in(map(noted, packets), stream):
        shape = shape or shown_shape(picture, float(stream.sample_aspect_ratio or 1))
        _require_size(name, picture.height, picture.width)  # It may change midway.
        _require_size(name, *shape)
        if (stamp := arrival() if arrival else stamp_of(picture, stream)) is not None:
            while awaited and awaited[0] <= stamp:
                lost = heapq.heappop(awaited)
                index += previous is not None and previous < lost < stamp
            if origin is None or not 0 < stamp - origin - time <= LONGEST_PAUSE:
                origin = stamp - (time + step)  # The first stamp, or a clock that was set.
        index, previous = index + 1, stamp
        time = time + step if stamp is None or origin is None else stamp - origin
        yield Frame(index, time, step, shape, picture)
