"""A Numba type for a few neighbouring floats, which take each operation together.

Numba vectorises a loop only if it can tell that the arrays do not overlap, and gives up on many. With this type a
formula that is written for one pixel compiles, unchanged, for a vector of them.

With AVX, quotients and square roots are the CPU's estimates, which are good to one part in a thousand.
"""

import math
import operator
from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from bustle.support.compiled import CPU_FEATURES, EXACT

LANES = 16  # A cache line.
MULTIPLY_ADD = f"llvm.fmuladd.v{LANES}f32"  # One instruction, where the CPU has it.
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_AVX = "avx" in CPU_FEATURES


class _Lanes(types.Type):
    pass


_lanes = _Lanes("Lanes")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _spread(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """A number goes into every lane."""
    if kind == _lanes:
        return value
    first = builder.insert_element(_VECTOR(None), context.cast(builder, value, kind, types.float32), ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _VECTOR.as_pointer())


@intrinsic
def _load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _lanes(array, types.int64), generate


@intrinsic
def _store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(array, types.int64, value), generate


@intrinsic
def _spread_number(_: Any, number: Any) -> Any:
    return _lanes(number), lambda context, builder, _, values: _spread(context, builder, values[0], number)


@intrinsic
def _total(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(folded(builder, values[0], 1), ir.IntType(32)(0))

    return types.float32(vector), generate


@intrinsic
def _multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    return _lanes(a, b, c), lambda _, builder, __, values: call(builder, MULTIPLY_ADD, *values)


multiply_add: Any = _multiply_add
# For float32 arrays, by flat index and with no check of bounds.
load: Any = _load
store: Any = _store
spread: Any = _spread_number
total: Any = _total


def _define(function: Any, instruction: Any) -> None:
    """Lets `function` take lanes, or lanes and a number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return instruction(
            builder, *(_spread(context, builder, *pair) for pair in zip(values, signature.args, strict=True))
        )

    unary: Any = intrinsic(lambda _, a: (_lanes(a), generate))
    binary: Any = intrinsic(lambda _, a, b: (_lanes(a, b), generate))
    if function in (operator.neg, math.sqrt):
        overload(function, target="cpu")(lambda a: (lambda a: unary(a)) if a == _lanes else None)
    else:
        overload(function, target="cpu")(lambda a, b: (lambda a, b: binary(a, b)) if _lanes in (a, b) else None)


def call(builder: Any, name: str, *values: Any) -> Any:
    kind = ir.FunctionType(values[0].type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def pick(builder: Any, lanes: Iterable[int], first: Any, second: Any = None) -> Any:
    """Some lanes of one LLVM vector, or of two."""
    indices = list(lanes)
    return builder.shuffle_vector(first, second or first, ir.VectorType(ir.IntType(32), len(indices))(indices))


def folded(builder: Any, vector: Any, lanes: int) -> Any:
    """Adds an LLVM vector's halves until `lanes` are left."""
    while (half := vector.type.count // 2) >= lanes:
        vector = builder.fadd(*(pick(builder, range(at, at + half), vector) for at in (0, half)))
    return vector


def _estimate(builder: Any, what: str, a: Any) -> Any:
    halves = (pick(builder, range(start, start + 8), a) for start in (0, 8))
    return pick(builder, range(LANES), *(call(builder, f"llvm.x86.avx.{what}.ps.256", half) for half in halves))


def _divide(builder: Any, a: Any, b: Any) -> Any:
    return builder.fmul(a, _estimate(builder, "rcp", b), flags=EXACT) if _AVX else builder.fdiv(a, b, flags=EXACT)


def _sqrt(builder: Any, a: Any) -> Any:
    if _AVX:
        return _estimate(builder, "rcp", _estimate(builder, "rsqrt", a))
    return call(builder, f"llvm.sqrt.v{LANES}f32", a)


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=EXACT))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=EXACT))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=EXACT))
_define(operator.truediv, _divide)
_define(operator.neg, lambda builder, a: builder.fneg(a, flags=EXACT))
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(math.sqrt, _sqrt)
