"""A matrix product for operands that are small, strided and in the cache already, where BLAS's packing costs most."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from bustle.acceleration.cpu.launch import instruction, serial
from bustle.acceleration.cpu.vectors import FLOAT, INDEX, pointer, repeated
from bustle.acceleration.volumes import OCTET
from bustle.support.compiled import CPU_FEATURES

Rows = tuple[int, int]  # An address, and the step from row to row.
Strided = tuple[int, int, int]  # The same, then the step from column to column.
# A block's sums take three quarters of the registers: 24 of AVX-512's 32, or 12 of AVX2's 16.
_TALL, _WIDE, _REGISTER = (6, 64, 16) if "avx512f" in CPU_FEATURES else (6, 16, 8)


def _emit_block(builder: Any, rows: int, lanes: int, c: Any, a: Any, b: Any, depth: Any, add: Any) -> None:
    kinds = {at: ir.VectorType(FLOAT, min(lanes - at, _REGISTER)) for at in range(0, lanes, _REGISTER)}

    def place(matrix: Any, row: Any, column: Any, kind: Any) -> Any:
        offset = builder.add(builder.mul(row, matrix[1]), column)
        return builder.bitcast(builder.gep(pointer(builder, matrix[0], FLOAT), [offset]), kind.as_pointer())

    sums = {(row, at): cgutils.alloca_once_value(builder, kinds[at](None)) for row in range(rows) for at in kinds}
    with cgutils.for_range(builder, depth) as loop:
        right = {at: builder.load(place(b, loop.index, depth.type(at), kinds[at]), align=4) for at in kinds}
        for (row, at), total in sums.items():
            left = builder.load(place(a, depth.type(row), builder.mul(loop.index, a[2]), FLOAT))
            term = builder.fmul(repeated(builder, left, kinds[at].count), right[at], flags=("contract",))
            builder.store(builder.fadd(builder.load(total), term, flags=("contract",)), total)
    outs = {total: place(c, depth.type(row), depth.type(at), kinds[at]) for (row, at), total in sums.items()}
    with builder.if_then(add):
        for total, out in outs.items():
            builder.store(builder.fadd(builder.load(total), builder.load(out, align=4)), total)
    for total, out in outs.items():
        builder.store(builder.load(total), out, align=4)


@instruction
def _block(_: Any, c: Any, a: Any, b: Any, rows: Any, lanes: Any, depth: Any, add: Any) -> Any:
    """Each size of block has code of its own, so that its sums stay in registers."""

    def generate(_: Any, builder: Any, __: Any, given: Any) -> None:
        matrices, done = [cgutils.unpack_tuple(builder, each) for each in given[:3]], builder.append_basic_block()
        choice = builder.switch(builder.add(given[3], given[4]), done)
        for height in range(1, _TALL + 1):
            for width in range(OCTET, _WIDE + 1, OCTET):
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
