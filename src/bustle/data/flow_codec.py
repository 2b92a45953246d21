"""Flow as the cache holds it: companded whole numbers, differenced by row, compressed with Zstandard.

Codes are linear up to one pixel and logarithmic above. Zero is exact, and a vector is at most 0.02 px off
below 1 px and 2% off above. A frame takes one byte a value unless something in it moves more than 12 px.
"""

import numpy as np
import zstandard
from numba import njit

CODES_PER_PIXEL = 36


def to_codes(flow: np.ndarray) -> np.ndarray:
    magnitude = np.abs(flow)
    companded = np.minimum(magnitude, 1) + np.log(np.maximum(magnitude, 1))
    return np.rint(np.copysign(companded, flow) * CODES_PER_PIXEL).astype(np.int16)


def to_pixels(codes: np.ndarray) -> np.ndarray:
    companded = np.abs(codes, dtype=np.float32) / CODES_PER_PIXEL
    return np.copysign(np.minimum(companded, 1) * np.exp(np.maximum(companded - 1, 0)), codes)


def encode(flow: np.ndarray) -> bytes:
    """float32 (size, size, 2), in pixels."""
    codes = to_codes(flow)
    planes: np.ndarray = np.moveaxis(codes, 2, 0).astype(np.int8 if np.abs(codes).max() < 128 else np.int16, order="C")
    planes[:, 1:] = planes[:, 1:] - planes[:, :-1]  # May wrap around: the sum in `_crop` wraps back.
    return zstandard.compress(planes.tobytes(), 1)


@njit(cache=True, nogil=True)
def _crop(steps: np.ndarray, top: int, left: int, flip: bool, out: np.ndarray) -> None:
    height, width = out.shape[:2]
    u, v = np.zeros(width, steps.dtype), np.zeros(width, steps.dtype)
    for y in range(top + height):
        du, dv = steps[0, y, left:], steps[1, y, left:]
        for x in range(width):
            u[x] += du[x]
            v[x] += dv[x]
        if y < top:
            continue
        row = out[y - top].ravel()
        if flip:
            for x in range(width):
                mirrored = np.uint64(width - 1 - x)
                row[2 * x], row[2 * x + 1] = -u[mirrored], v[mirrored]
        else:
            for x in range(width):
                row[2 * x], row[2 * x + 1] = u[x], v[x]


def decode_into(out: np.ndarray, block: bytes, size: int, top: int = 0, left: int = 0, flip: bool = False) -> None:
    """Fill int16 `out` (H, W, 2) with the codes of the crop at (top, left). In a mirror, u changes sign."""
    raw = zstandard.decompress(block)
    steps = np.frombuffer(raw, np.int8 if len(raw) == 2 * size * size else np.int16)
    _crop(steps.reshape(2, size, size), top, left, flip, out)
