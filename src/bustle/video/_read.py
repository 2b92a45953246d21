"""Decoding video files and folders of images, as a player shows them."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from bustle.support.errors import UnreadableVideo
from bustle.support.files import IMAGE_SUFFIXES, images_in
from bustle.support.timeline import DEFAULT_FPS
from bustle.video._container import IMAGE_FORMATS, FrameTooLarge, frames_in, open_file, packets_of, pictures_in
from bustle.video._frame import Frame, shown_shape
from bustle.video._resample import Resampler


def _decode_file(path: Path) -> Iterator[Frame]:
    with open_file(path) as (container, stream):
        yield from frames_in(packets_of(container, stream), stream, path, live=False)


def _is_cut_short(tiff: Path) -> bool:
    """Whether a TIFF lacks its end. FFmpeg gives what there is, with the rest black, and no sign of it."""
    from PIL import Image, UnidentifiedImageError

    try:
        with Image.open(tiff, formats=["TIFF"]) as picture:
            picture.load()
    except (OSError, ValueError) as error:
        return not isinstance(error, UnidentifiedImageError)
    return False


def _image(path: Path) -> av.VideoFrame | None:
    try:
        with open_file(path, IMAGE_FORMATS) as (container, stream):
            if stream.codec_context.name == "tiff" and _is_cut_short(path):
                return None
            if stream.codec_context.name == "mjpeg":
                stream.codec_context.options = {"err_detect": "explode"}  # The same goes for a JPEG.
            return next(pictures_in(packets_of(container, stream), stream, path), None)
    except FrameTooLarge:
        raise
    except UnreadableVideo:
        return None


def decode_images(images: list[Path], start: int = 0) -> Iterator[Frame]:
    """The images as frames. A neighbour stands in for a corrupt image, so that frame numbers stay true."""
    picture = shape = None
    for position, path in enumerate(images[start:], start + 1):
        picture = _image(path) or picture
        if picture is not None:
            shape = shape or shown_shape(picture, 1)
            for index in range(start, position):
                yield Frame(index, index / DEFAULT_FPS, 1 / DEFAULT_FPS, shape, picture)
            start = position


def images_of(path: Path) -> list[Path] | None:
    """The images of a folder, or the one image. None for a video file."""
    if path.is_dir():
        return images_in(path)
    return [path] if path.suffix.lower() in IMAGE_SUFFIXES and path.exists() else None


def decode(path: str | os.PathLike[str]) -> Iterator[Frame]:
    """Stream the frames of a video file, an image, or a folder of numbered images. No header's count is trusted."""
    source = Path(path)
    frame = None
    images = images_of(source)
    for frame in _decode_file(source) if images is None else decode_images(images):
        yield frame
    if frame is None:
        raise UnreadableVideo(source, "no frame decodes")


def read(path: str | os.PathLike[str], *, shape: tuple[int, int] | None = None, fps: float | None = None) -> np.ndarray:
    """A whole video as uint8 RGB (T, H, W, 3); optionally resized to (H, W) and resampled by timestamp.

    Resampling leaves out a pause of more than ten seconds.
    """
    clock = Resampler(fps)
    frames = (rgb for frame in decode(path) if (ticks := clock.repeats(frame)) for rgb in [frame.rgb(shape)] * ticks)
    first = next(frames)
    return np.fromiter(itertools.chain([first], frames), (np.uint8, first.shape))  # Stacking would hold them twice.
