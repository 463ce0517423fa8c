"""A strip of floats that stays in vector registers across a loop, which numba's arrays cannot."""

from typing import Any

import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

STRIP = 128 if torch.cpu.get_capabilities().get("avx512_f") else 64
"""Its length: eight registers on x86."""
LINE = 16
"""Floats in a cache line."""

_VECTOR, _INT32 = ir.VectorType(ir.FloatType(), STRIP), ir.IntType(32)
_REGROUP = ("reassoc", "contract")


class _StripType(types.Type):
    pass


Strip = _StripType("Strip")
register_model(_StripType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), _VECTOR.as_pointer())


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, arguments, **options)


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """`array.flat[start : start + STRIP]`, which must exist."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4, typ=_VECTOR)

    return Strip(array, types.int64), generate


@intrinsic
def store(_: Any, array: Any, start: Any, strip: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.int64, Strip), generate


@intrinsic
def zeros(_: Any) -> Any:
    return Strip(), lambda *_: _VECTOR(None)


@intrinsic
def add_multiple(_: Any, total: Any, factor: Any, strip: Any) -> Any:
    """`total + factor * strip`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), values[1], _INT32(0))
        factors = builder.shuffle_vector(first, first, ir.VectorType(_INT32, STRIP)(None))
        return builder.fadd(
            values[0], builder.fmul(factors, values[2], flags=_REGROUP), flags=_REGROUP
        )

    return Strip(Strip, types.float32, Strip), generate


@intrinsic
def dot(_: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        terms = ir.FloatType()(-0.0), builder.fmul(*values, flags=_REGROUP)
        name = f"llvm.vector.reduce.fadd.v{STRIP}f32"
        return _call(builder, name, ir.FloatType(), *terms, fastmath=_REGROUP)

    return types.float32(Strip, Strip), generate


@intrinsic
def prefetch(_: Any, array: Any, start: Any) -> Any:
    """Start moving a strip into the cache. It need not exist."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        for offset in range(0, STRIP, LINE):
            index = builder.add(values[1], values[1].type(offset))
            address = _address(context, builder, array, values[0], index)
            to_read_into_level_2 = map(_INT32, (0, 2, 1))
            pointer = builder.bitcast(address, cgutils.voidptr_t)
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, *to_read_into_level_2)

    return types.void(array, types.int64), generate
