"""Arrays and data frames as tables."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from covering_core.data.table import Table, find_columns, numbered_names
from covering_core.support.arrays import Array, Floats
from covering_core.support.errors import InputError

if TYPE_CHECKING:
    from covering_core.data.encoding import Encoder

Column = tuple[Floats, list[str] | None]


def is_missing(value: object) -> bool:
    """Whether a cell is None, NaN, or pandas' own missing value."""
    if value is None or (isinstance(value, float | np.floating) and np.isnan(value)):
        return True
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def from_array(X: Array, encoder: "Encoder | None" = None) -> Table:
    """A 2-D array as a table. With an encoder, its columns have the kinds that it was fitted on."""
    if encoder:
        encoder.require_width(X.shape[1])
    if X.dtype.kind in "biuf" and not (encoder and encoder.has_text):
        return Table(X)
    if X.dtype.kind in "mMc":
        raise InputError(f"X has the dtype {X.dtype}; convert it to real numbers or text")
    kinds = _kinds(encoder, X.shape[1])
    columns = [
        _from_cells(X[:, at].tolist(), name, kinds[at])
        for at, name in enumerate(encoder.names if encoder else numbered_names(X.shape[1]))
    ]
    return _assemble(columns, len(X), None)


def from_frame(native: Any, encoder: "Encoder | None" = None) -> Table:
    """A pandas, polars or Arrow frame as a table. With an encoder, columns are found by name."""
    import narwhals as nw

    try:
        frame = nw.from_native(native, eager_only=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"X has two columns of one name: {error}") from error
    keys = frame.columns
    named = all(isinstance(key, str) for key in keys)
    if encoder and encoder.named and named:
        keys = [keys[at] for at in find_columns(encoder.names, keys)]
    elif encoder:
        encoder.require_width(len(keys))
    columns = [
        _from_series(frame.get_column(key), str(key), kind)
        for key, kind in zip(keys, _kinds(encoder, len(keys)), strict=True)
    ]
    return _assemble(columns, len(frame), tuple(keys) if named else None)


def _kinds(encoder: "Encoder | None", width: int) -> Sequence[bool | None]:
    """For each column, whether it is text; None where the data must tell."""
    return [bool(known) for known in encoder.categories] if encoder else [None] * width


def _assemble(columns: list[Column], n_rows: int, names: tuple[str, ...] | None) -> Table:
    values = np.empty((n_rows, len(columns)), order="F")
    for at, (numbers, _) in enumerate(columns):
        values[:, at] = numbers
    return Table(
        values, names, {at: texts for at, (_, texts) in enumerate(columns) if texts is not None}
    )


def _from_series(series: Any, name: str, is_text: bool | None) -> Column:
    import narwhals as nw

    dtype = series.dtype
    if not is_text and (dtype.is_numeric() or dtype == nw.Boolean):
        return series.cast(nw.Float64).to_numpy(), None
    if dtype.is_temporal() or dtype.is_nested():
        raise InputError(f"column {name!r} has the type {dtype}; convert it to numbers or text")
    cells = series.to_list()
    if is_text is None and dtype in (nw.Categorical, nw.Enum):
        is_text = True
    return _from_cells(cells, name, is_text, digits_are_text=dtype == nw.String)


def _from_cells(
    cells: list[Any], name: str, is_text: bool | None, *, digits_are_text: bool = False
) -> Column:
    """Read Python objects, converting each distinct one once."""
    try:
        distinct = {cell: at for at, cell in enumerate(dict.fromkeys(cells))}
    except TypeError as error:
        raise TypeError(
            f"column {name!r}: each argument must be a string or a number ({error})"
        ) from None
    codes = np.fromiter(map(distinct.__getitem__, cells), np.intp, len(cells))
    present = [cell for cell in distinct if not is_missing(cell) and cell != ""]
    numbers, words = np.full(len(distinct), np.nan), []
    for cell in present:
        try:
            numbers[distinct[cell]] = float(cell)
        except (TypeError, ValueError):
            words.append(cell)
    if is_text is None:
        # Many different numbers beside a few words are measurements with bad cells.
        spoiled = len(present) - len(words) > max(10, 4 * len(words))
        is_text = not spoiled if words else digits_are_text and bool(present)
    if not is_text:
        if words:
            raise InputError(
                f"column {name!r} holds numbers, but row {cells.index(words[0]) + 1} has "
                f"{words[0]!r}; mend the cell, or fit with that column as a categorical"
            )
        return numbers[codes], None
    texts: dict[str, int] = {}
    for cell in present:
        whole = isinstance(cell, float) and cell.is_integer()
        numbers[distinct[cell]] = texts.setdefault(str(int(cell) if whole else cell), len(texts))
    return numbers[codes], list(texts)
