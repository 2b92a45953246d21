"""Flow as the cache holds it: companded whole numbers, differenced by row, and packed into few bits.

Codes are linear up to one pixel and logarithmic above. Zero is exact, and a vector is at most 0.02 px off
below 1 px and 2% off above.

A tile of 16 rows and 2 pixels has 64 differences, so one word holds one bit of each, and a tile stores only as many
words as its largest difference has bits. That unpacks several times as fast as Zstandard or LZ4 do.
"""

import numpy as np
from numba import njit

CODES_PER_PIXEL = 36
_ROWS = 16  # Of a tile, and the bits of a code.
_LOWEST_BITS = np.uint64(0x0001_0001_0001_0001)  # Of the four codes in one row of a tile.


def to_codes(flow: np.ndarray) -> np.ndarray:
    companded, fast = flow.copy(), np.abs(flow) > 1
    companded[fast] = np.copysign(1 + np.log(np.abs(flow[fast])), flow[fast])
    return np.rint(companded * CODES_PER_PIXEL).astype(np.int16)


def to_pixels(codes: np.ndarray) -> np.ndarray:
    companded = np.abs(codes, dtype=np.float32) / CODES_PER_PIXEL
    return np.copysign(np.minimum(companded, 1) * np.exp(np.maximum(companded - 1, 0)), codes)


@njit(cache=True, nogil=True)
def _pack(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """int16 (size, 2 × size) -> the words, by band, then bit, then tile; and how many bits each tile has."""
    size, count = len(codes), 0
    bits = np.zeros((-(-size // _ROWS), size // 2), np.uint8)
    words, line = np.empty(bits.size * _ROWS + 1, np.uint64), np.empty(size // 2, np.uint64)
    steps, above = np.empty((_ROWS, 2 * size), np.uint16), np.zeros(2 * size, np.int16)
    tiles = steps.view(np.uint64)
    for band in range(len(bits)):
        steps[:] = 0
        for row, own in enumerate(codes[band * _ROWS : (band + 1) * _ROWS]):
            for x in range(2 * size):
                step = np.int16(own[x] - above[x])
                steps[row, x], above[x] = (step << 1) ^ (step >> 15), own[x]  # The sign goes last.
        for tile in range(len(line)):
            used = np.uint64(0)
            for row in range(_ROWS):
                used |= tiles[row, tile]
            while used & ~(_LOWEST_BITS * np.uint64((1 << bits[band, tile]) - 1)):
                bits[band, tile] += 1
        for bit in range(bits[band].max()):
            line[:] = 0
            for row in range(_ROWS):
                for tile in range(len(line)):
                    line[tile] |= ((tiles[row, tile] >> np.uint64(bit)) & _LOWEST_BITS) << np.uint64(row)
            for tile in range(len(line)):
                words[count] = line[tile]
                count += bits[band, tile] > bit
    return words[:count], bits


def encode(flow: np.ndarray) -> bytes:
    """float32 (size, size, 2), in pixels, with an even size."""
    words, bits = _pack(to_codes(flow).reshape(len(flow), -1))
    return words.tobytes() + bits.tobytes()


@njit(cache=True, nogil=True)
def _unpack(block: np.ndarray, size: int, top: int, left: int, flip: bool, out: np.ndarray) -> None:
    height, width = out.shape[:2]
    end, count = len(block) - -(-size // _ROWS) * (size // 2), 0
    if end < 0 or block[end:].max() > _ROWS or 8 * block[end:].sum() != end:
        raise OSError("a frame of cached flow is damaged")
    words, bits = block[:end].view(np.uint64), block[end:].reshape(-1, size // 2)
    lines, tiles = np.zeros((_ROWS, size // 2), np.uint64), np.empty(size // 2, np.uint64)
    steps, codes = tiles.view(np.uint16)[2 * left :], np.zeros(2 * width, np.int16)
    pixels, rows = codes.view(np.uint32), out.reshape(height, 2 * width).view(np.uint32)
    most = np.int64(0)
    for y in range(top + height):
        if y % _ROWS == 0:
            own = bits[y // _ROWS]
            most = np.int64(own.max())
            for bit in range(most):
                for tile in range(len(own)):
                    lines[bit, tile] = words[np.uint64(min(count, len(words) - 1))] * np.uint64(own[tile] > bit)
                    count += own[tile] > bit
        tiles[:] = 0
        for bit in range(most):
            for tile in range(len(tiles)):
                tiles[tile] |= ((lines[bit, tile] >> np.uint64(y % _ROWS)) & _LOWEST_BITS) << np.uint64(bit)
        for x in range(2 * width):
            codes[x] += np.int16((steps[x] >> 1) ^ -np.int16(steps[x] & 1))
        if y < top:
            continue
        if flip:
            for x in range(width):
                pixel = pixels[np.uint64(width - 1 - x)]
                rows[y - top, x] = (pixel & 0xFFFF0000) | (-np.int32(pixel) & 0xFFFF)  # u is the lower half.
        else:
            for x in range(width):
                rows[y - top, x] = pixels[x]


def decode_into(out: np.ndarray, block: bytes, size: int, top: int = 0, left: int = 0, flip: bool = False) -> None:
    """Fill int16 `out` (H, W, 2) with the codes of the crop at (top, left). In a mirror, u changes sign."""
    _unpack(np.frombuffer(block, np.uint8), size, top, left, flip, out)
