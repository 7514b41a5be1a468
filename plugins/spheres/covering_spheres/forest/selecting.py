"""Picking some of ``LANES`` 32-bit numbers, with no branch. A mask has a bit for each lane."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from covering_spheres.emitting import INT, address, call, pieces, stops_at_avx2, x86
from covering_spheres.simd import LANES

_WHOLE_LANES = ir.VectorType(INT, LANES)
_HALF = LANES // 2


def _mask_negative(typing: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = builder.load(address(context, builder, array, values, _WHOLE_LANES), align=4)
        bits = builder.bitcast(builder.icmp_signed("<", lanes, lanes.type(None)), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return (types.int64(array, types.intp), generate) if array.dtype == types.int32 else None


def _compress(builder: Any, lanes: Any, mask: Any, target: Any) -> None:
    bits = builder.trunc(mask, ir.IntType(LANES))
    chosen = builder.bitcast(bits, ir.VectorType(ir.IntType(1), LANES))
    packed = call(builder, "experimental.vector.compress", lanes, chosen, lanes.type(None))
    builder.store(packed, builder.bitcast(target, _WHOLE_LANES.as_pointer()), align=4)


def _permute_halves(builder: Any, lanes: Any, mask: Any, target: Any) -> None:
    """For AVX2, LLVM would compress a lane at a time. So each mask's order is in a table."""
    orders = bytearray(
        lane
        for bits in range(1 << _HALF)
        for lane in sorted(range(_HALF), key=lambda at: ~bits >> at & 1)
    )
    table = builder.bitcast(
        cgutils.global_constant(builder, "orders", cgutils.make_bytearray(orders)),
        ir.VectorType(ir.IntType(8), _HALF).as_pointer(),
    )
    for half in pieces(builder, lanes, _HALF):
        own = builder.and_(mask, mask.type((1 << _HALF) - 1))
        order = builder.zext(builder.load(builder.gep(table, [own]), align=1), half.type)
        packed = x86(builder, "avx2.permd", half.type, half, order)
        builder.store(packed, builder.bitcast(target, half.type.as_pointer()), align=4)
        target = builder.gep(target, [builder.ctpop(own)])
        mask = builder.lshr(mask, mask.type(_HALF))


def _copy_where(typing: Any, source: Any, start: Any, mask: Any, target: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lanes = builder.load(address(context, builder, source, values, _WHOLE_LANES), align=4)
        copy = _permute_halves if stops_at_avx2() else _compress
        copy(builder, lanes, values[2], address(context, builder, target, values[3:], INT))

    signature = types.void(source, types.intp, types.int64, target, types.intp)
    return (signature, generate) if source.dtype == target.dtype else None


mask_negative: Any = intrinsic(_mask_negative)
"""``mask_negative(array, start)``: the mask of the negative lanes of an int32 array."""
copy_where: Any = intrinsic(_copy_where)
"""``copy_where(source, start, mask, target, at)``: the lanes of a mask, side by side. It spoils
the rest of ``LANES`` places."""
