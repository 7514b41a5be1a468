"""Reading cells as the kind that a schema gives them.

A cell never has two readings. The rest of its table can only settle one that the schema leaves
open, or make an error of one that it contradicts.
"""

from collections.abc import Collection, Sequence
from typing import Any

import attrs
import numpy as np

from covering_core.data import numbers
from covering_core.data.cells import Cells, Distinct, is_null
from covering_core.data.dates import Stamps, looks_like_date
from covering_core.data.schema import CATEGORY, DATE, NUMBER, TEXT, Column, Schema
from covering_core.data.table import RawTable, Table
from covering_core.data.texts import text_of
from covering_core.support.arrays import Array, Floats
from covering_core.support.errors import InputError, OptionError
from covering_core.support.messages import Piece, Setting

DATE_ORDERS = {"dmy": True, "mdy": False}
_WHICH_MARK = (
    "say which mark is the decimal one with ",
    Setting("decimal", "."),
    " or ",
    Setting("decimal", ","),
)
_WHICH_ORDER = (
    "say whether the day or the month comes first with ",
    Setting("date_order", "dmy"),
    " or ",
    Setting("date_order", "mdy"),
)


@attrs.frozen(kw_only=True)
class Conventions:
    """What the user said of how numbers and dates are written. None leaves it to the data."""

    decimal: str | None = None
    date_order: str | None = None

    def __attrs_post_init__(self) -> None:
        for name, choices in ("decimal", (".", ",")), ("date_order", tuple(DATE_ORDERS)):
            if (value := getattr(self, name)) not in (None, *choices):
                wanted = " or ".join(map(repr, choices))
                raise OptionError(Setting(name), f" must be {wanted}, got {value!r}")


class UnreadableCellError(Exception):
    """A cell that is not of its column's kind."""

    def __init__(self, row: int, cell: object, problem: str, *cure: Piece) -> None:
        self.row, self.cell, self.problem, self.cure = row, cell, problem, cure

    def located(self, raw: RawTable, name: str, *cure: Piece) -> InputError:
        """The error for the user, with this cure unless the cell has a better one."""
        where = f"{raw.place(self.row)}, column {name!r}"
        return InputError(
            f"{where}: {text_of(self.cell)[:60]!r} {self.problem}; ", *self.cure or cure
        )


