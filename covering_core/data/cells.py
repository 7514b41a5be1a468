"""One column as its source holds it: in numpy, pandas or polars.

Each kind of source only says what it knows about types, and finds the distinct values at its own
speed. What a cell means is decided elsewhere, once for all of them. pandas and numpy data never
goes through polars, whose threads do not survive a fork.
"""

import itertools
import re
import sys
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from covering_core.support.arrays import Array, Floats

Storage = Literal["numbers", "dates", "categories", "text", "unsupported"]
"""How a source stores a column. Text includes cells of mixed types."""
TIME_OF_DAY, SECONDS = "time of day", "second"
"""Units. Both are counted in seconds."""
_PLAIN_TEXT = frozenset({str, type(None)})
_FEW_CELLS = 4
"""So few are quicker to read one by one than through a library's own methods."""


class Distinct(NamedTuple):
    """A column as positions in a list of values; -1 for a null that is not among them."""

    codes: Array
    values: list[Any]

    @classmethod
    def of(cls, cells: list[Any]) -> "Distinct":
        try:
            places = dict(zip(dict.fromkeys(cells), itertools.count()))
        except TypeError as error:
            raise TypeError(f"each argument must be a string or a number ({error})") from None
        return cls(np.fromiter(map(places.__getitem__, cells), np.intp, len(cells)), [*places])

    def spread(self, meanings: Any) -> Floats:
        """Each row's entry of ``meanings``, which has one a value; NaN for a null."""
        table = np.empty(len(meanings) + 1)
        table[:-1], table[-1] = meanings, np.nan
        return table.take(self.codes)

    def first_row(self, at: int) -> int:
        """The first row that holds value number ``at``."""
        return int((self.codes == at).argmax())

    def counts(self) -> Array:
        """The rows of each value."""
        return np.bincount(np.add(self.codes, 1, dtype=np.intp), minlength=len(self.values) + 1)[1:]


