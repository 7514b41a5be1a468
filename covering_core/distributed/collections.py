"""Dask arrays and frames, for the estimator."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import attrs
import dask.array
import numpy as np
import pandas as pd

from covering_core.data.frames import from_array, from_frame, read_by_schema
from covering_core.data.given import Facts, labelled_table
from covering_core.data.labels import Target
from covering_core.data.reading import Conventions
from covering_core.data.row_facts import checked_weights
from covering_core.data.schema import Schema
from covering_core.data.table import RawTable, Table
from covering_core.distributed.partitions import PIECE, delayed, fit_on_cluster
from covering_core.model.fitted import Model
from covering_core.parts.recipe import Recipe
from covering_core.support.arrays import Array
from covering_core.support.errors import InputError

arrays: Any = dask.array
_KEYWORDS = {"labels": "y", "weights": "sample_weight", "groups": "groups", "times": "time"}


class Chunk(NamedTuple):
    """A block of X, where its rows came from, and their labels and other facts by name."""

    X: Any
    places: Array
    columns: dict[str, Array]

    def raw_table(self) -> RawTable:
        def place(row: int) -> str:
            partition, within = divmod(int(self.places[row]), PIECE)
            return f"partition {partition}, row {within + 1:,}"

        raw = from_array(self.X) if isinstance(self.X, np.ndarray) else from_frame(self.X)
        return attrs.evolve(raw, place=place)


@attrs.frozen
class _CollectionReader:
    """A piece is a partition's number, its block of X, and those of the columns beside it."""

    width: int
    target_name: str | None
    typed: Callable[[RawTable, int], Table]
    conventions: Conventions

    def chunks(self, piece: tuple[int, Any, dict[str, Any]]) -> Iterator[Chunk]:
        number, X, given = piece
        columns = {name: np.asarray(each) for name, each in given.items()}
        if any(len(each) != len(X) for each in columns.values()):
            raise InputError("X, y and any weights must have the same rows in each partition")
        chunk = Chunk(X, number * PIECE + np.arange(len(X)), columns)
        if "weights" in columns:
            weights = checked_weights(columns["weights"], len(X), chunk.raw_table().place)
            chunk = self.take(chunk, np.flatnonzero(weights))
        yield chunk

    def labels(self, chunk: Chunk) -> tuple[list[Any], Array]:
        target = Target.from_labels(chunk.columns["labels"])
        return target.classes.tolist(), target.codes

    def take(self, chunk: Chunk, rows: Array) -> Chunk:
        columns = {name: each[rows] for name, each in chunk.columns.items()}
        return Chunk(chunk.X.take(rows, axis=0), chunk.places[rows], columns)

    def join(self, chunks: list[Chunk]) -> Chunk:
        blocks, places, columns = zip(*chunks, strict=True)
        if isinstance(blocks[0], np.ndarray):
            X = np.concatenate(blocks)
        else:
            # pandas forgets that a column is categorical if its blocks differ in their categories.
            declared = blocks[0].select_dtypes("category")
            X = pd.concat(blocks).astype(dict.fromkeys(declared, "category"))
        joined = {name: np.concatenate([each[name] for each in columns]) for name in columns[0]}
        return Chunk(X, np.concatenate(places), joined)

    def learn(self, sample: Chunk, n_rows: int) -> tuple[Table, Target]:
        target = Target.from_labels(sample.columns["labels"], self.target_name)
        return self.typed(sample.raw_table(), n_rows), self.with_facts(sample, target)

    def with_facts(self, chunk: Chunk, target: Target) -> Target:
        facts = Facts(*map(chunk.columns.get, Facts._fields))
        return labelled_table(chunk.raw_table(), target, facts, self.conventions)[1]

    def features(self, chunk: Chunk, schema: Schema) -> Table:
        return read_by_schema(chunk.raw_table(), schema, self.conventions)

    def codes(self, labels: list[Any], classes: Array) -> Array:
        code_of = {label: code for code, label in enumerate(classes.tolist())}
        return np.array([code_of[label] for label in labels], np.intp)


def _row_blocks(X: Any, *, optimize: bool = True) -> tuple[list[Any], Sequence[float]]:
    """Lazy blocks of whole rows, and their lengths where those are known."""
    if hasattr(X, "to_dask_array"):
        return X.to_delayed(optimize_graph=optimize), [np.nan] * X.npartitions
    X = X.rechunk({1: -1}) if X.ndim == 2 and X.numblocks[1] > 1 else X
    return X.to_delayed().ravel().tolist(), X.chunks[0]


