"""Reading cells as the kind that a schema gives them.

A cell never has two readings. The rest of its table can only settle one that the schema leaves
open, or make an error of one that it contradicts.
"""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from covering_core.data import numbers
from covering_core.data.cells import TIME_OF_DAY, ArrayCells, Cells
from covering_core.data.date_formats import ORDERS
from covering_core.data.date_reading import DateReader
from covering_core.data.quantities import TIME_UNITS, is_currency, unit_of
from covering_core.data.schema import CATEGORY, DATE, NUMBER, TEXT, Column, Schema
from covering_core.data.table import RawTable, Table, UnreadableCellError, complaint
from covering_core.data.texts import is_gap, text_of, unread_rows
from covering_core.support.arrays import Array, Floats
from covering_core.support.errors import InputError, OptionError
from covering_core.support.messages import Piece, Setting

_PADDED_GAP = 8
_WHICH_MARK = (
    "say which mark is the decimal one with ",
    Setting("decimal", "."),
    " or ",
    Setting("decimal", ","),
)


@attrs.frozen(kw_only=True)
class Conventions:
    """What the user said of how numbers and dates are written. None leaves it to the data."""

    decimal: str | None = None
    date_order: str | None = None

    def __attrs_post_init__(self) -> None:
        for name, choices in ("decimal", (".", ",")), ("date_order", ORDERS):
            if (value := getattr(self, name)) not in (None, *choices):
                wanted = " or ".join(map(repr, choices))
                raise OptionError(Setting(name), f" must be {wanted}, got {value!r}")


