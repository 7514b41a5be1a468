"""The ``onnx`` exporter."""

import importlib.util
from collections.abc import Mapping
from typing import TYPE_CHECKING

import attrs

from covering_core import Array, Exporter, ExportError, hookimpl

if TYPE_CHECKING:
    from covering_core import ModelDescription


@attrs.frozen
class Onnx(Exporter):
    """One file of standard ONNX operators, from a table's own columns to the whole decision."""

    name = "onnx"
    interface_version = 1
    suffix = ".onnx"

    def write(self, model: "ModelDescription") -> bytes:
        if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
            raise ExportError("ONNX needs two more libraries; install the extra: covering[onnx]")
        from onnx import checker

        from covering_onnx.assembly import assemble

        found = assemble(model)
        if found.ByteSize() > checker.MAXIMUM_PROTOBUF:
            raise ExportError("this model is past ONNX's limit of 2 GB; fit it on fewer rows")
        checker.check_model(content := bytes(found.SerializeToString()))
        return content

    def run(self, content: bytes, columns: Mapping[str, Array]) -> Mapping[str, Array]:
        import onnxruntime

        from covering_onnx.assembly import OUTPUTS, input_names

        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        inputs = dict(zip(input_names(list(columns)), columns.values(), strict=True))
        return dict(zip(OUTPUTS, session.run(OUTPUTS, inputs), strict=True))


@hookimpl
def covering_exporters() -> list[type[Exporter]]:
    return [Onnx]
