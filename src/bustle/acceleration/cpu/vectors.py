"""Eight floats as one value. Numba's own vectoriser gives up on loops as short as a pixel's channels."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from bustle.acceleration.cpu.launch import instruction, serial
from bustle.acceleration.volumes import OCTET

FLOAT, INDEX = ir.FloatType(), types.int64


class _Octet(types.Type):
    pass


_OCTET = _Octet("octet")


@register_model(_Octet)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(FLOAT, OCTET))


def pointer(builder: Any, address: Any, kind: Any) -> Any:
    return builder.inttoptr(builder.shl(address, address.type(2)), kind.as_pointer())


def repeated(builder: Any, value: Any, lanes: int) -> Any:
    one = builder.insert_element(ir.VectorType(FLOAT, lanes)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), lanes)(None))


@instruction
def load(_: Any, address: Any) -> Any:
    kind = ir.VectorType(FLOAT, OCTET)
    return _OCTET(INDEX), lambda _, builder, __, given: builder.load(pointer(builder, given[0], kind), align=4)


@instruction
def store(_: Any, address: Any, octet: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, given: Any) -> None:
        builder.store(given[1], pointer(builder, given[0], given[1].type), align=4)

    return types.void(INDEX, _OCTET), generate


@instruction
def floats(_: Any, address: Any) -> Any:
    """For single values: `floats(address)[i]`."""
    return types.CPointer(types.float32)(INDEX), lambda _, builder, __, given: pointer(builder, given[0], FLOAT)


@instruction
def splat(_: Any, value: Any) -> Any:
    return _OCTET(types.float32), lambda _, builder, __, given: repeated(builder, given[0], OCTET)


@instruction
def if_above(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then if left > right else otherwise`."""

    def generate(_: Any, builder: Any, __: Any, given: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *given[:2]), *given[2:])

    return _OCTET(_OCTET, _OCTET, _OCTET, _OCTET), generate


@instruction
def maximum(_: Any, left: Any, right: Any) -> Any:
    """NaN if either is."""

    def generate(_: Any, builder: Any, __: Any, given: Any) -> Any:
        kind = ir.FunctionType(given[0].type, [given[0].type] * 2)
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.maximum.v8f32"), given)

    return _OCTET(_OCTET, _OCTET), generate


def _define(function: Any, name: str) -> None:
    @instruction
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(_: Any, builder: Any, __: Any, given: Any) -> Any:
            return getattr(builder, name)(*given, flags=("contract",))

        return _OCTET(_OCTET, _OCTET), generate

    overload(function)(lambda left, right: (lambda left, right: apply(left, right)) if left == _OCTET else None)


for _pair in {operator.add: "fadd", operator.sub: "fsub", operator.mul: "fmul", operator.truediv: "fdiv"}.items():
    _define(*_pair)


@serial
def clear(address: int, count: int) -> None:
    for at in range(address, address + count, OCTET):
        store(at, splat(0))
