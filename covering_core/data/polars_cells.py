"""A polars column, as frames and every file format give them."""

import json

import numpy as np
import polars as pl

from covering_core.data.cells import ArrayCells, Cells, Distinct, seconds_of
from covering_core.support.arrays import Array, Floats

# For each frequency of a pandas period: numpy's unit, and how many of those it spans.
_PERIODS = {"Y-DEC": ("Y", 1), "Q-DEC": ("M", 3), "M": ("M", 1), "W-SUN": ("D", 7), "min": ("m", 1)}
_PERIODS |= {unit: (unit, 1) for unit in ("D", "h", "s", "ms", "us", "ns")}
_DAYS_BEFORE_WEEK_ZERO = 10


class PolarsCells(Cells):
    """A polars series."""

    def __init__(self, series: pl.Series) -> None:
        self._series, dtype = series, series.dtype
        if dtype.is_numeric() or dtype in (pl.Boolean, pl.Duration, pl.Null):
            self.storage = "numbers"
        elif dtype in (pl.Date, pl.Datetime):
            self.storage = "dates"
        elif isinstance(dtype, pl.Categorical | pl.Enum):
            self.storage = "categories"
        else:
            self.storage = "text" if dtype in (pl.String, pl.Time) else "unsupported"

    def __len__(self) -> int:
        return len(self._series)

    def take(self, rows: Array | slice) -> "PolarsCells":
        return PolarsCells(self._series[rows])

    def numbers(self) -> Array:
        if self._series.dtype.is_temporal():
            return seconds_of(self._series.to_numpy())
        return self._series.cast(pl.Float64).to_numpy()

    def _cell(self, row: int) -> object:
        return self._series.item(row)

    def _find_distinct(self) -> Distinct:
        series = self._series
        if self.storage == "numbers" and series.dtype.is_float():
            return ArrayCells(series.to_numpy()).distinct
        if series.dtype == pl.String:
            series = series.cast(pl.Categorical(pl.Categories.random()))  # numbered in one pass
        if isinstance(series.dtype, pl.Categorical | pl.Enum):
            own = (series.to_physical().cast(pl.Int32) + 1).fill_null(0).to_numpy()
            rows = np.full(int(own.max(initial=0)) + 1, -1)
            rows[own] = np.arange(len(own))
            rows, used = rows[1:], rows[1:] >= 0
            codes = np.append(-1, np.cumsum(used) - 1).take(own)
            return Distinct(codes, self._series.gather(rows[used]).to_list())
        values = series.drop_nulls().unique().sort()
        codes = np.where(series.is_null(), -1, values.search_sorted(series).cast(pl.Int64))
        return Distinct(codes, values.to_list())

    def plain_numbers(self, mark: str) -> tuple[Floats, Array | slice]:
        text = self._series
        if text.dtype != pl.String:
            return super().plain_numbers(mark)
        if mark == ",":
            text = text.str.replace_many([".", ","], ["?", "."])
        numbers = text.cast(pl.Float64, strict=False).to_numpy(writable=True)
        return numbers, np.flatnonzero(~np.isfinite(numbers))

    def search(self, pattern: str) -> tuple[int, str] | None:
        if self._series.dtype != pl.String:
            return super().search(pattern)
        text = self._series.str.strip_chars() if pattern.startswith("^") else self._series
        rows = text.str.contains(pattern).arg_true()
        return (rows[0], text[rows[0]].strip()) if len(rows) else None


def polars_cells(series: pl.Series) -> Cells:
    """A polars column."""
    if series.dtype == pl.Object:
        return ArrayCells(np.fromiter(series, object, len(series)))
    if not isinstance(series.dtype, pl.Extension):
        return PolarsCells(series)
    if series.dtype.ext_name() != "pandas.period":
        return PolarsCells(series.ext.storage())
    frequency = json.loads(series.dtype.ext_metadata() or "{}").get("freq")
    if frequency not in _PERIODS:
        return PolarsCells(series)
    (unit, length), ordinals = _PERIODS[frequency], series.ext.storage()
    starts = ordinals * length - _DAYS_BEFORE_WEEK_ZERO * frequency.startswith("W")
    return ArrayCells(starts.fill_null(np.iinfo(np.int64).min).to_numpy().view(f"M8[{unit}]"))
