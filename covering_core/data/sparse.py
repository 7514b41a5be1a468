"""Wide sparse input. Its few well-filled columns are numbers like any other, and all the rest are
*packed* into one text of ``number:value`` pairs a row, so that they never become dense."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from covering_core.data.cells import ArrayCells
from covering_core.data.schema import PACKED
from covering_core.data.table import RawTable
from covering_core.support.arrays import Array
from covering_core.support.errors import InputError

WIDE_COLUMNS = 1000
"""Input with more columns than this that are seldom filled is packed."""
_SELDOM, _WELL_FILLED, _MOST_DENSE = 0.05, 0.2, 50
_BLOCK_ROWS = 2000


def packed_names(numbers: Array, n_rows: int, width: int) -> list[str] | None:
    """From the column number of each filled cell, the columns to have; None if not to pack."""
    used, filled = np.unique(numbers, return_counts=True)
    if width - np.count_nonzero(filled >= _SELDOM * n_rows) <= WIDE_COLUMNS:
        return None
    best = np.argsort(-filled, kind="stable")[:_MOST_DENSE]
    dense = np.sort(used[best[filled[best] >= _WELL_FILLED * n_rows]])
    return [*(f"column{number}" for number in dense), PACKED]


def dense_numbers(names: Sequence[str]) -> Array:
    return np.array([name.removeprefix("column") for name in names[:-1]], np.int64)


def packed(starts: Array, numbers: Array, values: Array, names: Sequence[str]) -> list[Array]:
    """These columns, from cells in the order of their rows, each of which has its ``starts``."""
    dense, n_rows = dense_numbers(names), len(starts) - 1
    is_dense, columns = np.isin(numbers, dense), np.zeros((len(dense), n_rows))
    rows = np.searchsorted(starts, np.flatnonzero(is_dense), "right") - 1
    columns[np.searchsorted(dense, numbers[is_dense]), rows] = values[is_dense]
    is_packed = ~is_dense & (values != 0) & ~np.isnan(values)
    if np.isinf(values).any():
        raise InputError(f"column 'column{numbers[np.isinf(values)][0]}' holds an infinite number")

    def texts() -> Iterator[str]:
        for first in range(0, n_rows, _BLOCK_ROWS):
            edges = starts[first : first + _BLOCK_ROWS + 1]
            kept = edges[0] + np.flatnonzero(is_packed[edges[0] : edges[-1]])
            pairs = list(map("{}:{:.6g}".format, numbers[kept].tolist(), values[kept].tolist()))
            spans = itertools.pairwise(np.searchsorted(kept, edges).tolist())
            yield from (" ".join(pairs[start:end]) for start, end in spans)

    return [*columns, np.fromiter(texts(), object, n_rows)]


def from_sparse(X: Any, names: Sequence[str] | None = None) -> RawTable | None:
    """A matrix with these columns; or else with those that it calls for, if it is to be packed."""
    from scipy.sparse import csr_array

    X = csr_array(X)
    if not X.has_canonical_format:
        (X := X.copy()).sum_duplicates()
    numbers, (n_rows, width) = X.indices + 1, X.shape
    if not (names := names or packed_names(numbers[X.data != 0], n_rows, width)):
        return None
    columns = packed(X.indptr, numbers, X.data.astype(np.float64, copy=False), names)
    raw = RawTable(names=names, column=lambda at: ArrayCells(columns[at]), n_rows=n_rows)
    return attrs.evolve(raw, named=False, width=width)
