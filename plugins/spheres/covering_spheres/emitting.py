"""Small pieces of LLVM code, from which the vector operations are built."""

from collections.abc import Iterable, Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils, registry

INT = ir.IntType(32)


def shuffle(builder: Any, a: Any, b: Any, order: Iterable[int]) -> Any:
    """These lanes of two vectors, counted through both."""
    lanes = list(order)
    return builder.shuffle_vector(a, b, ir.VectorType(INT, len(lanes))(lanes))


def repeated(builder: Any, value: Any, count: int) -> Any:
    """A vector with this value in each of so many lanes."""
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, INT(0))
    return shuffle(builder, first, first, [0] * count)


def pieces(builder: Any, vector: Any, size: int) -> list[Any]:
    """A vector, cut into shorter ones."""
    starts = range(0, vector.type.count, size)
    return [shuffle(builder, vector, vector, range(at, at + size)) for at in starts]


def joined(builder: Any, parts: Sequence[Any]) -> Any:
    """Two, four or eight vectors as one."""
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [shuffle(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
    return parts[0]


def has_instructions(name: str) -> bool:
    """Whether the processor that numba compiles for has this extension, such as ``avx2``."""
    return f"+{name}" in registry.cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def stops_at_avx2() -> bool:
    """Whether it has AVX2 but not AVX-512, for which LLVM's own choices are at times slow."""
    return has_instructions("avx2") and not has_instructions("avx512f")


def _call(builder: Any, name: str, result: Any, values: Sequence[Any]) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def x86(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """An instruction that LLVM has no general name for."""
    return _call(builder, f"llvm.x86.{name}", result, values)


def call(builder: Any, name: str, *values: Any) -> Any:
    """One of LLVM's functions, whose result is of the type of its first argument."""
    kind = values[0].type
    is_vector = isinstance(kind, ir.VectorType)
    suffix = f"v{kind.count}{kind.element.intrinsic_name}" if is_vector else kind.intrinsic_name
    return _call(builder, f"llvm.{name}.{suffix}", kind, values)


def address(context: Any, builder: Any, kind: Any, values: Any, pointee: Any) -> Any:
    """A pointer into a contiguous array. ``values`` are the array and a flat position in it."""
    data = context.make_array(kind)(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), pointee.as_pointer())
