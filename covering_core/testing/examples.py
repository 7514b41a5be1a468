"""The data and models on which a part is checked."""

import contextlib
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from covering_core.data.labels import Target
from covering_core.data.schema import CATEGORY, DATE, TEXT, Column, Schema
from covering_core.data.table import Table
from covering_core.interfaces.encoder import Encoder
from covering_core.interfaces.part import Part
from covering_core.model.fitted import Model, Verdicts
from covering_core.model.fitting import fit_model
from covering_core.parts.recipe import Recipe
from covering_core.parts.registry import register, registry, unregister
from covering_core.support.arrays import Array

DEGENERATE: dict[str, tuple[list[list[float]], list[int]]] = {
    "one row": ([[1, 2]], [0]),
    "one class": ([[0, 1], [1, 0], [2, 2]], [0, 0, 0]),
    "one column": ([[0], [1], [2], [3]], [0, 0, 1, 1]),
    "a constant column": ([[5, 0], [5, 1], [5, 2], [5, 3]], [0, 0, 1, 1]),
    "identical rows with different labels": ([[1, 1], [1, 1], [1, 1]], [0, 0, 1]),
    "values near 1e308": ([[-1.7e308], [-1e308], [1e308], [1.7e308]], [0, 0, 1, 1]),
}


def example(*parts: Part | None) -> tuple[Table, Target, Table]:
    """Training rows with a text column and a gap, and new rows from near and far.

    For an encoder among the parts there is a further column, which says a little of the class.
    """
    rng = np.random.default_rng(0)
    y = np.arange(90) % 3
    X = rng.normal(size=(90, 4)) + 2.5 * np.eye(3, 4)[y]
    new = np.vstack([X[:15], X[15:45] + rng.normal(size=(30, 4)) / 4, rng.normal(size=(25, 4)) * 6])
    X[:, 3], new[:, 3], X[0, 1] = np.arange(90) % 2, np.arange(70) % 2, np.nan
    numbers = (Column(name=name) for name in "abc")
    schema = Schema(columns=(*numbers, Column(name="t", kind=CATEGORY, categories=("p", "q"))))
    both = Table(np.vstack([X, new]), schema)
    for part in (each for each in parts if isinstance(each, Encoder)):
        both = with_column(both, part, np.arange(160) % 3 * 3 + rng.integers(0, 6, 160))
        both.values[[5, 100], -1] = np.nan
    return both.take(slice(90)), Target.from_labels(y), both.take(slice(90, None))


def with_column(table: Table, encoder: Encoder, codes: Array) -> Table:
    """With a last column for this encoder, which has a value for each code."""
    column, count = Column(name="e", kind=encoder.reads, encoder=encoder), int(codes.max()) + 1
    texts = [f"word{code % 3} and {code}" for code in range(count)]
    texts = np.resize(encoder.examples or texts, count).tolist()
    if column.kind == CATEGORY:
        column = attrs.evolve(column, categories=tuple(f"{code:04}" for code in range(count)))
    values = np.c_[table.values, 1.7e9 + codes * 3.21e6 if column.kind == DATE else codes]
    schema = Schema(columns=(*table.schema.columns, column))
    return Table(values, schema, {values.shape[1] - 1: texts} if column.kind == TEXT else {})


def separable(seed: int) -> tuple[Table, Target]:
    """Three classes of unequal size, far apart in both columns, and not in the order of codes."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat([0, 1, 2], [70, 50, 60]))
    X = rng.uniform(-1, 1, (len(y), 2)) + np.array([[10, 0], [0, 20], [20, 10]])[y]
    return Table(X), Target.from_labels(y)


def recipe_with(*parts: Part) -> Recipe:
    """These parts and, for the other kinds, the defaults."""
    chosen: Any = {part.kind: part for part in parts if not isinstance(part, Encoder)}
    return Recipe.of(**chosen)


def fitted(*parts: Part, threads: int = 1) -> Model:
    """A model of the example."""
    return fit_model(*example(*parts)[:2], recipe_with(*parts), 7, threads)


def decided(model: Model, rows: Array | slice = slice(None)) -> Verdicts:
    """A model's verdicts on some of the example's new rows."""
    return model.decide(new_rows(model).take(rows), probabilities=True)


def new_rows(model: Model) -> Table:
    """The example's, as a model of it reads them."""
    schema = model.encoder.schema
    return example(*(column.encoder for column in schema.features))[2].recoded(schema)


def difference(first: Verdicts, second: Verdicts) -> str:
    """The first field in which two sets of verdicts differ by more than rounding, if any."""
    for name in first._fields:
        if not np.allclose(
            getattr(first, name), getattr(second, name), rtol=1e-9, atol=1e-12, equal_nan=True
        ):
            return "predictions" if name == "codes" else name
    return ""


@contextlib.contextmanager
def known_by_name(part: Part) -> Iterator[None]:
    """Register a part for a while, unless it is installed."""
    if any(entry.part is type(part) for entry in registry().entries):
        yield
        return
    register(type(part))
    try:
        yield
    finally:
        unregister(type(part))
