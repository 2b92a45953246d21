"""Grey from a decoded frame's own luma, several times as fast as the scaler gives it."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def to_full_range(luma: np.ndarray, pitch: int, out: np.ndarray) -> None:
    """16 becomes 0, and 235 becomes 255. `luma` is flat, with rows that start `pitch` apart."""
    for y in range(len(out)):
        row, own = luma[y * pitch :], out[y]
        for x in range(len(own)):
            above_black = np.uint16(min(max(row[x], np.uint8(16)), np.uint8(235)) - 16)
            own[x] = above_black + (np.uint16(np.uint32(above_black) * 10773 + 32768 >> 16))
