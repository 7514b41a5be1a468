"""A table before its typing, and after it."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import attrs
import numpy as np

from covering_core.data.cells import Cells
from covering_core.data.schema import CATEGORY, TEXT, Schema
from covering_core.data.texts import text_of
from covering_core.support.arrays import Array
from covering_core.support.errors import CellError, InputError
from covering_core.support.messages import Piece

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
    width: int = 0
    """The columns of the sparse input, if these are packed from that."""

    def take(self, rows: Array) -> Self:
        """The given rows."""
        return attrs.evolve(
            self,
            column=lambda at: self.column(at).take(rows),
            n_rows=len(rows),
            place=lambda row: self.place(int(rows[row])),
            matrix=None if self.matrix is None else self.matrix[rows],
        )


class UnreadableCellError(Exception):
    """A cell that is not of its column's kind."""

    def __init__(
        self, row: int, cell: object, problem: str, *cure: Piece, alike: tuple[Array, str]
    ) -> None:
        """``alike`` says which rows have such a cell, and what is wrong with them all."""
        self.row, self.cell, self.problem, self.cure, self.alike = row, cell, problem, cure, alike

    def located(self, raw: RawTable, name: str, *cure: Piece) -> InputError:
        """The error for the user, with this cure unless the cell has a better one."""
        said = complaint(raw.place(self.row), name, self.cell, self.problem)
        return CellError(f"{said}; ", *self.cure or cure)


def complaint(place: str, name: str, cell: object, problem: str) -> str:
    return f"{place}, column {name!r}: {text_of(cell)[:60]!r} {problem}"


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

    def recoded(self, schema: Schema) -> Self:
        """These rows by a schema that differs at most in categories, and in leaving more out."""
        values, unseen, features = self.values, dict(self.unseen), self.schema.features
        if len(schema.features) < len(features):
            kept = list(map(self.schema.positions.index, schema.positions))
            values, features = values[:, kept], tuple(features[at] for at in kept)
            unseen = {new: unseen[old] for new, old in enumerate(kept) if old in unseen}
        for at, (old, new) in enumerate(zip(features, schema.features, strict=True)):
            if old.categories != new.categories:
                texts, known = [*old.categories, *unseen.get(at, ())], new.vocabulary.exact
                unseen[at] = [text for text in texts if text not in known]
                codes = known | {text: len(known) + n for n, text in enumerate(unseen[at])}
                places = np.array([*map(codes.__getitem__, texts), np.nan])
                values = (
                    np.array(values, np.float64, order="F") if values is self.values else values
                )
                values[:, at] = places[np.nan_to_num(values[:, at], nan=-1).astype(np.intp)]
        return attrs.evolve(self, values=values, schema=schema, unseen=unseen)

    def as_known(self) -> Array:
        """The values, with one position for all the texts that the schema lacks."""
        return np.asarray(np.minimum(self.values, [each.greatest for each in self.schema.features]))

    def cell(self, row: int, feature: int) -> Any:
        """A cell as the user would write it: a number, text, a date or time; None for a gap."""
        value, column = float(self.values[row, feature]), self.schema.features[feature]
        if np.isnan(value):
            return None
        if column.kind in (CATEGORY, TEXT):
            beyond = int(value) - len(column.categories)
            return column.categories[int(value)] if beyond < 0 else self.unseen[feature][beyond]
        return column.time_text(value) if column.is_time else value
