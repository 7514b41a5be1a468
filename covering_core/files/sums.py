"""Adding up a table's columns, to tell whether a row holds their totals."""

import math

import numpy as np
import polars as pl

from covering_core.data import numbers
from covering_core.data.kinds import kind_of
from covering_core.data.polars_cells import polars_cells
from covering_core.data.reading import TableReader
from covering_core.data.schema import Schema
from covering_core.files.header import column_of
from covering_core.files.series import as_text
from covering_core.files.source import Batch, Source
from covering_core.support.arrays import Array

_JUDGED_ROWS = 200
_ROUNDING = 1e-3
"""A spreadsheet adds exact values, and saves them rounded."""


class Sums:
    """The running sums of the columns that hold numbers."""

    def __init__(self, source: Source) -> None:
        self._reader = TableReader(Schema(columns=()), source.conventions)
        self._sums: dict[str, float] = {}
        self._units: dict[str, str] = {}
        self._judged = False

    def add(self, batch: Batch) -> None:
        """Add some rows. A cell that is no number adds nothing, as in a spreadsheet."""
        if not self._judged and len(batch.places):
            self._sums = {column.name: 0.0 for column in batch.cells if _holds_numbers(column)}
            self._units = {n: kind_of(polars_cells(batch.cells[n]))[1] for n in self._sums}
            self._judged = True
        columns = [polars_cells(batch.cells[name]) for name in self._sums]
        self._reader.settle_mark(columns, training=True)
        for name in self._sums:
            self._sums[name] += float(np.nansum(self._numbers(batch.cells[name])))

    def are_in(self, row: Batch) -> bool:
        """Whether a row has numbers in those columns, and each is its column's sum."""
        self._reader.settle_mark([polars_cells(row.cells[n]) for n in self._sums], training=True)
        pairs = [(self._numbers(row.cells[name])[0], total) for name, total in self._sums.items()]
        agree = [
            math.isclose(a, b, rel_tol=_ROUNDING, abs_tol=1e-9) for a, b in pairs if not np.isnan(a)
        ]
        return bool(agree) and all(agree)

    def _numbers(self, column: pl.Series) -> Array:
        cells, mark = polars_cells(column), self._reader.mark or "."
        if cells.storage == "numbers":
            return cells.numbers()
        unit = self._units[column.name]
        values, rows = cells.plain_numbers(mark, unit)
        if isinstance(rows, slice) or rows.size:
            rest = cells.take(rows).distinct
            values[rows] = rest.spread(
                [numbers.number_in(cell, mark, unit) for cell in rest.values]
            )
        return values


def _holds_numbers(column: pl.Series) -> bool:
    cells = column_of([[cell] for cell in as_text(column[:_JUDGED_ROWS]).fill_null("")], 0)
    return 2 * sum(map(numbers.looks_numeric, cells)) >= len(cells)