class TableReader:
    """Reads the batches of one file, or one frame, by a schema."""

    def __init__(self, schema: Schema, conventions: Conventions) -> None:
        self.schema, self._conventions = schema, conventions
        self.mark = conventions.decimal
        """The table's decimal mark, once it is known."""
        self._doubtful = ""
        """The marks whose cells like 3,700 cannot be read in this table."""
        self._dates: dict[str, DateReader] = {}
        self._currencies: dict[str, str] = {}
        """For each column that had no unit in training, the currency that this table gives it."""

    def read(
        self, raw: RawTable, positions: Sequence[int], unread: dict[int, str] | None = None
    ) -> Table:
        """The schema's features, which are at these positions of ``raw``.

        Given ``unread``, a cell that cannot be read is a gap, and its row's entry there says why.
        """
        schema = self.schema
        if raw.matrix is not None and schema.all_numbers:
            whole = len(positions) == len(raw.names) and list(positions) == sorted(positions)
            return Table(raw.matrix if whole else raw.matrix[:, positions], schema, {}, raw.place)
        values = np.empty((raw.n_rows, len(schema.features)), order="F")
        return self._filled(values, raw, dict(enumerate(map(raw.column, positions))), unread)

    def read_record(self, cells: Sequence[Any]) -> Table:
        """One row, with a cell for each feature. Most are as the model keeps them already."""
        values, others = list(cells), dict[int, Cells]()
        for at, (cell, column) in enumerate(zip(cells, self.schema.features, strict=True)):
            if cell is None:
                values[at] = np.nan
            elif column.kind == CATEGORY and type(cell) is str and cell:
                values[at] = column.vocabulary.exact.get(cell)
            elif column.kind != NUMBER or not _is_float(cell):
                values[at] = None
            if values[at] is None:
                others[at] = ArrayCells(np.fromiter([cell], object, 1))
        row = np.array([values], np.float64)
        if not others:
            return Table(row, self.schema)
        raw = RawTable(names=self.schema.names, column=others.__getitem__, n_rows=1)
        return self._filled(row, raw, others, None)

    def _filled(
        self, values: Floats, raw: RawTable, own: dict[int, Cells], unread: dict[int, str] | None
    ) -> Table:
        """The table of ``values``, once the cells of these features are read into it."""
        features, unseen = self.schema.features, {}
        self.settle_mark([cells for at, cells in own.items() if features[at].kind == NUMBER])
        for at, cells in own.items():
            require_supported(cells, (column := features[at]).name)
            try:
                if column.kind == TEXT:
                    values[:, at], unseen[at] = self.texts(cells)
                elif column.kind == CATEGORY:
                    values[:, at], unseen[at] = self.categories(cells, column)
                else:
                    values[:, at] = self._measurements(cells, column, raw, unread)
            except UnreadableCellError as error:
                cure = f"the model was fitted on {column.kind}s here, so mend or empty the cell"
                raise error.located(raw, column.name, cure) from None
        return Table(values, self.schema, unseen, raw.place)

    def _measurements(
        self, cells: Cells, column: Column, raw: RawTable, unread: dict[int, str] | None
    ) -> Array:
        read = self.dates if column.kind == DATE else self.numbers
        if unread is None:
            return read(cells, column)
        values, rows = np.full(len(cells), np.nan), np.arange(len(cells))
        while rows.size:
            try:
                values[rows] = found = read(cells, column)
                bad, problem = np.flatnonzero(np.isinf(found)), "is not a finite number"
            except UnreadableCellError as error:
                bad, problem = error.alike
            if not bad.size:
                break
            odd, values[rows[bad]] = cells.take(bad).distinct, np.nan
            for row, code in zip(rows[bad].tolist(), odd.codes.tolist(), strict=True):
                why = complaint(raw.place(row), column.name, odd.values[code], problem)
                unread.setdefault(row, why)
            cells, rows = cells.take(np.delete(np.arange(len(rows)), bad)), np.delete(rows, bad)
        return values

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

    def texts(self, cells: Cells) -> tuple[Floats, list[str]]:
        """Positions among the column's distinct texts, with NaN for gaps; and those."""
        texts, gaps = cells.distinct.values, self.schema.category_gaps
        texts = texts if set(map(type, texts)) == {str} else list(map(text_of, texts))
        codes, lengths = np.arange(len(texts), dtype=float), np.fromiter(map(len, texts), np.intp)
        short = np.flatnonzero(lengths <= _PADDED_GAP).tolist()
        codes[[at for at in short if is_gap(texts[at], gaps)]] = np.nan
        return cells.distinct.spread(codes), texts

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

    def numbers(self, cells: Cells, column: Column) -> Array:
        """A column's numbers in its unit, with NaN for gaps."""
        if cells.storage == "numbers":
            per_unit = TIME_UNITS.get(column.unit, 1) if cells.unit else 1
            return cells.numbers() if per_unit == 1 else cells.numbers() / per_unit
        if self._doubtful:
            ambiguous = numbers.ambiguous_with(self._doubtful)
            _refuse(cells, ambiguous, "could be a decimal or thousands", *_WHICH_MARK)
        mark, unit = self.mark or ".", self._currencies.get(column.name, column.unit)
        # Beside 1.2K, 900 is no 900K. And 5 could be 5% or 500%, or five o'clock.
        is_bare = unit and not is_currency(unit) and cells.search(numbers.BARE)
        if is_bare and (unit in ("%", TIME_OF_DAY) or cells.search(numbers.MARKED)):
            _refuse(cells, numbers.BARE, f"has no unit, but the column is in {unit!r}")
        values, rows = cells.plain_numbers(mark, unit)
        if isinstance(rows, slice) or rows.size:
            rest = (cells if isinstance(rows, slice) else cells.take(rows)).distinct
            read = [numbers.number_in(value, mark, unit) for value in rest.values]
            if (bad := unread_rows(rest, read, self.schema.measurement_gaps)).size:
                cell, bad = rest.values[rest.codes[bad[0]]], np.arange(len(cells))[rows][bad]
                row, alike = int(bad[0]), (bad, "is not a number" + f" in {unit!r}" * bool(unit))
                if (own := unit_of(cell)) and not unit and is_currency(own):
                    self._currencies[column.name] = own
                    return self.numbers(cells, column)
                if own and own != unit:
                    usual = f"is in {unit!r}" if unit else "has no unit"
                    raise UnreadableCellError(
                        row, cell, f"is in {own!r}, but the column {usual}", alike=alike
                    )
                other = numbers.number_in(cell, numbers.OTHER_MARK[mark], unit)
                cure = _WHICH_MARK if np.isfinite(other) else ()
                raise UnreadableCellError(row, cell, "is not a finite number", *cure, alike=alike)
            values[rows] = rest.spread(read)
        return values

    def dates(self, cells: Cells, column: Column) -> Array:
        """A column's instants, with NaN for gaps."""
        if column.name not in self._dates:
            gaps, order = self.schema.measurement_gaps, self._conventions.date_order
            self._dates[column.name] = DateReader(column, gaps, order, training=False)
        return self._dates[column.name].read(cells)


def _is_float(cell: object) -> bool:
    """Whether a cell is a plain number, within the range of floats."""
    return isinstance(cell, float) or (isinstance(cell, int) and cell.bit_length() < 1000)


def _refuse(cells: Cells, pattern: str, problem: str, *cure: Piece) -> None:
    if found := cells.search(pattern):
        alike = np.union1d(cells.matching(pattern), found[:1]), problem
        raise UnreadableCellError(*found, problem, *cure, alike=alike)


def require_supported(cells: Cells, name: str) -> None:
    """Refuse a column of lists, bytes or the like."""
    if cells.storage == "unsupported":
        raise InputError(f"column {name!r} holds neither numbers, text nor dates; leave it out")
