"""Decoding video files and folders of images, as a player shows them."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from bustle.errors import UnreadableVideo
from bustle.files import IMAGE_SUFFIXES, images_in

DEFAULT_FPS = 25.0  # For folders of images, and files that state no rate.
MAX_PIXELS = 8192 * 8192

# Formats that hold their own frames. Playlists, which open other files or addresses, are not among them.
_VIDEO_FORMATS = "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv,ogg,mxf,gif,dhav,h264,hevc,m4v,ivf,mjpeg"
_IMAGE_FORMATS = "image2,bmp_pipe,jpeg_pipe,pgm_pipe,png_pipe,ppm_pipe,tiff_pipe,webp_pipe"
_SMOOTH = "AREA"

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Frame:
    """A decoded frame. Its pixels are converted only when asked for, so skipping it is cheap."""

    index: int  # In decode order.
    time: float  # Seconds since the first frame, by timestamp.
    duration: float
    shape: tuple[int, int]  # (height, width) as shown: that of the video's first frame.
    _picture: av.VideoFrame

    def rgb(self, shape: tuple[int, int] | None = None, box_xywh: Box | None = None) -> np.ndarray:
        """uint8 (H, W, 3), cropped to a box given in fractions of the frame, then resized to `shape`."""
        if box_xywh is None:
            return _convert(self._picture, shape or self.shape)
        return crop(self.rgb(), box_xywh, shape)


def crop(rgb: np.ndarray, box_xywh: Box, shape: tuple[int, int] | None = None) -> np.ndarray:
    (height, width, _), (x, y, w, h) = rgb.shape, box_xywh
    part = np.ascontiguousarray(rgb[_span(y, h, height), _span(x, w, width)])
    return _convert(av.VideoFrame.from_ndarray(part, format="rgb24"), shape) if shape else part


@lru_cache(maxsize=256)
def _scaler(thread: int, *conversion: object) -> VideoReformatter:
    """Setting one up costs more than a small frame does, and two threads cannot share one."""
    return VideoReformatter()


def _span(start: float, length: float, size: int) -> slice:
    first = min(max(round(start * size), 0), size - 1)
    return slice(first, max(round((start + length) * size), first + 1))


def _quarter_turns(picture: av.VideoFrame) -> int:
    return round(picture.rotation / 90) % 4


def _convert(picture: av.VideoFrame, shape: tuple[int, int]) -> np.ndarray:
    turns = _quarter_turns(picture)
    height, width = shape[::-1] if turns % 2 else shape
    scaler = _scaler(threading.get_ident(), picture.width, picture.height, width, height)
    scaled = scaler.reformat(picture, width, height, "rgb24", interpolation=_SMOOTH, threads=1)
    return np.ascontiguousarray(np.rot90(scaled.to_ndarray(), turns))


def _shown_shape(picture: av.VideoFrame, pixel_aspect: float) -> tuple[int, int]:
    shape = picture.height, max(round(picture.width * pixel_aspect), 1)
    return shape[::-1] if _quarter_turns(picture) % 2 else shape


@contextmanager
def _open(path: Path, formats: str) -> Iterator[tuple[InputContainer, VideoStream]]:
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
        streams = [s for s in container.streams.video if not s.disposition & s.disposition.attached_pic]
        if not streams:
            raise UnreadableVideo(path, "the file has no video stream")
        stream = streams[0]
        if stream.codec_context is None:
            raise UnreadableVideo(path, "there is no decoder for its video format")
        if stream.width * stream.height > MAX_PIXELS:
            raise UnreadableVideo(path, f"{stream.width}×{stream.height} is past the limit of 8192×8192")
        # Callers decode many files at once, and decoder threads hang forked workers.
        stream.codec_context.thread_count = 1
        yield container, stream


def _pictures(container: InputContainer, stream: VideoStream) -> Iterator[av.VideoFrame]:
    """Whatever decodes. Like a player, pass over damaged packets and stop where the file breaks off."""
    try:
        for packet in container.demux(stream):
            try:
                yield from stream.decode(packet)
            except av.FFmpegError:
                continue
    except av.FFmpegError:
        return


def _rate(stream: VideoStream) -> float:
    return float(stream.guessed_rate or stream.average_rate or DEFAULT_FPS)


def _decode_file(path: Path) -> Iterator[Frame]:
    with _open(path, _VIDEO_FORMATS) as (container, stream):
        step = 1 / _rate(stream)
        # AVI stores no presentation times: what the demuxer makes up is out of order around B-frames.
        stamped = container.format.name != "avi"
        time, origin = -step, None
        for index, picture in enumerate(_pictures(container, stream)):
            stamp = picture.pts if stamped else picture.dts
            seconds = None if stamp is None else float(stamp * (stream.time_base or 0))
            if index == 0:
                shape = _shown_shape(picture, float(stream.sample_aspect_ratio or 1))
            if seconds is not None and (origin is None or seconds - origin <= time):
                origin = seconds - (time + step)  # The first stamp, or a clock that was set back.
            time = time + step if seconds is None or origin is None else seconds - origin
            yield Frame(index, time, step, shape, picture)


def _image(path: Path) -> av.VideoFrame | None:
    try:
        with _open(path, _IMAGE_FORMATS) as (container, stream):
            return next(_pictures(container, stream), None)
    except UnreadableVideo:
        return None


def _decode_images(images: list[Path]) -> Iterator[Frame]:
    """A neighbour stands in for a corrupt image, so that frame numbers stay true."""
    done = 0
    picture = shape = None
    for position, path in enumerate(images, 1):
        picture = _image(path) or picture
        if picture is not None:
            shape = shape or _shown_shape(picture, 1)
            for index in range(done, position):
                yield Frame(index, index / DEFAULT_FPS, 1 / DEFAULT_FPS, shape, picture)
            done = position


def _images(path: Path) -> list[Path] | None:
    """None for a video file."""
    if path.is_dir():
        return images_in(path)
    return [path] if path.suffix.lower() in IMAGE_SUFFIXES and path.exists() else None


def decode(path: str | os.PathLike[str]) -> Iterator[Frame]:
    """Stream the frames of a video file, an image, or a folder of numbered images. No header's count is trusted."""
    source = Path(path)
    frame = None
    images = _images(source)
    for frame in _decode_file(source) if images is None else _decode_images(images):
        yield frame
    if frame is None:
        raise UnreadableVideo(source, "no frame decodes")


