"""Vectors of float32 that a kernel treats as one number.

Loops over a handful of rows are beyond the auto-vectoriser. So this module gives numba LLVM's own
vector type, which compiles to the widest instructions that a processor has. Arithmetic works lane
by lane, and a scalar stands for itself in every lane.

A vector has ``LANES`` lanes. A *wide* one has ``WIDE``: several registers that share the work of
reading a tree. A *quad* is four neighbouring floats, such as one bin of a histogram.
"""

import itertools
import math
import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from covering_core import Array
from covering_spheres.emitting import INT, address, call, joined, repeated, shuffle

QUAD, LANES, WIDE = 4, 16, 64
MASK_BITS = 64
"""The most rows whose answers to a test fit in one word."""
_numbers = itertools.count()

as_int = cast(Callable[[Any], int], np.int64)
"""Widens a number in a kernel. It also keeps numba from compiling again for each literal."""


def vectors_for(n_values: Any, width: int = LANES) -> Any:
    """How many vectors hold this many values."""
    return -(-n_values // width)


def aligned_empty(*shape: int) -> Array:
    """Float32 workspace that starts on a cache line, which is one vector long."""
    size = math.prod(shape)
    padded = np.empty(size + LANES, np.float32)
    start = -padded.__array_interface__["data"][0] // padded.itemsize % LANES
    return padded[start : start + size].reshape(shape)


def aligned_zeros(*shape: int) -> Array:
    """The same, filled with zeros."""
    zeros = aligned_empty(*shape)
    zeros.fill(0)
    return zeros


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Vector{width}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _floats(kind.width))


_quad, _lanes, WIDE_VECTOR = map(_VectorType, (QUAD, LANES, WIDE))


def _floats(width: int) -> Any:
    return ir.VectorType(ir.FloatType(), width)


def _widen(context: Any, builder: Any, value: Any, kind: Any, width: int) -> Any:
    if isinstance(kind, _VectorType):
        return value
    return repeated(builder, context.cast(builder, value, kind, types.float32), width)


def _lanewise(emit: Callable[..., Any], *kinds: Any, result: Any = None, like: Any = _lanes) -> Any:
    """The signature and code of an operation on vectors of one width, and scalars."""
    vector = next((kind for kind in kinds if isinstance(kind, _VectorType)), like)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, kinds, strict=True)
        return emit(builder, *(_widen(context, builder, *pair, vector.width) for pair in pairs))

    return (result or vector)(*kinds), generate


def _intrinsic(definition: Callable[..., Any]) -> Any:
    # Numba tells intrinsics apart by name, and every lambda has the same one.
    definition.__name__ = definition.__qualname__ = f"lanes_{next(_numbers)}"
    return intrinsic(definition)


def _define(emit: Callable[..., Any], *operations: Any) -> None:
    """Give vectors an operator. An ``overload`` would be compiled apart for each pair of types."""

    def typer(a: Any, b: Any) -> Any:
        return next((kind for kind in (a, b) if isinstance(kind, _VectorType)), None)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _lanewise(emit, *signature.args)[1](context, builder, signature, values)

    for operation in operations:
        type_callable(operation)(lambda context: typer)
        for kinds in (_VectorType, types.Any), (types.Number, _VectorType):
            lower_builtin(operation, *kinds)(generate)


_define(ir.IRBuilder.fadd, operator.add, operator.iadd)
_define(ir.IRBuilder.fsub, operator.sub)
_define(ir.IRBuilder.fmul, operator.mul)
_define(ir.IRBuilder.fdiv, operator.truediv)