def fit_collection(
    X: Any,
    y: Any,
    facts: Facts,
    recipe: Recipe,
    seed: int,
    typed: Callable[[RawTable, int], Table],
    conventions: Conventions,
) -> Model:
    """Fit on a Dask array or frame. ``typed`` is the typing step, for a sample of so many rows."""
    name = (
        y.name if hasattr(y, "dtype") and not hasattr(y, "chunks") and hasattr(y, "name") else None
    )
    if X.ndim != 2:
        raise InputError(f"X must have two dimensions, got {X.ndim}")
    if isinstance(facts.times, str):
        facts = facts._replace(times=X[facts.times])
    blocks, columns = _paired(X, {"labels": y, **facts._asdict()})
    reader = _CollectionReader(
        X.shape[1], name if isinstance(name, str) else None, typed, conventions
    )
    pieces = list(zip(range(len(blocks)), blocks, columns, strict=True))
    return fit_on_cluster(reader, pieces, recipe, seed)


def computed_beside(
    predict: Callable[[Any], Array], X: Any, y: Any, weights: Any
) -> tuple[Array, Array, Array | None]:
    """Each row's prediction, label and any weight, in one order."""
    blocks, columns = _paired(X, {"labels": y, "weights": weights})
    shared = delayed([predict], traverse=False)
    answers = [delayed(_apply)(shared, block, number) for number, block in enumerate(blocks)]
    answers, columns = dask.compute(answers, columns)  # type: ignore[attr-defined,no-untyped-call]
    joined = {name: np.concatenate([each[name] for each in columns]) for name in columns[0]}
    return np.concatenate(answers), joined["labels"], joined.get("weights")


def _paired(X: Any, given: dict[str, Any]) -> tuple[list[Any], list[dict[str, Any]]]:
    """Lazy blocks of X, and for each the blocks of the given columns that have the same rows.

    Optimising each collection on its own would give each a shuffle of its own, with another order
    of the rows. So frames are taken as they were written.
    """
    blocks, lengths = _row_blocks(X, optimize=False)
    columns = {
        name: _beside(blocks, lengths, column, name)
        for name, column in given.items()
        if column is not None
    }
    for name, found in columns.items():
        if _shuffles(found[0]) != _shuffles(blocks[0]):
            raise InputError(
                f"X and {_KEYWORDS[name]} are not shuffled together, so their rows would not "
                "match; give both as columns of one Dask frame, or persist that frame first"
            )
    return blocks, [{name: each[at] for name, each in columns.items()} for at in range(len(blocks))]


def _shuffles(block: Any) -> set[str]:
    """The shuffles behind a lazy block that order their rows anew at each run."""
    names = {str(key[0]) for key in block.dask if isinstance(key, tuple)}
    return {name for name in names if name.startswith("diskshuffle")}


def _beside(blocks: list[Any], lengths: Sequence[float], column: Any, what: str) -> list[Any]:
    """A value for each row, in lazy blocks that match those of X."""
    name = _KEYWORDS[what]
    column = column if hasattr(column, "dask") else arrays.from_array(np.asarray(column))
    if column.ndim != 1:
        raise InputError(f"{name} must have one dimension, got {column.ndim}")
    found, own_lengths = _row_blocks(column, optimize=False)
    if len(blocks) == len(found) and np.array_equal(lengths, own_lengths, equal_nan=True):
        return found
    lengths = dask.compute(*map(delayed(len), blocks))  # type: ignore[attr-defined,no-untyped-call]
    is_series = hasattr(column, "to_dask_array")
    column = column.to_dask_array(lengths=True) if is_series else column.compute_chunk_sizes()
    if sum(lengths) != len(column):
        raise InputError(f"X has {sum(lengths):,} rows, but {name} has {len(column):,} {what}")
    return _row_blocks(column.rechunk((lengths,)))[0]


def map_rows(
    answer: Callable[[Any], tuple[Array, ...]], X: Any, empties: tuple[Array, ...]
) -> list[Any]:
    """Lazy arrays, typed like ``empties``, of what ``answer`` gives for each block of rows."""
    blocks, lengths = _row_blocks(X)
    shared = delayed([answer], traverse=False)  # one copy of the model in the graph
    answers = [delayed(_apply)(shared, block, number) for number, block in enumerate(blocks)]
    return [
        arrays.concatenate(
            [
                arrays.from_delayed(each[at], (length, *empty.shape[1:]), meta=empty)
                for each, length in zip(answers, lengths, strict=True)
            ]
        )
        for at, empty in enumerate(empties)
    ]


def _apply(shared: list[Callable[[Any], Any]], block: Any, number: int) -> Any:
    try:
        return shared[0](block)
    except InputError as error:
        raise InputError(f"partition {number}: ", *error.args) from error
