"""The whole file: the table's columns in, the decision traced on blocks of rows, its fields out."""

import json
from importlib import metadata

import numpy as np
import onnx
from onnx import TensorProto, helper

from covering_core import FeatureDescription, ModelDescription, PluginError
from covering_onnx.decision import STATUSES, decisions, require_traceable
from covering_onnx.graph import OPSETS, Graph, free_names
from covering_onnx.traced import Traced

OUTPUTS = ("prediction", "status", "confidence", "novelty", "probabilities")
_BLOCK_BYTES = 1 << 20
"""Of a block's widest value. Memory then does not grow with the batch, and stays in cache."""


def input_names(columns: list[str]) -> list[str]:
    """The columns' own, but that no input can be named like an output."""
    names = list(columns)
    for at, name in enumerate(columns):
        while name in ("", *OUTPUTS) or (name != columns[at] and name in names):
            name = f"input_{name}"
        names[at] = name
    return names


def assemble(model: ModelDescription) -> onnx.ModelProto:
    require_traceable(model)
    names = input_names([each.name for each in model.features])
    graph, n_classes = Graph(free_names(set(names))), len(model.classes)
    fields = _by_blocks(graph, _cells(graph, model.features, names), model)

    def field(at: int) -> str:
        return graph.node("Gather", fields, graph.constant(np.array(at)), axis=1)

    texts = [*map(str, model.classes), ""], STATUSES
    for at, (name, choices) in enumerate(zip(OUTPUTS, texts, strict=False)):
        places = graph.node("Cast", field(at), to=TensorProto.INT64)
        graph.node("Gather", graph.constant(np.array(choices, object)), places, output=name)
    for at in 2, 3:
        graph.node("Identity", field(at), output=OUTPUTS[at])
    graph.node("Slice", fields, *map(graph.whole, (4, 4 + n_classes, 1)), output=OUTPUTS[4])
    inputs = [
        _value(name, each.table is not None, doc=_meaning(each))
        for name, each in zip(names, model.features, strict=True)
    ]
    outputs = [_value(name, at < 2, *[n_classes] * (at == 4)) for at, name in enumerate(OUTPUTS)]
    opsets = [helper.make_opsetid(*pair) for pair in OPSETS.items()]
    found = helper.make_model_gen_version(
        graph.finished(inputs, outputs),
        opset_imports=opsets,
        producer_name="covering",
        producer_version=metadata.version("covering"),
    )
    helper.set_model_props(found, {"classes": json.dumps(texts[0][:-1])})
    return found


def _value(name: str, is_text: bool, *shape: int, doc: str = "") -> onnx.ValueInfoProto:
    kind = TensorProto.STRING if is_text else TensorProto.DOUBLE
    return helper.make_tensor_value_info(name, kind, ["rows", *shape], doc)


def _meaning(feature: FeatureDescription) -> str:
    if feature.table is not None:
        return "A category; empty for a gap."
    units = {
        "": "A number",
        "%": "A fraction: 0.5 for 50%",
        "time of day": "Seconds since midnight",
    }
    number = units.get(feature.unit, f"A number in the unit {feature.unit!r}")
    return f"{'Seconds since 1970 in UTC' if feature.kind == 'date' else number}; NaN for a gap."


def _cells(graph: Graph, features: tuple[FeatureDescription, ...], names: list[str]) -> str:
    """The inputs as one matrix of doubles, features by rows."""
    texts = [at for at, each in enumerate(features) if each.table is not None]
    numbers = [at for at, each in enumerate(features) if each.table is None]
    parts = [names[at] for at in numbers]
    if texts:
        found = graph.node(
            "Concat", *(_places(graph, features[t], names[t]) for t in texts), axis=0
        )
        parts.append(graph.node("Cast", found, to=TensorProto.DOUBLE))
    flat = graph.node("Concat", *parts, axis=0)
    # With its length spelled out, inputs of unequal lengths are an error and never shift the cells.
    shape = graph.node("Concat", graph.whole(len(names)), graph.node("Shape", names[0]), axis=0)
    matrix = graph.node("Reshape", flat, shape, allowzero=1)
    return graph.node("Gather", matrix, graph.whole(*np.argsort(numbers + texts)))


def _places(graph: Graph, feature: FeatureDescription, name: str) -> str:
    spellings = feature.spellings()
    return graph.node(
        "LabelEncoder",
        name,
        domain="ai.onnx.ml",
        keys_strings=list(spellings),
        values_floats=list(spellings.values()),
        default_float=float(len(feature.categories)),
    )


def _by_blocks(graph: Graph, cells: str, model: ModelDescription) -> str:
    """The decisions, rows by fields. Rows are padded to equal blocks, for a ``Scan``."""
    body, width = Graph(graph.names), len(model.features)
    block = Traced(body, next(body.names), np.full((2, width), np.nan))
    try:
        with np.errstate(all="ignore"):
            decided = decisions(model, block)  # type: ignore[arg-type]
            assert isinstance(decided, Traced)
            ends = ([_value(each.name, False, each.shape[1])] for each in (block, decided))
            scanned = body.finished(*ends)
    except (TypeError, AttributeError) as error:
        raise PluginError(f"a part of this model cannot be traced: {error}") from error
    for each in *scanned.input, *scanned.output:
        each.type.tensor_type.shape.dim[0].dim_param = "block"
    node, whole = graph.node, graph.whole
    n_rows, most = node("Shape", cells, start=1), max(1, _BLOCK_BYTES // body.widest)
    n_blocks = node("Add", node("Div", n_rows, whole(most + 1)), whole(1))
    size = node("Add", node("Div", node("Sub", n_rows, whole(1)), n_blocks), whole(1))
    size = node("Max", size, whole(1))
    spare = node("Sub", node("Mul", n_blocks, size), n_rows)
    padded = node("Pad", cells, node("Concat", whole(0, 0, 0), spare, axis=0))
    shape = node("Concat", n_blocks, size, whole(width), axis=0)
    blocks = node("Reshape", node("Transpose", padded), shape)
    fields = node("Scan", blocks, body=scanned, num_scan_inputs=1)
    return node("Slice", node("Flatten", fields, axis=2), whole(0), n_rows)
