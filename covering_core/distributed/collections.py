"""Dask arrays and frames, for the estimator."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import dask.array
import numpy as np
import pandas as pd

from covering_core.data.encoding import Encoder
from covering_core.data.frames import from_array, from_frame
from covering_core.data.labels import Target
from covering_core.data.table import Table
from covering_core.distributed.partitions import delayed, fit_on_cluster
from covering_core.model.fitted import Model
from covering_core.parts.recipe import Recipe
from covering_core.support.arrays import Array
from covering_core.support.errors import InputError

arrays: Any = dask.array
Chunk = tuple[Any, Array]


@attrs.frozen
class _Reader:
    """A chunk is a block of X and its labels."""

    width: int
    target_name: str | None

    def chunks(self, piece: tuple[Any, Any]) -> Iterator[Chunk]:
        X, y = piece
        if len(X) != len(y):
            raise InputError("X and y must have the same rows in each partition")
        yield X, np.asarray(y)

    def labels(self, chunk: Chunk) -> tuple[list[Any], Array]:
        target = Target.from_labels(chunk[1])
        return target.classes.tolist(), target.codes

    def take(self, chunk: Chunk, rows: Array) -> Chunk:
        return chunk[0].take(rows, axis=0), chunk[1][rows]

    def join(self, chunks: list[Chunk]) -> Chunk:
        blocks, labels = zip(*chunks, strict=True)
        join = np.concatenate if isinstance(blocks[0], np.ndarray) else pd.concat
        return join(blocks), np.concatenate(labels)

    def learn(self, sample: Chunk) -> tuple[Table, Target]:
        return self.features(sample, None), Target.from_labels(sample[1], self.target_name)

    def features(self, chunk: Chunk, encoder: Encoder | None) -> Table:
        return (from_array if isinstance(chunk[0], np.ndarray) else from_frame)(chunk[0], encoder)

    def codes(self, labels: list[Any], classes: Array) -> Array:
        code_of = {label: code for code, label in enumerate(classes.tolist())}
        return np.array([code_of[label] for label in labels], np.intp)


def _row_blocks(X: Any) -> tuple[list[Any], Sequence[float]]:
    """Lazy blocks of whole rows, and their lengths where those are known."""
    if hasattr(X, "to_dask_array"):
        return X.to_delayed(), [np.nan] * X.npartitions
    X = X.rechunk({1: -1}) if X.ndim == 2 and X.numblocks[1] > 1 else X
    return X.to_delayed().ravel().tolist(), X.chunks[0]


def fit_collection(X: Any, y: Any, recipe: Recipe, seed: int) -> Model:
    """Fit on a Dask array or frame."""
    name = (
        y.name if hasattr(y, "dtype") and not hasattr(y, "chunks") and hasattr(y, "name") else None
    )
    y = y if hasattr(y, "dask") else arrays.from_array(np.asarray(y))
    if X.ndim != 2 or y.ndim != 1:
        raise InputError(f"X must have two dimensions and y one, got {X.ndim} and {y.ndim}")
    blocks, lengths = _row_blocks(X)
    labels, label_lengths = _row_blocks(y)
    if len(blocks) != len(labels) or not np.array_equal(lengths, label_lengths, equal_nan=True):
        lengths = dask.compute(*map(delayed(len), blocks))  # type: ignore[attr-defined,no-untyped-call]
        y = (
            y.to_dask_array(lengths=True)
            if hasattr(y, "to_dask_array")
            else y.compute_chunk_sizes()
        )
        if sum(lengths) != len(y):
            raise InputError(f"X has {sum(lengths):,} rows, but y has {len(y):,} labels")
        labels, _ = _row_blocks(y.rechunk((lengths,)))
    reader = _Reader(X.shape[1], name if isinstance(name, str) else None)
    return fit_on_cluster(reader, list(zip(blocks, labels, strict=True)), recipe, seed)


def map_rows(
    answer: Callable[[Any], tuple[Array, ...]], X: Any, empties: tuple[Array, ...]
) -> list[Any]:
    """Lazy arrays, typed like ``empties``, of what ``answer`` gives for each block of rows."""
    blocks, lengths = _row_blocks(X)
    shared = delayed([answer], traverse=False)  # one copy of the model in the graph
    answers = [delayed(_apply)(shared, block) for block in blocks]
    return [
        arrays.concatenate(
            [
                arrays.from_delayed(each[at], (length, *empty.shape[1:]), meta=empty)
                for each, length in zip(answers, lengths, strict=True)
            ]
        )
        for at, empty in enumerate(empties)
    ]


def _apply(shared: list[Callable[[Any], Any]], block: Any) -> Any:
    return shared[0](block)
