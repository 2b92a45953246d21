"""Sampling images between their pixels: bilinear for pyramids, bicubic for warping."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from bustle.flow._lanes import MULTIPLY_ADD, call, folded, pick
from bustle.support.compiled import kernel

BORDER = 4  # Zeros around a packed image, wide enough to hold a whole 4×4 patch.
_PHASE_BITS = 8
_PHASES = 1 << _PHASE_BITS


def _cubic_weights() -> np.ndarray:
    """Keys' kernel (a = -0.75) at each sub-pixel phase: four taps, each repeated for four channels."""
    distance = np.abs(np.arange(_PHASES)[:, None] / _PHASES - np.arange(-1, 3))
    near = (1.25 * distance - 2.25) * distance**2 + 1
    far = -0.75 * (((distance - 5) * distance + 8) * distance - 4)
    return np.repeat(np.where(distance <= 1, near, far), 4, axis=1).astype(np.float32).ravel()


CUBIC = _cubic_weights()


@kernel
def between(index: int, step: float, size: int) -> tuple[int, int, Any]:
    """The two input pixels around an output pixel's centre, and the second one's weight."""
    position = min(max((index + 0.5) * step - 0.5, 0.0), size - 1.0)
    before = int(position)
    return before, min(before + 1, size - 1), np.float32(position - before)


@kernel
def resize(image: np.ndarray, height: int, width: int, step_y: float, step_x: float) -> np.ndarray:
    """Bilinear resize, in which one output pixel spans `step` input pixels."""
    rows, columns = image.shape
    left, right, across = np.empty(width, np.uint32), np.empty(width, np.uint32), np.empty(width, np.float32)
    for x in range(width):
        left[x], right[x], across[x] = between(x, step_x, columns)
    out = np.empty((height, width), np.float32)
    line = np.empty(columns, np.float32)
    for y in range(height):
        top, bottom, down = between(y, step_y, rows)
        for x in range(columns):
            line[x] = image[top, x] + down * (image[bottom, x] - image[top, x])
        for x in range(width):
            out[y, x] = line[left[x]] + across[x] * (line[right[x]] - line[left[x]])
    return out


@kernel
def packed_size(height: int, width: int) -> int:
    return 4 * (height + 2 * BORDER) * (width + 2 * BORDER)


@kernel
def pack_with_gradient(image: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Interleave (value, d/dx, d/dy, 0) inside a border, so that one row of a patch is one vector."""
    height, width = image.shape
    packed = room[: packed_size(height, width)].reshape(height + 2 * BORDER, 4 * (width + 2 * BORDER))
    packed[:BORDER] = packed[-BORDER:] = packed[:, : 4 * BORDER] = packed[:, -4 * BORDER :] = 0
    row, half = np.empty(width + 2, np.float32), np.float32(0.5)
    for y in range(height):
        above, below, out = image[max(y - 1, 0)], image[min(y + 1, height - 1)], packed[y + BORDER, 4 * BORDER :]
        for x in range(width):
            row[x + 1] = image[y, x]
        row[0], row[-1] = row[1], row[-2]
        for x in range(width):
            dx, dy = half * (row[x + 2] - row[x]), half * (below[x] - above[x])
            out[4 * x], out[4 * x + 1], out[4 * x + 2], out[4 * x + 3] = row[x + 1], dx, dy, 0
    return packed.reshape(height + 2 * BORDER, width + 2 * BORDER, 4)


@intrinsic
def _weigh_patch(_: Any, packed: Any, corner: Any, pitch: Any, table: Any, phase_x: Any, phase_y: Any) -> Any:
    """The weighted sum of a 4×4 patch of packed pixels.

    Numba vectorises across pixels only, and here each pixel reads from its own place. So the vectors are
    spelled out: a row of the patch is 16 floats.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row_type = ir.VectorType(ir.FloatType(), 16)
        pixels, weights = (context.make_array(signature.args[i])(context, builder, values[i]).data for i in (0, 3))
        start, stride, across, down = values[1], values[2], values[4], values[5]

        def load(data: Any, offset: Any) -> Any:
            address = builder.bitcast(builder.gep(data, [offset]), row_type.as_pointer())
            return builder.load(address, align=4)

        vertical = load(weights, down)
        total = builder.fmul(load(pixels, start), pick(builder, [0] * 16, vertical))
        for tap in (4, 8, 12):
            start = builder.add(start, stride)
            total = call(builder, MULTIPLY_ADD, load(pixels, start), pick(builder, [tap] * 16, vertical), total)
        total = folded(builder, builder.fmul(total, load(weights, across)), 4)
        channels = [builder.extract_element(total, ir.IntType(32)(i)) for i in range(3)]
        return context.make_tuple(builder, signature.return_type, channels)

    index = types.int64
    return types.UniTuple(types.float32, 3)(packed, index, index, table, index, index), generate


@kernel
def locate(position: float, size: int) -> tuple[Any, Any]:
    """A coordinate's first tap in the packed image, and the offset of its weights."""
    inside = min(max(position + np.float32(BORDER - 1), np.float32(0)), np.float32(size + BORDER))
    fixed = np.int32(inside * np.float32(_PHASES) + np.float32(0.5))
    return np.int32(fixed >> _PHASE_BITS), np.int32((fixed & (_PHASES - 1)) * 16)


@kernel
def warp(packed: np.ndarray, u: np.ndarray, v: np.ndarray, value: np.ndarray, dx: np.ndarray, dy: np.ndarray) -> None:
    """Sample a packed image at (x + u, y + v), bicubically, into `value`, `dx` and `dy`. Rows may be padded."""
    height, width = packed.shape[0] - 2 * BORDER, packed.shape[1] - 2 * BORDER
    pitch = 4 * (width + 2 * BORDER)
    corner, phase_x, phase_y = np.empty(width, np.int32), np.empty(width, np.int32), np.empty(width, np.int32)
    for y in range(height):
        for x in range(width):
            left, phase_x[x] = locate(np.float32(np.int32(x)) + u[y, x], width)
            top, phase_y[x] = locate(np.float32(y) + v[y, x], height)
            corner[x] = top * pitch + 4 * left
        for x in range(width):
            value[y, x], dx[y, x], dy[y, x] = _weigh_patch(packed, corner[x], pitch, CUBIC, phase_x[x], phase_y[x])  # type: ignore[call-arg]