def _extreme(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _reduction(emit: Callable[..., Any]) -> Any:
    """Combine the lanes pairwise, in an order that is the same on every processor."""

    def reduce(builder: Any, lanes: Any) -> Any:
        for half in (8, 4, 2, 1):
            partners = shuffle(builder, lanes, lanes, (at ^ half for at in range(LANES)))
            lanes = emit(builder, lanes, partners)
        return builder.extract_element(lanes, INT(0))

    return _intrinsic(lambda typing, a: _lanewise(reduce, a, result=types.float32))


def _mask_at_most(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered("<=", a, b), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


def _where_above(builder: Any, value: Any, limit: Any, chosen: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", value, limit), chosen, otherwise)


def _equals(builder: Any, a: Any, b: Any) -> Any:
    return builder.uitofp(builder.fcmp_ordered("==", a, b), a.type)


def _add_square(typing: Any, total: Any, term: Any) -> Any:
    """``total + term * term``, rounded alike for lanes and for one float32."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call(builder, "fmuladd", values[1], values[1], values[0])

    return (total(total, total), generate) if total == term else None


def _exp(builder: Any, x: Any) -> Any:
    """Two to a whole power, by its bits, times a polynomial for the rest."""

    def constant(value: float) -> Any:
        return x.type([float(np.float32(value))] * x.type.count)

    whole = ir.VectorType(INT, x.type.count)
    power = builder.fmul(_extreme(">")(builder, x, constant(-60)), constant(1 / np.log(2)))
    shifter = constant(1.5 * 2**23)  # adding it leaves the nearest whole number in the low bits
    rounded = builder.fadd(power, shifter)
    rest, result = builder.fsub(power, builder.fsub(rounded, shifter)), constant(0.0096663)
    for coefficient in (0.0558383, 0.2402235, 0.6931367, 1.0):
        result = builder.fadd(builder.fmul(result, rest), constant(coefficient))
    exponent = builder.shl(builder.bitcast(rounded, whole), whole([23] * x.type.count))
    return builder.bitcast(builder.add(builder.bitcast(result, whole), exponent), x.type)


def _loader(vector: Any) -> Any:
    def define(typing: Any, array: Any, start: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(
                address(context, builder, array, values, _floats(vector.width)), align=4
            )

        return (vector(array, types.intp), generate) if array.dtype == types.float32 else None

    return _intrinsic(define)


def _store(typing: Any, array: Any, start: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = address(context, builder, array, values, _floats(value.width))
        builder.store(values[2], pointer, align=4)

    signature = types.void(array, types.intp, value)
    return (signature, generate) if array.dtype == types.float32 else None


def _as_quads(builder: Any, *four: Any) -> Any:
    low, high = joined(builder, four[:2]), joined(builder, four[2:])
    return shuffle(builder, low, high, (at % QUAD * LANES + at // QUAD for at in range(WIDE)))


def _on_bits(emit: Callable[..., Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *values)

    return _intrinsic(lambda typing, bits: (types.int64(types.int64), generate))


def _unary(emit: Callable[..., Any], like: Any = _lanes) -> Any:
    return _intrinsic(lambda typing, a: _lanewise(emit, a, like=like))


def _binary(emit: Callable[..., Any], result: Any = None) -> Any:
    return _intrinsic(lambda typing, a, b: _lanewise(emit, a, b, result=result))


load_quad, load, load_wide = map(_loader, (_quad, _lanes, WIDE_VECTOR))
"""``load(array, start)``: the lanes at a flat position of a contiguous float32 array."""
store: Any = intrinsic(_store)
"""``store(array, start, vector)``."""
broadcast, broadcast_wide = (_unary(lambda builder, a: a, like) for like in (_lanes, WIDE_VECTOR))
"""A scalar in every lane."""
minimum, maximum = _binary(_extreme("<")), _binary(_extreme(">"))
equals = _binary(_equals)
"""1 in the lanes where two values are equal, else 0."""
mask_at_most = _binary(_mask_at_most, types.int64)
"""A set of bits, one a lane, that says where ``a <= b``."""
where_above = _intrinsic(lambda typing, a, b, c, d: _lanewise(_where_above, a, b, c, d))
"""``where_above(value, limit, chosen, otherwise)``."""
add_square: Any = intrinsic(_add_square)
sqrt = _unary(lambda builder, a: call(builder, "sqrt", a))
exp = _unary(_exp)
"""Within 1e-5 of it, relatively, for values from -60 to 0; lower ones count as -60."""
last_of_quad = _unary(lambda builder, a: shuffle(builder, a, a, (at | 3 for at in range(LANES))))
"""Each quad's last value, in all four of its lanes."""
as_quads = _intrinsic(
    lambda typing, a, b, c, d: _lanewise(_as_quads, a, b, c, d, result=WIDE_VECTOR)
)
"""Four vectors as a wide one, with a quad for each of their lanes."""
reduce_sum = _reduction(ir.IRBuilder.fadd)
reduce_min = _reduction(_extreme("<"))
popcount = _on_bits(ir.IRBuilder.ctpop)
lowest_bit = _on_bits(lambda builder, bits: builder.cttz(bits, ir.IntType(1)(0)))
