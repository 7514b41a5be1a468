"""The leaves of ``WIDE`` rows in one tree, and looking up their values.

The quickest way to do that differs by processor, so a kernel knows the leaves only through these
operations. All ways give the same bits.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from covering_spheres.boosting import byte_leaves
from covering_spheres.emitting import (
    INT,
    address,
    has_instructions,
    joined,
    pieces,
    repeated,
    stops_at_avx2,
    x86,
)
from covering_spheres.simd import LANES, WIDE, WIDE_VECTOR

_FLOATS = ir.VectorType(ir.FloatType(), WIDE)


class _LeavesType(types.Type):  # type: ignore[misc]
    """Bytes where that is quicker, else floats."""


@register_model(_LeavesType)
class _LeavesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, byte_leaves.BYTES if stops_at_avx2() else _FLOATS)


_LEAVES = _LeavesType("Leaves")


def _with_answers(typing: Any, leaves: Any, values: Any, limit: Any, bit: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        leaves, values, limit, bit = arguments
        answers = builder.fcmp_ordered(">", values, repeated(builder, limit, WIDE))
        if stops_at_avx2():
            return byte_leaves.with_answers(builder, leaves, answers, bit)
        step = repeated(builder, builder.sitofp(bit, ir.FloatType()), WIDE)
        return builder.select(answers, builder.fadd(leaves, step), leaves)

    return _LEAVES(_LEAVES, WIDE_VECTOR, types.float32, types.int64), generate


def _conversion(source: Any, target: Any, emit: Any) -> Any:
    """An operation that changes nothing, unless the leaves are bytes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *arguments) if stops_at_avx2() else arguments[0]

    def define(typing: Any, value: Any) -> Any:
        return target(source), generate

    define.__name__ = define.__qualname__ = emit.__name__  # numba tells intrinsics apart by name
    return intrinsic(define)


def _permute(builder: Any, table: Any, places: Any) -> Any:
    """With AVX-512 the table fits in four registers, and one instruction reads two of them."""
    (a, b, c, d), found = pieces(builder, builder.load(table, align=4), LANES), []
    for part in pieces(builder, places, LANES):
        upper, lower = (
            x86(builder, "avx512.vpermi2var.ps.512", a.type, one, part, other)
            for one, other in ((c, d), (a, b))
        )
        is_upper = builder.icmp_signed(">=", part, part.type([2 * LANES] * LANES))
        found.append(builder.select(is_upper, upper, lower))
    return joined(builder, found)


def _gather(builder: Any, table: Any, places: Any) -> Any:
    first, found = builder.bitcast(table, ir.FloatType().as_pointer()), _FLOATS(None)
    for lane in map(INT, range(WIDE)):
        value = builder.load(builder.gep(first, [builder.extract_element(places, lane)]))
        found = builder.insert_element(found, value, lane)
    return found


def _look_up(typing: Any, array: Any, start: Any, leaves: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table = address(context, builder, array, arguments, _FLOATS)
        if stops_at_avx2():
            return byte_leaves.look_up(builder, table, arguments[2])
        read = _permute if has_instructions("avx512f") else _gather
        return read(builder, table, builder.fptosi(arguments[2], ir.VectorType(INT, WIDE)))

    signature = WIDE_VECTOR(array, types.intp, _LEAVES)
    return (signature, generate) if array.dtype == types.float32 else None


as_leaves = _conversion(WIDE_VECTOR, _LEAVES, byte_leaves.from_numbers)
"""The leaves whose numbers a wide vector holds."""
as_numbers = _conversion(_LEAVES, WIDE_VECTOR, byte_leaves.as_numbers)
with_answers: Any = intrinsic(_with_answers)
"""``with_answers(leaves, values, limit, bit)``: a bit is set where a value is above the limit."""
as_table = _conversion(WIDE_VECTOR, WIDE_VECTOR, byte_leaves.laid_out)
"""A wide vector of the leaves' values, in the layout that ``look_up`` reads."""
look_up: Any = intrinsic(_look_up)
"""``look_up(array, start, leaves)``: each row's value in a table that was stored there."""
