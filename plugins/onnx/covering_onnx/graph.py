"""An ONNX graph under construction."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from covering_core import Array

OPSETS = {"": 18, "ai.onnx.ml": 2}
_NARROWER = {"f": (np.float32,), "i": (np.int16, np.int32)}
_FEW_VALUES = 256


def onnx_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


class Graph:
    """Nodes and constants, which refer to each other by name."""

    def __init__(self, names: Iterator[str]) -> None:
        self.names = names
        """Gives names that nothing else in the model has."""
        self.widest = 1
        """The most bytes that any traced value takes for a row."""
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def node(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        """Add an operator with one output, and return the name of that."""
        return self.nodes(operator, inputs, [output or next(self.names)], **attributes)[0]

    def nodes(self, operator: str, inputs: Any, outputs: list[str], **attributes: Any) -> list[str]:
        self._nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
        return outputs

    def constant(self, values: Array) -> str:
        """A large one is stored in the narrowest type that holds it, and widened on loading."""
        for dtype in _NARROWER.get(values.dtype.kind, ()) if values.size > _FEW_VALUES else ():
            narrow = values.astype(dtype)
            if narrow.itemsize < values.itemsize and np.array_equal(narrow, values):
                return self.node("Cast", self.constant(narrow), to=onnx_type(values.dtype))
        self._constants.append(numpy_helper.from_array(values, next(self.names)))
        return str(self._constants[-1].name)

    def whole(self, *values: int) -> str:
        """A list of int64, as axes and shapes are given."""
        return self.constant(np.array(values, np.int64))

    def finished(
        self, inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]
    ) -> onnx.GraphProto:
        """With only what the outputs need."""
        needed, nodes = {each.name for each in outputs}, []
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                nodes.append(node)
                needed.update(node.input)
        constants = [each for each in self._constants if each.name in needed]
        return helper.make_graph(nodes[::-1], next(self.names), inputs, outputs, constants)


def free_names(taken: set[str]) -> Iterator[str]:
    return (name for name in map("_{}".format, itertools.count()) if name not in taken)
