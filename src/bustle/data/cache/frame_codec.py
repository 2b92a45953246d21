"""Frames as the cache holds them: full-range YUV 4:2:0 (JPEG's), compressed with LZ4.

`size` is a frame's shorter side. The longer follows from the planes' length, and one more byte marks an upright frame.
"""

import lz4.block
import numpy as np

from bustle.support.compiled import kernel

_FROM_CB, _FROM_CR = np.array([[0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)


@kernel
def _to_yuv(rgb: np.ndarray) -> np.ndarray:
    height, width = rgb.shape[:2]
    area = height * width
    planes = np.zeros(area * 3 // 2 + (height > width), np.uint8)
    luma, chroma = planes[:area].reshape(height, width), planes[area : area * 3 // 2].reshape(2, height // 2, -1)
    for y in range(height):
        row = rgb[y].ravel()
        for x in range(width):
            luma[y, x] = np.int32(77 * row[3 * x] + 150 * row[3 * x + 1] + 29 * row[3 * x + 2] + 128) >> 8
    for y in range(height // 2):
        upper, lower = rgb[2 * y].ravel(), rgb[2 * y + 1].ravel()
        for x in range(width // 2):
            r = np.int32(upper[6 * x] + upper[6 * x + 3] + lower[6 * x] + lower[6 * x + 3])
            g = np.int32(upper[6 * x + 1] + upper[6 * x + 4] + lower[6 * x + 1] + lower[6 * x + 4])
            b = np.int32(upper[6 * x + 2] + upper[6 * x + 5] + lower[6 * x + 2] + lower[6 * x + 5])
            chroma[0, y, x] = 128 + ((128 * b - 43 * r - 85 * g + 511) >> 10)
            chroma[1, y, x] = 128 + ((128 * r - 107 * g - 21 * b + 511) >> 10)
    return planes


@kernel
def _copy(source: np.ndarray, flip: bool, out: np.ndarray) -> None:
    if flip:
        for x in range(len(out)):
            out[x] = source[np.uint64(len(out) - 1 - x)]
    else:
        for x in range(len(out)):
            out[x] = source[x]


@kernel
def _to_rgb(planes: np.ndarray, lines: int, size: int, top: int, left: int, flip: bool, out: np.ndarray) -> None:
    """Conversion, crop and flip in one pass, of a frame of so many `lines` of `size` pixels.

    Sums stay in 16 bits, which doubles the pixels in a vector.
    """
    height, width = out.shape[:2]
    half = size // 2
    luma, cb, cr = np.empty(width, np.uint8), np.empty(half, np.uint8), np.empty(half, np.uint8)
    offsets = np.empty((3, size), np.int16)
    first = size - left - width if flip else left
    colours = np.empty((3, width), np.uint8)
    red, green, blue = colours[0], colours[1], colours[2]
    rows = out.reshape(height, 3 * width)
    for y in range(height):
        line = top + y
        if y == 0 or line % 2 == 0:
            _copy(planes[lines * size + line // 2 * half :], flip, cb)
            _copy(planes[lines * size + (lines // 2 + line // 2) * half :], flip, cr)
            for channel in range(3):
                from_cb, from_cr, pairs = _FROM_CB[channel], _FROM_CR[channel], offsets[channel]
                for x in range(half):
                    u, v = np.float32(cb[x]) - np.float32(128), np.float32(cr[x]) - np.float32(128)
                    pairs[2 * x] = pairs[2 * x + 1] = np.int32(np.rint(from_cb * u + from_cr * v))
        _copy(planes[line * size + left :], flip, luma)
        for channel in range(3):
            offset, colour = offsets[channel, first:], colours[channel]
            for x in range(width):
                colour[x] = min(max(np.int16(luma[x] + offset[x]), np.int16(0)), np.int16(255))
        row = rows[y]
        for x in range(width):
            row[3 * x], row[3 * x + 1], row[3 * x + 2] = red[x], green[x], blue[x]


def encode(rgb: np.ndarray) -> bytes:
    """uint8 (H, W, 3), with even sides."""
    return lz4.block.compress(_to_yuv(rgb))


def shape_of(block: bytes, size: int) -> tuple[int, int]:
    """(H, W), from the length that LZ4 stores first."""
    longer, upright = divmod(int.from_bytes(block[:4], "little"), size * 3 // 2)
    return (longer, size) if upright else (size, longer)


def decode_into(out: np.ndarray, block: bytes, size: int, top: int = 0, left: int = 0, flip: bool = False) -> None:
    """Fill uint8 `out` (H, W, 3) with the crop at (top, left), mirrored if `flip`."""
    planes = np.frombuffer(lz4.block.decompress(block, return_bytearray=True), np.uint8)
    _to_rgb(planes, *shape_of(block, size), top, left, flip, out)


def decode_centre_into(out: np.ndarray, block: bytes) -> None:
    """Fill uint8 `out` (size, size, 3) with the square in the frame's middle."""
    height, width = shape_of(block, size := len(out))
    decode_into(out, block, size, (height - size) // 2, (width - size) // 2)


def grey(block: bytes, size: int) -> np.ndarray:
    return np.frombuffer(lz4.block.decompress(block), np.uint8, size * size).reshape(size, size)
