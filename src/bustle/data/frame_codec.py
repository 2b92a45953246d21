"""Frames as the cache holds them: full-range YUV 4:2:0 (JPEG's), compressed with LZ4."""

import lz4.block
import numpy as np
from numba import njit


@njit(cache=True, nogil=True, fastmath=True)
def _to_yuv(rgb: np.ndarray) -> np.ndarray:
    size = len(rgb)
    planes = np.empty(size * size * 3 // 2, np.uint8)
    luma, chroma = planes[: size * size].reshape(size, size), planes[size * size :].reshape(2, size // 2, size // 2)
    for y in range(size):
        row = rgb[y].ravel()
        for x in range(size):
            luma[y, x] = np.int32(77 * row[3 * x] + 150 * row[3 * x + 1] + 29 * row[3 * x + 2] + 128) >> 8
    for y in range(size // 2):
        upper, lower = rgb[2 * y].ravel(), rgb[2 * y + 1].ravel()
        for x in range(size // 2):
            r = np.int32(upper[6 * x] + upper[6 * x + 3] + lower[6 * x] + lower[6 * x + 3])
            g = np.int32(upper[6 * x + 1] + upper[6 * x + 4] + lower[6 * x + 1] + lower[6 * x + 4])
            b = np.int32(upper[6 * x + 2] + upper[6 * x + 5] + lower[6 * x + 2] + lower[6 * x + 5])
            chroma[0, y, x] = min(128 + ((128 * b - 43 * r - 85 * g + 512) >> 10), 255)
            chroma[1, y, x] = min(128 + ((128 * r - 107 * g - 21 * b + 512) >> 10), 255)
    return planes


@njit(cache=True, nogil=True, fastmath=True)
def _to_rgb(planes: np.ndarray, size: int, top: int, left: int, flip: bool, out: np.ndarray) -> None:
    """Conversion, crop and flip in one pass. Sums stay in 16 bits, which doubles the pixels in a vector."""
    height, width = out.shape[:2]
    half = size // 2
    offsets, shifted = np.empty((3, size), np.int16), np.empty(size, np.uint8)
    first = size - left - width if flip else left
    red, green, blue = offsets[0, first:], offsets[1, first:], offsets[2, first:]
    for y in range(height):
        line = top + y
        if y == 0 or line % 2 == 0:
            cb, cr = planes[size * size + line // 2 * half :], planes[size * size + (half + line // 2) * half :]
            for x in range(half):
                at = np.uint64(half - 1 - x if flip else x)
                u, v = np.int16(cb[at] - 128), np.int16(cr[at] - 128)
                offsets[0, 2 * x] = offsets[0, 2 * x + 1] = np.int16(179 * v + 64) >> 7
                offsets[1, 2 * x] = offsets[1, 2 * x + 1] = np.int16(64 - 44 * u - 91 * v) >> 7
                offsets[2, 2 * x] = offsets[2, 2 * x + 1] = np.int16(227 * u + 64) >> 7
        luma, row = planes[line * size + left :], out[y].ravel()
        if flip:
            for x in range(width):
                shifted[x] = luma[np.uint64(width - 1 - x)]
            luma = shifted
        for x in range(width):
            row[3 * x] = min(max(np.int16(luma[x] + red[x]), np.int16(0)), np.int16(255))
            row[3 * x + 1] = min(max(np.int16(luma[x] + green[x]), np.int16(0)), np.int16(255))
            row[3 * x + 2] = min(max(np.int16(luma[x] + blue[x]), np.int16(0)), np.int16(255))


def encode(rgb: np.ndarray) -> bytes:
    """uint8 (size, size, 3), with an even size."""
    return lz4.block.compress(_to_yuv(rgb))


def decode_into(out: np.ndarray, block: bytes, size: int, top: int = 0, left: int = 0, flip: bool = False) -> None:
    """Fill uint8 `out` (H, W, 3) with the crop at (top, left), mirrored if `flip`."""
    _to_rgb(np.frombuffer(lz4.block.decompress(block, return_bytearray=True), np.uint8), size, top, left, flip, out)


def grey(block: bytes, size: int) -> np.ndarray:
    return np.frombuffer(lz4.block.decompress(block), np.uint8, size * size).reshape(size, size)
