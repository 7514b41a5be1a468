"""Leaf numbers as bytes, for AVX2, whose sixteen registers cannot hold a tree's work as floats.

Its packing and unpacking work within each half of a register. So the bytes are not in the order
of their rows, and unpacking restores that order at no cost.
"""

import functools
from typing import Any

from llvmlite import ir

from covering_spheres.emitting import INT, joined, pieces, repeated, shuffle, x86
from covering_spheres.simd import WIDE

_BYTE = ir.IntType(8)
BYTES = ir.VectorType(_BYTE, WIDE)
_REGISTER, _SHORTS = ir.VectorType(_BYTE, 32), ir.VectorType(ir.IntType(16), 16)
_WHOLE, _FLOATS = ir.VectorType(INT, WIDE), ir.VectorType(ir.FloatType(), WIDE)
_REACH = 16
"""The bytes that one shuffle can choose from: one byte of each of a quarter of the leaves."""


def _packed(builder: Any, whole: Any) -> Any:
    parts = pieces(builder, whole, 8)
    for name, kind in ("avx2.packssdw", _SHORTS), ("avx2.packsswb", _REGISTER):
        parts = [x86(builder, name, kind, *parts[at : at + 2]) for at in range(0, len(parts), 2)]
    return joined(builder, parts)


def _interleaved(builder: Any, kind: Any, a: Any, b: Any) -> list[Any]:
    a, b, count = builder.bitcast(a, kind), builder.bitcast(b, kind), kind.count
    low = [
        half + at + side
        for half in (0, count // 2)
        for at in range(count // 4)
        for side in (0, count)
    ]
    return [shuffle(builder, a, b, (at + start for at in low)) for start in (0, count // 4)]


def _unpacked(builder: Any, planes: list[Any]) -> Any:
    """Whole numbers from registers of their first, second, third and fourth bytes."""
    low, high = (_interleaved(builder, _REGISTER, *planes[at : at + 2]) for at in (0, 2))
    pairs = zip(low, high, strict=True)
    return joined(builder, [part for two in pairs for part in _interleaved(builder, _SHORTS, *two)])


def with_answers(builder: Any, leaves: Any, answers: Any, bit: Any) -> Any:
    """The leaves, with a bit set where the answer is yes."""
    bits = repeated(builder, builder.trunc(bit, _BYTE), WIDE)
    return builder.or_(leaves, builder.and_(_packed(builder, builder.sext(answers, _WHOLE)), bits))


def from_numbers(builder: Any, numbers: Any) -> Any:
    return _packed(builder, builder.fptosi(numbers, _WHOLE))


def as_numbers(builder: Any, leaves: Any) -> Any:
    halves = pieces(builder, leaves, _REGISTER.count)
    whole = [_unpacked(builder, [half, *[_REGISTER(None)] * 3]) for half in halves]
    return builder.sitofp(builder.bitcast(joined(builder, whole), _WHOLE), _FLOATS)


def laid_out(builder: Any, table: Any) -> Any:
    """Each quarter of the values, by byte and then by leaf, as its change from the last one."""
    quarters = pieces(builder, builder.bitcast(table, ir.VectorType(_BYTE, 4 * WIDE)), WIDE)
    changes = [quarters[0], *map(builder.xor, quarters, quarters[1:])]
    order = [4 * leaf + byte for byte in range(4) for leaf in range(_REACH)]
    by_byte = [shuffle(builder, change, change, order) for change in changes]
    return builder.bitcast(joined(builder, by_byte), _FLOATS)


def look_up(builder: Any, table: Any, leaves: Any) -> Any:
    """A shuffle gives zero for a negative place, so a leaf gets the changes up to its quarter."""
    first, found = builder.bitcast(table, ir.VectorType(_BYTE, _REACH).as_pointer()), []

    def change(half: Any, quarter: int, byte: int) -> Any:
        own = builder.load(builder.gep(first, [INT(4 * quarter + byte)]), align=4)
        twice = shuffle(builder, own, own, [*range(_REACH)] * 2)
        places = builder.sub(half, _REGISTER([_REACH * quarter] * _REGISTER.count))
        return x86(builder, "avx2.pshuf.b", _REGISTER, twice, places)

    for half in pieces(builder, leaves, _REGISTER.count):
        planes = [
            functools.reduce(builder.xor, [change(half, quarter, byte) for quarter in range(4)])
            for byte in range(4)
        ]
        found.append(_unpacked(builder, planes))
    return builder.bitcast(joined(builder, found), _FLOATS)
