"""A table before its typing, and after it."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import attrs
import numpy as np

from covering_core.data.cells import Cells
from covering_core.data.dates import date_text
from covering_core.data.schema import CATEGORY, DATE, Schema
from covering_core.support.arrays import Array

Place = Callable[[int], str]
"""Words for where a row, counted from 0, is in the user's data."""


def row_number(row: int) -> str:
    return f"row {row + 1:,}"


@attrs.frozen(eq=False, kw_only=True)
class RawTable:
    """Columns as a file, a frame or an array holds them."""

    names: Sequence[str]
    column: Callable[[int], Cells]
    """Gives the column at a position."""
    n_rows: int
    named: bool = True
    """False where the names were made up."""
    place: Place = row_number
    matrix: Array | None = None
    """All the columns at once, if they are one array of numbers: it need not be copied."""


@attrs.frozen(eq=False)
class Table:
    """The one form in which rows reach a model: rows by features, with NaN for a missing cell."""

    values: Array
    """Numbers; dates as seconds since 1970; text as positions in its column's categories."""
    schema: Schema = attrs.field()
    unseen: dict[int, list[str]] = attrs.Factory(dict)
    """For a text feature, the values that the schema lacks. Their positions follow the others."""
    place: Place = row_number

    @schema.default
    def _plain_numbers(self) -> Schema:
        return Schema.of_numbers(self.values.shape[1])

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array | slice) -> Self:
        """The given rows."""
        place, count = self.place, len(self)
        return attrs.evolve(
            self,
            values=self.values[rows],
            place=lambda row: place(int(np.arange(count)[rows][row])),
        )

    def cell(self, row: int, feature: int) -> Any:
        """A cell as the user would write it: a number, text, an ISO date, or None for a gap."""
        value, column = float(self.values[row, feature]), self.schema.features[feature]
        if np.isnan(value):
            return None
        if column.kind == CATEGORY:
            beyond = int(value) - len(column.categories)
            return column.categories[int(value)] if beyond < 0 else self.unseen[feature][beyond]
        return date_text(value) if column.kind == DATE else value