class Resampler:
    """Maps frames onto a steady clock of `fps` ticks a second. With no rate, each frame is one tick."""

    def __init__(self, fps: float | None) -> None:
        self._fps = fps
        self._origin: float | None = None
        self._ticks = 0

    def repeats(self, frame: Frame) -> int:
        """How many ticks the next frame fills: 0 to drop it."""
        if self._fps is None:
            return 1
        if self._origin is None:
            self._origin = frame.time
        # Short of one half, so that a tick midway between two frames does not turn on rounding.
        reach = frame.time - self._origin + 0.45 * frame.duration
        repeats = max(math.floor(reach * self._fps) + 1 - self._ticks, 0)
        self._ticks += repeats
        return repeats


def read(path: str | os.PathLike[str], *, shape: tuple[int, int] | None = None, fps: float | None = None) -> np.ndarray:
    """A whole video as uint8 RGB (T, H, W, 3); optionally resized to (H, W) and resampled by timestamp."""
    clock = Resampler(fps)
    return np.stack([frame.rgb(shape) for frame in decode(path) for _ in range(clock.repeats(frame))])


def estimate_length(path: Path) -> tuple[float, float]:
    """(frames, frames a second) as the header claims them. Fit for estimates of cost, and nothing else."""
    if (images := _images(path)) is not None:
        return len(images), DEFAULT_FPS
    with _open(path, _VIDEO_FORMATS) as (container, stream):
        return (container.duration or 0) / av.time_base * _rate(stream), _rate(stream)
