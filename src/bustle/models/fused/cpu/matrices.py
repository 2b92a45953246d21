"""A matrix product for operands that are small, strided and in the cache already, where BLAS's packing costs most."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from bustle.models.fused.cpu.launch import instruction, serial
from bustle.models.fused.cpu.vectors import FLOAT, INDEX, pointer, repeated
from bustle.models.fused.volumes import OCTET

Rows = tuple[int, int]  # An address, and the step from row to row.
Strided = tuple[int, int, int]  # The same, then the step from column to column.
_TALL, _WIDE = 6, 2 * OCTET  # Twelve of AVX2's sixteen registers hold a block's sums.


def _emit_block(builder: Any, rows: int, lanes: int, c: Any, a: Any, b: Any, depth: Any, add: Any) -> None:
    kind = ir.VectorType(FLOAT, lanes)

    def row_of(matrix: Any, index: Any) -> Any:
        return builder.gep(pointer(builder, matrix[0], FLOAT), [builder.mul(index, matrix[1])])

    sums = [cgutils.alloca_once_value(builder, kind(None)) for _ in range(rows)]
    with cgutils.for_range(builder, depth) as loop:
        right = builder.load(builder.bitcast(row_of(b, loop.index), kind.as_pointer()), align=4)
        for row, total in enumerate(sums):
            left = builder.load(builder.gep(row_of(a, depth.type(row)), [builder.mul(loop.index, a[2])]))
            term = builder.fmul(repeated(builder, left, lanes), right, flags=("contract",))
            builder.store(builder.fadd(builder.load(total), term, flags=("contract",)), total)
    places = [builder.bitcast(row_of(c, depth.type(row)), kind.as_pointer()) for row in range(rows)]
    with builder.if_then(add):
        for place, total in zip(places, sums, strict=True):
            builder.store(builder.fadd(builder.load(total), builder.load(place, align=4)), total)
    for place, total in zip(places, sums, strict=True):
        builder.store(builder.load(total), place, align=4)


@instruction
def _block(_: Any, c: Any, a: Any, b: Any, rows: Any, lanes: Any, depth: Any, add: Any) -> Any:
    """Each size of block has code of its own, so that its sums stay in registers."""

    def generate(_: Any, builder: Any, __: Any, given: Any) -> None:
        matrices, done = [cgutils.unpack_tuple(builder, each) for each in given[:3]], builder.append_basic_block()
        choice = builder.switch(builder.add(given[3], given[4]), done)
        for height in range(1, _TALL + 1):
            for width in (OCTET, _WIDE):
                choice.add_case(height + width, case := builder.append_basic_block())
                builder.position_at_end(case)
                _emit_block(builder, height, width, *matrices, *given[5:])
                builder.branch(done)
        builder.position_at_end(done)

    return types.void(c, a, b, INDEX, INDEX, INDEX, types.boolean), generate


@serial
def multiply(c: Rows, a: Strided, b: Rows, rows: int, depth: int, columns: int, add: bool) -> None:
    """c = a @ b, or c += a @ b. `columns` is a multiple of eight."""
    for column in range(0, columns, _WIDE):
        lanes, row = min(columns - column, _WIDE), 0
        while row < rows:
            left = rows - row
            tall = _TALL if left > _TALL + 2 else left if left <= _TALL else 4  # Under four rows, the sums wait.
            out, first = (c[0] + row * c[1] + column, c[1]), (a[0] + row * a[1], a[1], a[2])
            _block(out, first, (b[0] + column, b[1]), tall, lanes, depth, add)
            row += tall
