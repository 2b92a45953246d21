"""Drawing straight onto YUV 4:2:0, as decoders give it and encoders take it. That spares two conversions a frame."""

import av
import numpy as np

from bustle.support.compiled import kernel

Colour = tuple[int, int, int]
# BT.601 with limited range. On a picture in BT.709, what is drawn is a shade off, which spares converting it.
_FROM_RGB = np.array([[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]).T / 255
_BLACK = np.array([16, 128, 128])


def _yuv(rgb: np.ndarray) -> np.ndarray:
    return rgb @ _FROM_RGB + _BLACK


class Patch:
    """A small opaque picture, from uint8 RGB (H, W, 3). An odd side grows by one pixel."""

    def __init__(self, rgb: np.ndarray) -> None:
        yuv = _yuv(np.pad(rgb, [(0, rgb.shape[0] % 2), (0, rgb.shape[1] % 2), (0, 0)], mode="edge"))
        self.height, self.width = yuv.shape[:2]
        halved = yuv.reshape(self.height // 2, 2, -1, 2, 3).mean((1, 3))
        self.planes = [np.rint(plane).astype(np.uint8) for plane in (yuv[..., 0], halved[..., 1], halved[..., 2])]


class Tint:
    """A coarse map of colours (h, w, 3), with their opacities from 0 to 1."""

    def __init__(self, rgb: np.ndarray, opacity: np.ndarray) -> None:
        self.opacity = opacity.astype(np.float32)
        self.planes = np.ascontiguousarray(np.moveaxis(_yuv(rgb), 2, 0) * opacity, np.float32)


@kernel
def _between(pixel: int, pixels: int, cells: int) -> tuple[int, int, np.float32]:
    """The two cells around a pixel, and the second one's weight."""
    position = min(max((pixel + 0.5) * cells / pixels - 0.5, 0.0), cells - 1.0)
    return int(position), min(int(position) + 1, cells - 1), np.float32(position - int(position))


@kernel
def _blend(plane: np.ndarray, values: np.ndarray, opacity: np.ndarray) -> None:
    """`values` have been multiplied by `opacity`. Both are stretched bilinearly."""
    (height, width), (rows, columns) = plane.shape, opacity.shape
    kept, added = np.empty((rows, width), np.float32), np.empty((rows, width), np.float32)
    lefts, rights, fars = np.empty(width, np.uint32), np.empty(width, np.uint32), np.empty(width, np.float32)
    for x in range(width):
        lefts[x], rights[x], fars[x] = _between(x, width, columns)
    # Most of a map is clear, so each row is worked on only from its first tinted pixel to its last.
    starts, stops = np.full(rows, width), np.zeros(rows, np.int64)
    for row in range(rows):
        kept[row], added[row] = 1, 0.5
        for column in range(columns):
            if opacity[row, column]:
                starts[row] = min(starts[row], max((column - 1) * width // columns, 0))
                stops[row] = min((column + 2) * width // columns + 1, width)
        for x in range(starts[row], stops[row]):
            left, right, far = lefts[x], rights[x], fars[x]
            kept[row, x] -= opacity[row, left] + far * (opacity[row, right] - opacity[row, left])
            added[row, x] += values[row, left] + far * (values[row, right] - values[row, left])
    for y in range(height):
        top, bottom, far = _between(y, height, rows)
        start, stop = min(starts[top], starts[bottom]), max(stops[top], stops[bottom])
        line, a, b = plane[y, start:stop], kept[top, start:], kept[bottom, start:]
        c, d = added[top, start:], added[bottom, start:]
        for x in range(len(line)):
            line[x] = np.int32(np.float32(line[x]) * (a[x] + far * (b[x] - a[x])) + c[x] + far * (d[x] - c[x]))


class Canvas:
    """A frame's own copy, with even sides. Whatever is drawn past an edge is cut off."""

    def __init__(self, picture: av.VideoFrame) -> None:
        self.height, self.width = picture.height, picture.width
        self._colorspace = picture.colorspace
        self._pixels = np.empty((self.height * 3 // 2, self.width), np.uint8)
        self._planes = [self._pixels[: self.height], *self._pixels[self.height :].reshape(2, self.height // 2, -1)]
        for own, plane in zip(self._planes, picture.planes, strict=True):
            own[:] = np.ndarray(own.shape, np.uint8, memoryview(plane), strides=(plane.line_size, 1))

    def picture(self) -> av.VideoFrame:
        picture = av.VideoFrame.from_numpy_buffer(self._pixels, format="yuv420p")
        picture.colorspace = self._colorspace
        return picture

    def _parts(self, left: float, top: float, right: float, bottom: float) -> list[np.ndarray]:
        """Of each plane, on the grid of the colour planes."""
        x1, y1, x2, y2 = (max(int(edge // 2), 0) for edge in (left, top, right, bottom))
        return [plane[k * y1 : k * y2, k * x1 : k * x2] for plane, k in zip(self._planes, (2, 1, 1), strict=True)]

    def paste(self, patch: Patch, left: float, top: float) -> None:
        """A patch that would stick out is moved in."""
        left, top = max(min(left, self.width - patch.width), 0), max(min(top, self.height - patch.height), 0)
        for part, own in zip(self._parts(left, top, left + patch.width, top + patch.height), patch.planes, strict=True):
            part[:] = own[: part.shape[0], : part.shape[1]]

    def outline(self, box_xyxy: np.ndarray, colour: Colour, thickness: int) -> None:
        (x1, y1, x2, y2), yuv, t = box_xyxy.tolist(), _yuv(np.array(colour)).round(), max(thickness, 2)
        for side in ((x1, y1, x2, y1 + t), (x1, y2 - t, x2, y2), (x1, y1, x1 + t, y2), (x2 - t, y1, x2, y2)):
            for part, value in zip(self._parts(*side), yuv, strict=True):
                part[:] = value

    def tint(self, tint: Tint) -> None:
        """It is stretched over the whole picture."""
        for plane, values in zip(self._planes, tint.planes, strict=True):
            _blend(plane, values, tint.opacity)
