"""Whatever a scikit-learn user passes as X and y, and beside them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array, column_or_1d

from covering_core.data.cells import ArrayCells, Cells
from covering_core.data.frames import (
    chosen_columns,
    from_array,
    from_frame,
    named_table,
    read_by_schema,
)
from covering_core.data.labels import Target
from covering_core.data.reading import Conventions, TableReader
from covering_core.data.row_facts import (
    checked_weights,
    group_codes,
    measurements,
    rows_with_weight,
)
from covering_core.data.schema import Schema
from covering_core.data.sparse import from_sparse
from covering_core.data.table import RawTable, Table
from covering_core.support.errors import InputError
from covering_core.support.limits import require_memory

_DENSE_CELLS = 1 << 22
"""Sparse rows are made dense in blocks of this size."""
_PACKED_ROWS = 20_000


def is_dask(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def raw_table(X: Any) -> RawTable:
    """An array, a list of rows, a sparse matrix, a frame, or anything else with named columns."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind != "c":
        return from_array(X)
    if hasattr(X, "columns") or (hasattr(X, "__arrow_c_stream__") and not hasattr(X, "dtype")):
        return from_frame(X)
    if (columns := _named_columns(X)) is not None:
        cells = list(map(_cells_of, columns.values()))
        if len(lengths := set(map(len, cells))) > 1:
            raise InputError(f"X's columns have from {min(lengths):,} to {max(lengths):,} cells")
        return named_table(columns, cells.__getitem__, max(lengths, default=0))
    if issparse(X):
        require_memory(8 * int(np.prod(X.shape)), "making X dense", "use fewer rows or columns")
        X = X.toarray()
    if isinstance(X, np.ma.MaskedArray):
        X = np.array(X.tolist(), object)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, object)  # or numpy would turn numbers and NaN into text
    array = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=0)
    return from_array(array)


def training_table(X: Any, *, may_pack: bool) -> RawTable:
    """Wide sparse input is packed, unless settings refer to its columns."""
    return (may_pack and issparse(X) and X.ndim == 2 and from_sparse(_real(X))) or raw_table(X)


def table_for(X: Any, schema: Schema, conventions: Conventions) -> Table:
    """Rows for a fitted model."""
    if type(X) is dict and all(map(X.__contains__, schema.names)) and not schema.width:
        cells = list(map(X.__getitem__, schema.names))
        if _are_cells(cells):
            return TableReader(schema, conventions).read_record(cells)
    raw = from_sparse(_real(X), schema.inputs) if schema.width else None
    return read_by_schema(raw or raw_table(X), schema, conventions)


def _real(X: Any) -> Any:
    return check_array(X, accept_sparse="csr", ensure_all_finite=False, ensure_min_samples=0)


def _are_cells(values: Iterable[Any]) -> bool:
    """Whether these are single values, and not columns."""
    return all(
        not hasattr(kind, "__len__") or issubclass(kind, str) for kind in set(map(type, values))
    )


def _named_columns(X: Any) -> Mapping[Any, Any] | None:
    """Of a dict of columns, a record, a list of records, or a structured array."""
    if isinstance(X, Mapping) and not issparse(X):
        return {name: [cell] for name, cell in X.items()} if _are_cells(X.values()) else X
    if isinstance(X, np.ndarray) and X.dtype.names:
        return {name: X[name] for name in X.dtype.names}
    if not (isinstance(X, list | tuple) and X):
        return None
    if all(isinstance(row, Mapping) or hasattr(row, "_asdict") for row in X):
        rows = [row if isinstance(row, Mapping) else row._asdict() for row in X]
        names = dict.fromkeys(name for row in rows for name in row)
        return {name: [row.get(name) for row in rows] for name in names}
    return None


def _cells_of(column: Any) -> Cells:
    if hasattr(column, "to_frame"):
        return from_frame(column.to_frame()).column(0)
    if isinstance(column, str) or not hasattr(column, "__len__"):
        raise InputError(f"X mixes columns with single values, such as {column!r}")
    column = list(column.values()) if isinstance(column, Mapping) else column
    if isinstance(column, list | tuple) and set(map(type, column)) not in ({int}, {float}):
        return ArrayCells(np.fromiter(column, object, len(column)))
    return ArrayCells(column_or_1d(np.asarray(column)))


def target_of(y: Any) -> Target:
    """Labels in any container, with its name."""
    name = getattr(y, "name", None)
    if isinstance(y, list | tuple) and len({isinstance(label, str) for label in y}) > 1:
        y = np.array(y, object)  # or numpy would turn numbers and NaN into text
    if not (isinstance(y, np.ndarray) and y.ndim == 1 and y.dtype.kind != "c"):
        y = column_or_1d(np.asarray(y), warn=True)
    return Target.from_labels(y, name if isinstance(name, str) and name else None)


class Facts(NamedTuple):
    """What was passed for each row besides X and y, in any container; None for nothing."""

    weights: Any = None
    groups: Any = None
    times: Any = None


def labelled_table(
    raw: RawTable, target: Target, facts: Facts, conventions: Conventions
) -> tuple[RawTable, Target]:
    """The rows that weigh anything, and all that is said of them."""
    if raw.n_rows != len(target.codes):
        raise InputError(f"X has {raw.n_rows:,} rows, but y has {len(target.codes):,} labels")
    if facts.groups is not None:
        cells = ArrayCells(column_or_1d(np.asarray(facts.groups)))
        target = attrs.evolve(target, groups=group_codes(cells, raw.n_rows, raw.place))
    if facts.times is not None:
        times = measurements(_time_column(raw, facts.times), "time", conventions)
        target = attrs.evolve(target, times=times)
    if facts.weights is not None:
        weights = checked_weights(facts.weights, raw.n_rows, raw.place)
        target = attrs.evolve(target, weights=weights)
        if len(kept := rows_with_weight(weights)) < raw.n_rows:
            return raw.take(kept), target.take(kept).without_empty_classes()
    return raw, target


def _time_column(raw: RawTable, given: Any) -> RawTable:
    """The column of X that has this name, or else the given one."""
    if isinstance(given, str):
        (name,) = chosen_columns(raw.names, given, "time")
        cells = raw.column(raw.names.index(name))
    elif np.shape(given) == (raw.n_rows,):
        name, cells = "time", _cells_of(given)
    else:
        raise InputError(
            f"there are {raw.n_rows:,} rows, but the times have shape {np.shape(given)}"
        )
    return RawTable(names=[name], column=lambda at: cells, n_rows=raw.n_rows, place=raw.place)


def blocks_of(X: Any, *, is_packed: bool) -> Iterable[Any]:
    """X in runs of rows that fit in memory."""
    if is_dask(X):
        whole_rows = X if hasattr(X, "columns") else X.rechunk({1: -1})
        return (block.compute() for block in np.ravel(whole_rows.to_delayed()))
    if issparse(X) and X.ndim == 2 and X.shape[0]:
        rows, step = X.tocsr(), _PACKED_ROWS if is_packed else max(1, _DENSE_CELLS // X.shape[1])
        return (rows[at : at + step] for at in range(0, X.shape[0], step))
    return [X]
