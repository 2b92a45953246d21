"""A decoded frame, and its pixels as a player shows them."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import av
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from bustle.support.errors import BustleError

if TYPE_CHECKING:
    from bustle.video._canvas import Canvas
    from bustle.video._colours import Colours

_SMOOTH = "AREA"
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_USUAL_SPACES = 1, 2, 5, 6  # BT.709, unspecified, and BT.601 under its two names.

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Frame:
    """A decoded frame. Its pixels are converted only when asked for, so skipping it is cheap."""

    index: int  # Its place in the video. A frame that does not decode keeps its number.
    time: float  # In seconds, as a player shows it.
    duration: float
    shape: tuple[int, int]  # (height, width) as shown: that of the video's first frame.
    _picture: av.VideoFrame
    _colours: "Colours | None" = None  # For those that the scaler cannot convert.

    def rgb(self, shape: tuple[int, int] | None = None, box_xywh: Box | None = None) -> np.ndarray:
        """uint8 (H, W, 3), cropped to a box given in fractions of the frame, then resized to `shape`."""
        if box_xywh is None:
            return _convert(self._picture, shape or self.shape, colours=self._colours)
        return crop(self.rgb(), box_xywh, shape)

    def grey(self, shape: tuple[int, int] | None = None, out: np.ndarray | None = None) -> np.ndarray:
        """uint8 (H, W), written to `out` if that is given."""
        picture, shape = self._picture, shape or self.shape
        out = np.empty(shape, np.uint8) if out is None else out
        if self._colours:
            out[:] = self.rgb(shape) @ _LUMA + 0.5
        elif _is_usual_yuv(picture) and _is_shown_as(picture, shape):
            from bustle.video._luma import to_full_range

            to_full_range(np.frombuffer(memoryview(luma := picture.planes[0]), np.uint8), luma.line_size, out)
        else:
            out[:] = _convert(picture, shape, "gray")
        return out

    def canvas(self) -> "Canvas":
        """A copy to draw on, which `write` takes."""
        from bustle.video._canvas import Canvas

        picture = self._picture
        if self._colours or picture.height % 2 or picture.width % 2 or not _is_shown_as(picture, self.shape):
            picture = with_even_sides(self.rgb())
        elif _is_canvas_like(picture):
            return Canvas(picture)
        scaler = _scaler(threading.get_ident(), picture.width, picture.height, "canvas")
        return Canvas(
            scaler.reformat(
                picture, format="yuv420p", dst_colorspace=Colorspace.ITU601, dst_color_range=ColorRange.MPEG, threads=1
            )
        )

    def repeats(self, other: "Frame") -> bool:
        """Whether the picture is exactly the other's, as when a camera has frozen."""
        return np.array_equal(_every_fourth_row(self._picture), _every_fourth_row(other._picture))


def crop(rgb: np.ndarray, box_xywh: Box, shape: tuple[int, int] | None = None) -> np.ndarray:
    (height, width, _), (x, y, w, h) = rgb.shape, box_xywh
    part = rgb[_span(y, h, height), _span(x, w, width)]
    if shape:
        import torch  # From RGB to RGB, it is three times as fast as FFmpeg's scaler.

        batch = torch.from_numpy(part).movedim(2, 0)[None]
        scaled = torch.nn.functional.interpolate(batch, shape, mode="bilinear", antialias=True)
        part = scaled[0].movedim(0, 2).numpy()
    return np.ascontiguousarray(part)


def with_even_sides(rgb: np.ndarray) -> av.VideoFrame:
    """A picture whose odd sides have grown by one pixel, which 4:2:0 needs."""
    if rgb.shape[0] % 2 or rgb.shape[1] % 2:
        rgb = np.pad(rgb, [(0, rgb.shape[0] % 2), (0, rgb.shape[1] % 2), (0, 0)], mode="edge")
    return av.VideoFrame.from_ndarray(rgb, format="rgb24")


@lru_cache(maxsize=256)
def _scaler(thread: int, *conversion: object) -> VideoReformatter:
    """A thread's scaler for one conversion. Setting one up costs more than a small frame does."""
    return VideoReformatter()


def _span(start: float, length: float, size: int) -> slice:
    first = min(max(round(start * size), 0), size - 1)
    return slice(first, max(round((start + length) * size), first + 1))


def _quarter_turns(picture: av.VideoFrame) -> int:
    return round(picture.rotation / 90) % 4


def _is_mirrored(picture: av.VideoFrame) -> bool:
    """Whether it is shown mirrored, which `rotation` reads as half a turn."""
    # `side_data` would tie the picture into a cycle.
    if (matrix := SideDataContainer(picture).get("DISPLAYMATRIX")) is None:  # type: ignore[call-arg]
        return False
    a, b, _, c, d, *_ = np.frombuffer(bytes(matrix), np.int32).tolist()
    return a * d < b * c


def _is_shown_as(picture: av.VideoFrame, shape: tuple[int, int]) -> bool:
    return (picture.height, picture.width) == tuple(shape) and not (_quarter_turns(picture) or _is_mirrored(picture))


def _is_usual_yuv(picture: av.VideoFrame) -> bool:
    return picture.format.name == "yuv420p" and picture.color_range != ColorRange.JPEG


def _is_canvas_like(picture: av.VideoFrame) -> bool:
    return _is_usual_yuv(picture) and picture.colorspace in _USUAL_SPACES


def _convert(
    picture: av.VideoFrame, shape: tuple[int, int], layout: str = "rgb24", colours: "Colours | None" = None
) -> np.ndarray:
    turns, layout = _quarter_turns(picture), colours.layout if colours else layout
    height, width = shape[::-1] if turns % 2 else shape
    scaler = _scaler(threading.get_ident(), picture.width, picture.height, width, height, layout)
    scaled = scaler.reformat(picture, width, height, layout, interpolation=_SMOOTH, threads=1)
    pixels = colours.rgb(scaled.to_ndarray()) if colours else scaled.to_ndarray()
    return np.ascontiguousarray(np.rot90(pixels[::-1] if _is_mirrored(picture) else pixels, turns))


def shown_shape(picture: av.VideoFrame, pixel_aspect: float) -> tuple[int, int]:
    shape = picture.height, max(round(picture.width * pixel_aspect), 1)
    return shape[::-1] if _quarter_turns(picture) % 2 else shape


def _every_fourth_row(picture: av.VideoFrame) -> np.ndarray:
    """Every fourth row of the first plane, without the padding after each row."""
    plane, bits = picture.planes[0], picture.format.padded_bits_per_pixel
    rows = np.frombuffer(memoryview(plane), np.uint8)[: plane.height * plane.line_size].reshape(plane.height, -1)
    return rows[::4, : picture.width * (1 if picture.format.is_planar else bits // 8)]


def from_array(frames: np.ndarray, fps: float) -> Iterator[Frame]:
    """uint8 RGB (T, H, W, 3), or grey (T, H, W)."""
    if frames.dtype != np.uint8 or frames.ndim < 3 or frames.shape[3:] not in {(), (3,)} or 0 in frames.shape:
        raise BustleError(f"Frames must be uint8 (T, H, W, 3) or (T, H, W), not {frames.dtype} {frames.shape}.")
    if not 0 < fps <= 1000:
        raise BustleError(f"fps must be above 0 and at most 1000, not {fps}.")
    layout = "rgb24" if frames.ndim == 4 else "gray"
    pictures = (av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format=layout) for pixels in frames)
    return (Frame(i, i / fps, 1 / fps, frames.shape[1:3], picture) for i, picture in enumerate(pictures))
