"""An array that writes down, as ONNX operators, what numpy is asked to do with it.

It carries a real example with a few rows. numpy runs on that, and so settles every type and shape.
The first axis is the rows, whose number is not known.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from covering_core import Array
from covering_onnx.graph import Graph, onnx_type

_FEW_CELLS = 100
_END = np.iinfo(np.int64).max
_OPERATORS = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.power: "Pow",
    np.negative: "Neg",
    np.absolute: "Abs",
    np.sqrt: "Sqrt",
    np.exp: "Exp",
    np.log: "Log",
    np.sin: "Sin",
    np.tanh: "Tanh",
    np.floor: "Floor",
    np.maximum: "Max",
    np.minimum: "Min",
    np.matmul: "MatMul",
    np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
    np.less: "Less",
    np.less_equal: "LessOrEqual",
    np.equal: "Equal",
    np.isnan: "IsNaN",
    np.isinf: "IsInf",
}
_OF_BOOLEANS = {np.bitwise_and: "And", np.bitwise_or: "Or", np.invert: "Not"}
_COMPOSED: dict[Any, Callable[..., Any]] = {
    np.square: lambda x: x * x,
    np.ceil: lambda x: -np.floor(-x),
    np.cos: lambda x: np.sin(x + np.pi / 2),
    np.not_equal: lambda x, y: ~(x == y),
    np.floor_divide: lambda x, y: np.floor(x / y),
    np.remainder: lambda x, y: x - np.floor(x / y) * y,
    np.vecdot: lambda x, y: x.reduced("ReduceSumSquare", -1) if x is y else (x * y).sum(-1),
}


class UntraceableError(TypeError):
    """Something was asked that has no translation."""


class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """A value of a graph."""

    def __init__(self, graph: Graph, name: str, example: Any, *, has_rows: bool = True) -> None:
        self.graph, self.name, self.example = graph, name, np.asarray(example)
        self.dtype, self.ndim = self.example.dtype, self.example.ndim
        self.shape = (-1, *self.example.shape[1:]) if has_rows else self.example.shape
        if has_rows:
            graph.widest = max(graph.widest, self.example[:1].nbytes)

    def then(self, example: Any, operator: str, *inputs: str, **attributes: Any) -> "Traced":
        return Traced(self.graph, self.graph.node(operator, *inputs, **attributes), example)

    def named(self, value: Any, dtype: Any = None) -> str:
        """A traced value or a constant, in this type."""
        if isinstance(value, Traced):
            return value.astype(dtype or value.dtype).name
        return self.graph.constant(np.asarray(value, dtype))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options.keys() - {"dtype"}:
            raise UntraceableError(f"numpy.{ufunc.__name__} is traced only as a plain call")
        example = ufunc(*_examples(inputs), **options)
        if ufunc in _COMPOSED:
            return _COMPOSED[ufunc](*inputs).astype(example.dtype)
        operator = (_OPERATORS | _OF_BOOLEANS if example.dtype == bool else _OPERATORS).get(ufunc)
        if not operator:
            raise UntraceableError(f"numpy.{ufunc.__name__} has no translation")
        dtype = np.result_type(*_examples(inputs)) if example.dtype == bool else example.dtype
        return self.then(example, operator, *(self.named(each, dtype) for each in inputs))

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        name = function.__name__
        if translation := getattr(self, f"_{name}", None):
            return translation(*arguments, **options)
        if name in vars(Traced) and isinstance(arguments[0], Traced):
            return getattr(Traced, name)(*arguments, **options)
        raise UntraceableError(f"numpy.{name} has no translation")

    def __array__(self, *arguments: Any, **options: Any) -> Array:
        raise UntraceableError("a traced array has no values; index a table with `gather`")

    def __bool__(self) -> bool:
        raise UntraceableError("a traced array cannot choose a branch; use numpy.where")

    def __len__(self) -> int:
        raise UntraceableError("the number of rows is not known while tracing")

    def __getitem__(self, index: Any) -> "Traced":
        """By slices, None and whole numbers, and at most one array."""
        found, axis, graph = self, 0, self.graph
        for each in index if isinstance(index, tuple) else (index,):
            if each is None:
                example = np.expand_dims(found.example, axis)
                found = self.then(example, "Unsqueeze", found.name, graph.whole(axis))
            elif not isinstance(each, slice):
                found, axis = found.take(each, axis), axis + np.ndim(*_examples([each])) - 1
            elif each != slice(None):
                bounds = each.start or 0, _END if each.stop is None else each.stop, axis
                if each.step is not None:
                    raise UntraceableError("a slice with a step has no translation")
                example = found.example[(slice(None),) * axis + (each,)]
                found = self.then(example, "Slice", found.name, *map(graph.whole, bounds))
            axis += 1
        return found

    def astype(self, dtype: Any) -> "Traced":
        if self.dtype == dtype:
            return self
        return self.then(self.example.astype(dtype), "Cast", self.name, to=onnx_type(dtype))

    def reshape(self, *shape: int) -> "Traced":
        return self.then(
            self.example.reshape(shape), "Reshape", self.name, self.graph.whole(*shape)
        )

    def take(self, indices: Any, axis: int) -> "Traced":
        (known,) = _examples([indices])
        if np.asarray(known).dtype == bool:
            raise UntraceableError("a mask has no translation; use numpy.where")
        if known is indices and np.array_equal(known, np.arange(self.shape[axis])):
            return self
        example, graph = self.example.take(known, axis), self.graph
        places = self.named(indices, np.int64)
        if example.ndim != 2 or example.shape[1] <= _FEW_CELLS or axis != self.ndim - 1:
            return self.then(example, "Gather", self.name, places, axis=axis)
        # ONNX Runtime's Gather makes a call for each cell, and its GatherElements does not.
        if self.ndim == 1:
            flat = graph.node("Reshape", places, graph.whole(-1))
            found = graph.node("GatherElements", self.name, flat)
            return self.then(example, "Reshape", found, graph.whole(-1, example.shape[1]))
        shape = graph.node("Concat", graph.node("Shape", self.name, end=1), graph.whole(1), axis=0)
        places = graph.node("Expand", places, shape)
        return self.then(example, "GatherElements", self.name, places, axis=1)

    def clip(self, low: Any, high: Any) -> Any:
        if np.ndim(low) or np.ndim(high) or self.dtype.kind != "f":
            return np.minimum(np.maximum(self, low), high)
        bounds = (self.named(each, self.dtype) for each in (low, high))
        return self.then(self.example.clip(low, high), "Clip", self.name, *bounds)

    def sum(self, axis: int, keepdims: bool = False) -> "Traced":
        counted = self.astype(np.int64) if self.dtype == bool else self
        return counted.reduced("ReduceSum", axis, keepdims)

    def max(self, axis: int, keepdims: bool = False) -> "Traced":
        return self.reduced("ReduceMax", axis, keepdims)

    def min(self, axis: int, keepdims: bool = False) -> "Traced":
        return self.reduced("ReduceMin", axis, keepdims)

    def any(self, axis: int, keepdims: bool = False) -> Any:
        return (self if self.dtype == bool else self != 0).sum(axis, keepdims) > 0

    def reduced(self, operator: str, axis: int, keepdims: bool = False) -> "Traced":
        work: Any = {"ReduceMax": np.max, "ReduceMin": np.min}.get(operator, np.sum)
        cells = self.example ** (2 if operator == "ReduceSumSquare" else 1)
        example = work(cells, axis, keepdims=keepdims).astype(self.dtype)
        axes = self.graph.whole(axis % self.ndim)
        return self.then(example, operator, self.name, axes, keepdims=int(keepdims))

    def argmax(self, axis: int, keepdims: bool = False) -> "Traced":
        example = self.example.argmax(axis, keepdims=keepdims)
        return self.then(example, "ArgMax", self.name, axis=axis, keepdims=int(keepdims))

    def argmin(self, axis: int, keepdims: bool = False) -> "Traced":
        example = self.example.argmin(axis, keepdims=keepdims)
        return self.then(example, "ArgMin", self.name, axis=axis, keepdims=int(keepdims))

    def _argpartition(self, values: "Traced", last: int, axis: int) -> "Traced":
        """Only the places up to ``last``, and those in order."""
        graph, order = self.graph, values.example.argsort(axis, kind="stable")
        inputs, outputs = (values.name, graph.whole(last + 1)), [*map(next, [graph.names] * 2)]
        graph.nodes("TopK", inputs, outputs, axis=axis, largest=0)
        return Traced(graph, outputs[1], order.take(np.arange(last + 1), axis))

    def _asarray(self, values: Any) -> "Traced":
        """As ``numpy.asarray(values, like=self)``."""
        if isinstance(values, Traced):
            return values
        return Traced(self.graph, self.named(values), values, has_rows=False)

    def _where(self, condition: Any, chosen: Any, other: Any) -> Any:
        example = np.where(*_examples([condition, chosen, other]))
        if example.dtype == bool:
            return (condition & chosen) | (~condition & other)
        choices = (self.named(each, example.dtype) for each in (chosen, other))
        return self.then(example, "Where", self.named(condition, bool), *choices)

    def _concatenate(self, parts: Sequence[Any], axis: int) -> "Traced":
        example = np.concatenate(_examples(parts), axis)
        names = [self.named(each, example.dtype) for each in parts]
        return self.then(example, "Concat", *names, axis=axis) if len(parts) > 1 else self

    def _column_stack(self, parts: Sequence["Traced"]) -> "Traced":
        columns = [each if each.ndim > 1 else each[:, None] for each in parts]
        return columns[0]._concatenate(columns, 1)

    def _take_along_axis(self, values: "Traced", indices: "Traced", axis: int) -> "Traced":
        example = np.take_along_axis(values.example, indices.example, axis)
        return self.then(example, "GatherElements", values.name, indices.name, axis=axis)

    def _einsum(self, equation: str, *operands: Any) -> "Traced":
        example = np.einsum(equation, *_examples(operands))
        names = (self.named(each, example.dtype) for each in operands)
        return self.then(example, "Einsum", *names, equation=equation)


def _examples(values: Sequence[Any]) -> list[Any]:
    return [each.example if isinstance(each, Traced) else each for each in values]
