"""Sixteen float32 values that a kernel treats as one number.

Most nodes have a handful of rows. Loops that short are beyond the auto-vectoriser, so this module
gives numba LLVM's own vector type, which compiles to the widest instructions that a processor has.
Arithmetic works lane by lane, and a scalar stands for itself in every lane.
"""

import itertools
import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from covering_core import Array

LANES = 16
MASK_BITS = 64
"""The most rows whose answers to a test fit in one word."""
_numbers = itertools.count()
_VECTOR = ir.VectorType(ir.FloatType(), LANES)

as_int = cast(Callable[[Any], int], np.int64)
"""Widens a number in a kernel. It also keeps numba from compiling again for each literal."""


def vectors_for(n_values: Any) -> Any:
    """How many vectors hold this many values."""
    return -(-n_values // LANES)


def aligned_zeros(n_values: int) -> Array:
    """Float32 zeros that start on a cache line, which is one vector long."""
    padded = np.zeros(n_values + LANES, np.float32)
    return padded[-padded.ctypes.data // padded.itemsize % LANES :][:n_values]


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    first = builder.insert_element(
        _VECTOR(None), context.cast(builder, value, kind, types.float32), ir.IntType(32)(0)
    )
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _lanewise(result: Any, emit: Callable[..., Any], *kinds: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, kinds, strict=True)
        return emit(builder, *(_widen(context, builder, *pair) for pair in pairs))

    return result(*kinds), generate


def _intrinsic(definition: Callable[..., Any]) -> Any:
    # Numba tells intrinsics apart by name, and every lambda has the same one.
    definition.__name__ = definition.__qualname__ = f"lanes_{next(_numbers)}"
    return intrinsic(definition)


def _define(emit: Callable[..., Any], *operations: Any) -> None:
    operate = _intrinsic(lambda typing, a, b: _lanewise(_lanes, emit, a, b))
    for operation in operations:
        overload(operation, jit_options={"forceinline": True})(
            lambda a, b: (lambda a, b: operate(a, b)) if _lanes in (a, b) else None
        )


_define(ir.IRBuilder.fadd, operator.add, operator.iadd)
_define(ir.IRBuilder.fsub, operator.sub)
_define(ir.IRBuilder.fmul, operator.mul)


def _minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _reduction(emit: Callable[..., Any]) -> Any:
    """Combine the lanes pairwise, in an order that is the same on every processor."""

    def reduce(builder: Any, lanes: Any) -> Any:
        for half in (8, 4, 2, 1):
            partners = ir.VectorType(ir.IntType(32), LANES)([at ^ half for at in range(LANES)])
            lanes = emit(builder, lanes, builder.shuffle_vector(lanes, lanes, partners))
        return builder.extract_element(lanes, ir.IntType(32)(0))

    return _intrinsic(lambda typing, a: _lanewise(types.float32, reduce, a))


def _mask_at_most(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered("<=", a, b), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


def _add_square(typing: Any, total: Any, term: Any) -> Any:
    """``total + term * term``, rounded alike for lanes and for one float32."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = f"llvm.fmuladd.{f'v{LANES}' if total == _lanes else ''}f32"
        kind = ir.FunctionType(values[0].type, [values[0].type] * 3)
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [values[1], values[1], values[0]])

    return (total(total, total), generate) if total == term else None


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.bitcast(builder.gep(array.data, [values[1]]), _VECTOR.as_pointer())


def _load(typing: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_address(context, builder, *call), align=4)

    return (_lanes(array, types.intp), generate) if array.dtype == types.float32 else None


def _store(typing: Any, array: Any, start: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    signature = types.void(array, types.intp, _lanes)
    return (signature, generate) if array.dtype == types.float32 else None


def _on_bits(emit: Callable[..., Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *values)

    return _intrinsic(lambda typing, bits: (types.int64(types.int64), generate))


load: Any = intrinsic(_load)
"""``load(array, start)``: the lanes at a flat position of a contiguous float32 array."""
store: Any = intrinsic(_store)
"""``store(array, start, lanes)``."""
broadcast: Any = _intrinsic(lambda typing, a: _lanewise(_lanes, lambda builder, lanes: lanes, a))
"""A scalar in every lane."""
minimum: Any = _intrinsic(lambda typing, a, b: _lanewise(_lanes, _minimum, a, b))
"""The lesser of two values in each lane."""
mask_at_most: Any = _intrinsic(lambda typing, a, b: _lanewise(types.int64, _mask_at_most, a, b))
"""A set of bits, one a lane, that says where ``a <= b``."""
add_square: Any = intrinsic(_add_square)
reduce_sum: Any = _reduction(ir.IRBuilder.fadd)
reduce_min: Any = _reduction(_minimum)
popcount: Any = _on_bits(ir.IRBuilder.ctpop)
lowest_bit: Any = _on_bits(lambda builder, bits: builder.cttz(bits, ir.IntType(1)(0)))
