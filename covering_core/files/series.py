"""Python values as polars columns that keep their types, and any column as text."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

import polars as pl

from covering_core.data.polars_cells import polars_cells
from covering_core.data.texts import text_of

_DTYPES: dict[frozenset[type], Any] = {
    frozenset(): pl.String,
    frozenset({str}): pl.String,
    frozenset({bool}): pl.Boolean,
    frozenset({int}): pl.Int64,
    frozenset({float}): pl.Float64,
    frozenset({int, float}): pl.Float64,
    frozenset({dt.date}): pl.Date,
    frozenset({dt.datetime}): pl.Datetime,
    frozenset({dt.time}): pl.Time,
    frozenset({dt.timedelta}): pl.Duration,
}


def series_of(name: str, values: Sequence[Any]) -> pl.Series:
    """A column of the values' one type; of objects, if they have several."""
    dtype = _DTYPES.get(frozenset(map(type, values)) - {type(None)}, pl.Object)
    if dtype == pl.Int64 and any(value and abs(value) >> 63 for value in values):
        dtype = pl.Object
    return pl.Series(name, values, dtype)


def narrowed(objects: pl.Series) -> pl.Series:
    """A column of objects, in the type that they share now that some rows are gone."""
    return series_of(objects.name, objects.to_list())


def without_objects(frame: pl.DataFrame) -> pl.DataFrame:
    """A frame that can be saved or sent to another process: columns of mixed types become text."""
    mixed = [as_text(column) for column in frame if column.dtype == pl.Object]
    return frame.with_columns(mixed) if mixed else frame


def as_text(column: pl.Series) -> pl.Series:
    """Each cell as a person would type it."""
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime) and dtype.time_zone is None:
        return column.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
    if isinstance(dtype, pl.Extension):
        cells = polars_cells(column)
        if cells.storage != "dates":
            return as_text(column.ext.storage())
        texts = pl.Series(column.name, [*map(text_of, cells.distinct.values), ""])
        return texts.gather(cells.distinct.codes)
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(column.name, map(text_of, column.to_list()), pl.String)
    return column.cast(pl.String)
