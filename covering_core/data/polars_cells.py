"""A polars column, as frames and every file format give them."""

import json
import os
from collections.abc import Callable

import numpy as np
import polars as pl

from covering_core.data.cells import SECONDS, TIME_OF_DAY, ArrayCells, Cells, Distinct, seconds_of
from covering_core.data.numbers import plain_pattern
from covering_core.support.arrays import Array, Floats

# For each frequency of a pandas period: numpy's unit, and how many of those it spans.
_PERIODS = {"Y-DEC": ("Y", 1), "Q-DEC": ("M", 3), "M": ("M", 1), "W-SUN": ("D", 7), "min": ("m", 1)}
_PERIODS |= {unit: (unit, 1) for unit in ("D", "h", "s", "ms", "us", "ns")}
_DAYS_BEFORE_WEEK_ZERO = 10


class PolarsCells(Cells):
    """A polars series."""

    def __init__(self, series: pl.Series) -> None:
        self._series, dtype = series, series.dtype
        if dtype.is_numeric() or dtype in (pl.Boolean, pl.Duration, pl.Time):
            self.storage = "numbers"
            self.unit = SECONDS if dtype == pl.Duration else TIME_OF_DAY * (dtype == pl.Time)
        elif dtype in (pl.Date, pl.Datetime):
            self.storage, self.is_zoned = "dates", bool(getattr(dtype, "time_zone", None))
        elif isinstance(dtype, pl.Categorical | pl.Enum):
            self.storage = "categories"
        else:
            self.storage = "text" if dtype == pl.String else "unsupported"

    def __len__(self) -> int:
        return len(self._series)

    def take(self, rows: Array | slice) -> "PolarsCells":
        return PolarsCells(self._series[rows])

    def numbers(self) -> Array:
        if self._series.dtype == pl.Time:
            return np.asarray(self._series.to_physical().to_numpy() // 1000 / 1e6)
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

    def plain_numbers(self, mark: str, unit: str) -> tuple[Floats, Array | slice]:
        text = self._series
        if text.dtype != pl.String:
            return super().plain_numbers(mark, unit)
        if unit == TIME_OF_DAY:
            text = text.str.to_time("%H:%M:%S", strict=False).to_physical() // 10**9
        elif unit:
            (number, groups), sign = plain_pattern(mark), pl.escape_regex(unit)
            sign = f"(?i:{sign})" if len(unit) > 2 else sign
            before = sign + r"\.?" * unit[-1].isalpha()  # as in Rs.500
            found = text.str.extract_groups(
                rf"^(?:{before} ?({number})|({number}) ?{sign})$"
            ).struct
            text = found[0].fill_null(found[1]).str.replace_all(groups, "").str.replace(",", ".")
            text = text + "e-2" if unit == "%" else text
        elif mark == ",":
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
    if series.dtype == pl.Null:
        return PolarsCells(series.cast(pl.String))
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


def in_known_zones(read: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    """What polars reads, with any zone that is a fixed offset, which it would refuse, as UTC."""
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    frame = read()
    zones = {name: getattr(dtype, "time_zone", None) or "" for name, dtype in frame.schema.items()}
    offsets = [frame[name] for name, zone in zones.items() if zone[:1] in ("+", "-")]
    return frame.with_columns(each.dt.convert_time_zone("UTC") for each in offsets)