class Cells(ABC):
    """A column."""

    storage: Storage
    unit = ""
    """Of stored numbers that are durations or times of day."""
    is_zoned = False
    """Whether stored dates have a time zone."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: Array | slice) -> "Cells": ...

    @abstractmethod
    def numbers(self) -> Array:
        """Stored numbers as they are, or dates as seconds since 1970 in UTC; NaN for a null."""

    @abstractmethod
    def _cell(self, row: int) -> object: ...

    @abstractmethod
    def _find_distinct(self) -> Distinct: ...

    @cached_property
    def distinct(self) -> Distinct:
        """The values as Python objects. Declared categories may include some that no row has."""
        if (n_rows := len(self)) <= _FEW_CELLS:
            cells = list(map(self._cell, range(n_rows)))
            if _PLAIN_TEXT.issuperset(map(type, cells)):
                return Distinct.of(cells)
        return self._find_distinct()

    def is_truth(self, row: int) -> bool:
        """Whether a cell is true or false, as such or in words."""
        return str(self._cell(row)).strip().lower() in ("true", "false")

    def plain_numbers(self, mark: str, unit: str) -> tuple[Floats, Array | slice]:
        """The text that the source can quickly read as numbers, and the rows that it left."""
        return np.full(len(self), np.nan), slice(None)

    def search(self, pattern: str) -> tuple[int, str] | None:
        """The first row whose unpadded text has a match, and that text."""
        found = re.compile(pattern).search
        for at, value in enumerate(self.distinct.values):
            if isinstance(value, str) and found(value.strip()):
                return self.distinct.first_row(at), value.strip()
        return None

    def matching(self, pattern: str) -> Array:
        """All such rows."""
        found, values = re.compile(pattern).search, self.distinct.values
        hits = [isinstance(each, str) and bool(found(each.strip())) for each in values]
        return np.flatnonzero(self.distinct.spread(hits) == 1)


def is_null(value: object) -> bool:
    """Whether a cell is None, NaN, or numpy's or pandas' own missing value."""
    if value is None or isinstance(value, str):
        return value is None
    pandas = sys.modules.get("pandas")
    return (pandas is not None and value is pandas.NA) or bool(value != value)


def seconds_of(instants: Array) -> Floats:
    """datetime64 as seconds since 1970, or timedelta64 as seconds, to the microsecond."""
    ticks = instants.astype(f"{instants.dtype.kind}8[us]")
    return np.where(np.isnat(ticks), np.nan, ticks.view(np.int64) / 1e6)


class ArrayCells(Cells):
    """A 1-D numpy array."""

    def __init__(self, values: Array) -> None:
        self._values, kind = values, values.dtype.kind
        self.storage = _NUMPY_STORAGE.get(kind, "unsupported")
        self.unit = SECONDS * (kind == "m")

    def __len__(self) -> int:
        return len(self._values)

    def take(self, rows: Array | slice) -> "ArrayCells":
        return ArrayCells(self._values[rows])

    def numbers(self) -> Array:
        return seconds_of(self._values) if self._values.dtype.kind in "mM" else self._values

    def _cell(self, row: int) -> object:
        return self._values[row]

    def _find_distinct(self) -> Distinct:
        if self.storage != "text":
            values, codes = np.unique(self._values, return_inverse=True)
            return Distinct(codes, list(values) if values.dtype.kind in "fmM" else values.tolist())
        cells = (
            self._values.astype(str) if self._values.dtype.kind == "S" else self._values
        ).tolist()
        return Distinct.of(cells)


_NUMPY_STORAGE: dict[str, Storage] = {
    **dict.fromkeys("biufm", "numbers"),
    **dict.fromkeys("OUST", "text"),
    "M": "dates",
}


class PandasCells(Cells):
    """A pandas extension array."""

    def __init__(self, values: Any) -> None:
        self._values, dtype = values, values.dtype
        name = dtype.name
        if name == "category":
            self.storage = "categories"
        elif name.startswith("period"):
            self._values, self.storage = values.to_timestamp(), "dates"
        elif name.startswith("dictionary"):
            self._values, self.storage = values.astype(object), "categories"
        elif name.startswith("date") and name.endswith("[pyarrow]"):
            self._values, self.storage = values.astype("timestamp[us][pyarrow]"), "dates"
        else:
            self.storage = _NUMPY_STORAGE.get(dtype.kind, "unsupported")
            self.unit = SECONDS * (dtype.kind == "m")
            self.is_zoned = getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None) is not None

    def __len__(self) -> int:
        return len(self._values)

    def take(self, rows: Array | slice) -> "PandasCells":
        return PandasCells(self._values[rows])

    def numbers(self) -> Array:
        if (kind := self._values.dtype.kind) in "mM":
            return seconds_of(self._values.to_numpy(f"{kind}8[us]", na_value=np.array("NaT", kind)))
        return np.asarray(self._values.to_numpy(np.float64, na_value=np.nan))

    def _cell(self, row: int) -> object:
        return self._values[row]

    def _find_distinct(self) -> Distinct:
        values = self._values
        if values.dtype.name == "category" and len(values.categories) <= 2 * len(values) + 64:
            return Distinct(values.codes, values.categories.tolist())
        try:
            codes, found = sys.modules["pandas"].factorize(
                np.asarray(values) if values.dtype.name == "object" else values
            )
        except (TypeError, NotImplementedError) as error:
            raise TypeError(f"each argument must be a string or a number ({error})") from None
        return Distinct(codes, np.asarray(found, object).tolist())


def pandas_arrays(frame: Any) -> list[Any]:
    """A pandas frame's columns. Making a Series of each would be most of a small prediction."""
    if hasattr(type(frame), "_iter_column_arrays"):
        return list(frame._iter_column_arrays())
    return [series.array for _, series in frame.items()]


def pandas_cells(values: Any) -> Cells:
    """One of ``pandas_arrays``."""
    if not isinstance(values, np.ndarray):
        return PandasCells(values)
    if values.dtype.kind == "O":
        return PandasCells(sys.modules["pandas"].arrays.NumpyExtensionArray(values))
    return ArrayCells(values)