class TableReader:
    """Reads the batches of one file, or one frame, by a schema."""

    def __init__(self, schema: Schema, conventions: Conventions) -> None:
        self.schema, self._conventions = schema, conventions
        self.mark = conventions.decimal
        """The table's decimal mark, once it is known."""
        self._doubtful = ""
        """The marks whose cells like 3,700 cannot be read in this table."""
        self.day_first: dict[str, bool] = {}
        """For each column that has had dates like 01/02/2024, their order."""

    def read(self, raw: RawTable, positions: Sequence[int]) -> Table:
        """The schema's features, which are at these positions of ``raw``."""
        schema = self.schema
        if raw.matrix is not None and schema.all_numbers:
            whole = len(positions) == len(raw.names) and list(positions) == sorted(positions)
            return Table(raw.matrix if whole else raw.matrix[:, positions], schema, {}, raw.place)
        columns = [raw.column(at) for at in positions]
        kinds = zip(columns, schema.features, strict=True)
        self.settle_mark([cells for cells, column in kinds if column.kind == NUMBER])
        values, unseen = np.empty((raw.n_rows, len(columns)), order="F"), {}
        for at, (cells, column) in enumerate(zip(columns, schema.features, strict=True)):
            require_supported(cells, column.name)
            try:
                if column.kind in (CATEGORY, TEXT):
                    values[:, at], unseen[at] = self.categories(cells, column)
                else:
                    values[:, at] = (
                        self.dates(cells, column) if column.kind == DATE else self.numbers(cells)
                    )
            except UnreadableCellError as error:
                cure = f"the model was fitted on {column.kind}s here, so mend or empty the cell"
                raise error.located(raw, column.name, cure) from None
        return Table(values, schema, unseen, raw.place)

    def categories(self, cells: Cells, column: Column) -> tuple[Floats, list[str]]:
        """Positions among the column's categories and then the unseen values; and those."""
        values, known = cells.distinct.values, column.vocabulary
        codes: list[Any] = list(map(known.exact.get, values))
        unseen: dict[str, int] = {}
        for at in [at for at, code in enumerate(codes) if code is None or values[at] == ""]:
            text = text_of(values[at]).strip()
            if not text or (text not in known.exact and text.lower() in self.schema.category_gaps):
                codes[at] = np.nan
            elif (code := known.find(text)) >= 0:
                codes[at] = code
            else:
                codes[at] = len(column.categories) + unseen.setdefault(text, len(unseen))
        return cells.distinct.spread(codes), list(unseen)

    def settle_mark(self, columns: Sequence[Cells], *, training: bool = False) -> None:
        """Find the decimal mark in the first batch whose numeric columns have any mark.

        A cell like 3,700 has a reading by the schema if its mark was the decimal one in training,
        or parted thousands there, and another by the table if some cell proves the table's mark.
        It is read if it has either, and they do not differ.
        """
        texts = [cells for cells in columns if cells.storage in ("text", "categories")]
        if self.mark is not None or not any(cells.search("[.,]") for cells in texts):
            return
        usual, other = self.schema.decimal, numbers.OTHER_MARK[self.schema.decimal]
        proved = next(
            (
                mark
                for mark in (usual, other)
                if any(c.search(numbers.proof_of(mark)) for c in texts)
            ),
            None,
        )
        self.mark = proved or usual
        if proved == other and not training:
            self._doubtful = usual + other * self.schema.grouped
        elif proved is None and not self.schema.grouped:
            self._doubtful = other

    def numbers(self, cells: Cells) -> Array:
        """A column's numbers, with NaN for gaps."""
        if cells.storage == "numbers":
            return cells.numbers()
        if self._doubtful and (found := cells.search(numbers.ambiguous_with(self._doubtful))):
            raise UnreadableCellError(*found, "could be a decimal or thousands", *_WHICH_MARK)
        mark = self.mark or "."
        values, rows = cells.plain_numbers(mark)
        if isinstance(rows, slice) or rows.size:
            rest = (cells if isinstance(rows, slice) else cells.take(rows)).distinct
            read = [numbers.number_in(value, mark) for value in rest.values]
            if (bad := self._first_bad(rest, read)) is not None:
                cell, row = rest.values[bad], int(np.arange(len(cells))[rows][rest.first_row(bad)])
                by_other_mark = np.isfinite(numbers.number_in(cell, numbers.OTHER_MARK[mark]))
                cure = _WHICH_MARK if by_other_mark else ()
                raise UnreadableCellError(row, cell, "is not a finite, plain number", *cure)
            values[rows] = rest.spread(read)
        return values

    def dates(self, cells: Cells, column: Column) -> Array:
        """A column's instants, with NaN for gaps."""
        if cells.storage == "dates":
            return cells.numbers()
        found = cells.distinct
        stamps = Stamps.of(found.values)
        read = stamps.seconds(None)
        doubtful = np.flatnonzero(np.isnan(read))
        if doubtful.size:
            doubtful = doubtful[~np.isnan(stamps.seconds(True)[doubtful])]
        day_first = self._order(found, stamps, doubtful[:1].tolist(), column)
        if day_first is not None:
            read = stamps.seconds(day_first)
        if (bad := self._first_bad(found, read)) is not None:
            cure = _WHICH_ORDER if looks_like_date(found.values[bad]) else ()
            problem = (
                "has day and month in another order than the rest" if cure else "is not a date"
            )
            raise UnreadableCellError(found.first_row(bad), found.values[bad], problem, *cure)
        return found.spread(read)

    def _order(
        self, found: Distinct, stamps: Stamps, doubtful: list[int], column: Column
    ) -> bool | None:
        """Whether days come first. As with decimal marks, the schema and the table must agree."""
        if self._conventions.date_order:
            self.day_first[column.name] = DATE_ORDERS[self._conventions.date_order]
            return self.day_first[column.name]
        order = self.day_first.get(column.name)
        if order is None:
            order = stamps.proved_order()
        if doubtful and order is None:
            order = column.day_first
        if doubtful and (order is None or column.day_first not in (None, order)):
            cell, row = found.values[doubtful[0]], found.first_row(doubtful[0])
            raise UnreadableCellError(row, cell, "could be two dates", *_WHICH_ORDER)
        if order is not None:
            self.day_first[column.name] = order
        return order

    def _first_bad(self, found: Distinct, read: Sequence[float] | Array) -> int | None:
        """Of the values that rows hold and that are neither read nor gaps, the earliest."""
        unread = np.flatnonzero(~np.isfinite(read)).tolist()
        bad = [at for at in unread if not is_gap(found.values[at], self.schema.measurement_gaps)]
        if not bad or not (held := np.isin(found.codes, bad)).any():
            return None
        return int(found.codes[held.argmax()])


def is_gap(cell: object, gaps: Collection[str]) -> bool:
    """Whether a cell is null, or one of these spellings."""
    return cell.strip().lower() in gaps if isinstance(cell, str) else is_null(cell)


def require_supported(cells: Cells, name: str) -> None:
    """Refuse a column of lists, bytes or the like."""
    if cells.storage == "unsupported":
        raise InputError(f"column {name!r} holds neither numbers, text nor dates; leave it out")
