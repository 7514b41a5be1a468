"""Whatever a scikit-learn user passes as X and y."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array, column_or_1d

from covering_core.data.frames import from_array, from_frame
from covering_core.data.labels import Target
from covering_core.data.table import RawTable
from covering_core.support.limits import require_memory

_DENSE_CELLS = 1 << 22
"""Sparse rows are made dense in blocks of this size."""


def is_dask(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def raw_table(X: Any) -> RawTable:
    """An array, a list of rows, a sparse matrix or a frame."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind != "c":
        return from_array(X)
    if hasattr(X, "columns"):
        return from_frame(X)
    if issparse(X):
        require_memory(8 * int(np.prod(X.shape)), "making X dense", "use fewer rows or columns")
        X = X.toarray()
    if isinstance(X, np.ma.MaskedArray):
        X = np.array(X.tolist(), object)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, object)  # or numpy would turn numbers and NaN into text
    array = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=0)
    return from_array(array)


def target_of(y: Any) -> Target:
    """Labels in any container, with its name."""
    name = getattr(y, "name", None)
    if isinstance(y, list | tuple) and len({isinstance(label, str) for label in y}) > 1:
        y = np.array(y, object)  # or numpy would turn numbers and NaN into text
    if not (isinstance(y, np.ndarray) and y.ndim == 1 and y.dtype.kind != "c"):
        y = column_or_1d(np.asarray(y), warn=True)
    return Target.from_labels(y, name if isinstance(name, str) and name else None)


def blocks_of(X: Any) -> Iterable[Any]:
    """X in runs of rows that fit in memory."""
    if is_dask(X):
        whole_rows = X if hasattr(X, "columns") else X.rechunk({1: -1})
        return (block.compute() for block in np.ravel(whole_rows.to_delayed()))
    if issparse(X) and X.ndim == 2 and X.shape[0]:
        rows, step = X.tocsr(), max(1, _DENSE_CELLS // X.shape[1])
        return (rows[at : at + step] for at in range(0, X.shape[0], step))
    return [X]
