"""Small pieces of LLVM code, from which the vector operations are built."""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba.core import cgutils

INT = ir.IntType(32)


def shuffle(builder: Any, a: Any, b: Any, order: Iterable[int]) -> Any:
    """These lanes of two vectors, counted through both."""
    lanes = list(order)
    return builder.shuffle_vector(a, b, ir.VectorType(INT, len(lanes))(lanes))


def call(builder: Any, name: str, *values: Any) -> Any:
    """One of LLVM's functions, whose result is of the type of its first argument."""
    kind = values[0].type
    is_vector = isinstance(kind, ir.VectorType)
    suffix = f"v{kind.count}{kind.element.intrinsic_name}" if is_vector else kind.intrinsic_name
    signature = ir.FunctionType(kind, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, values)


def address(context: Any, builder: Any, kind: Any, values: Any, pointee: Any) -> Any:
    """A pointer into a contiguous array. ``values`` are the array and a flat position in it."""
    data = context.make_array(kind)(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), pointee.as_pointer())
