"""The typing step: deciding what each column of a training table is, for every kind of source."""

import datetime as dt
from collections.abc import Collection, Mapping
from typing import NamedTuple

import attrs
import numpy as np

from covering_core.data import identifiers, numbers
from covering_core.data.categories import find_categories
from covering_core.data.cells import Cells
from covering_core.data.date_reading import DateReader
from covering_core.data.dates import FIRST_YEAR, YEARS_AHEAD, date_text
from covering_core.data.kinds import are_long_codes, holds_codes, is_prose, kind_of, resemblance
from covering_core.data.reading import (
    Conventions,
    TableReader,
    require_supported,
)
from covering_core.data.schema import (
    CATEGORY,
    DATE,
    LEFT_OUT,
    MISSING,
    NUMBER,
    PACKED,
    TEXT,
    Choices,
    Column,
    Schema,
)
from covering_core.data.table import RawTable, Table, UnreadableCellError
from covering_core.data.texts import MEASUREMENT_GAPS, text_of
from covering_core.interfaces.encoder import Encoder
from covering_core.support.arrays import Array
from covering_core.support.errors import InputError
from covering_core.support.limits import MAX_COLUMNS, refuse_past
from covering_core.support.messages import Message, Piece, Setting, listing


@attrs.frozen(kw_only=True)
class Hints:
    """What is known of a table's columns beyond their cells, by name."""

    categorical: Collection[str] = ()
    may_drift: Collection[str] = ()
    monotone: Mapping[str, int] = attrs.Factory(dict)
    encoders: Mapping[str, Encoder] = attrs.Factory(dict)
    """Such a column is of the kind that its encoder reads, and is no identifier."""
    keep_identifiers: bool = False
    conventions: Conventions = attrs.Factory(Conventions)
    unnamed: Collection[str] = ()
    """Columns whose name is blank in a header that names the others."""
    identifiers: Mapping[str, str] = attrs.Factory(dict)
    """Columns already seen to be identifiers, and why."""
    n_source_rows: int = 0
    """The rows of the source, if some were left out."""


class Typed(NamedTuple):
    """A typed table, and a sentence on each column that it lacks or that may surprise."""

    table: Table
    notices: list[Message]


class _Read(NamedTuple):
    column: Column
    values: Array
    remark: tuple[Piece, ...] = ()


def type_table(raw: RawTable, hints: Hints) -> Typed:
    """Decide each column's kind, and read it."""
    refuse_past(len(raw.names), MAX_COLUMNS, "columns", "leave some out")
    if not (raw.n_rows and raw.names):
        raise InputError(f"there are no {'columns' if raw.n_rows else 'rows'} to fit on")
    cells = [raw.column(at) for at in range(len(raw.names))]
    columns = [
        Column(name=name, kind=TEXT) if raw.width and name == PACKED else _judged(each, name, hints)
        for each, name in zip(cells, raw.names, strict=True)
    ]
    numeric = [each for each, column in zip(cells, columns, strict=True) if column.kind == NUMBER]
    reader = TableReader(Schema(columns=()), hints.conventions)
    reader.settle_mark(numeric, training=True)
    read = [_read(raw, *pair, reader, hints) for pair in zip(cells, columns, strict=True)]
    empty = {
        column.name: _why_empty(each)
        for each, (column, values, _) in zip(cells, read, strict=True)
        if np.isnan(values[0]) and np.isnan(values).all()
    }
    named = _identifiers([each for each in read if each.column.name not in empty], raw, hints)
    if len(empty) == len(read):
        raise InputError(f"no column is left to learn from: {listing(map(repr, empty))} empty")
    notices, mark = [], reader.mark or "."
    for at, (column, _, remark) in enumerate(read):
        notices += [Message(remark)] * bool(remark)
        if why := empty.get(column.name) or named.get(column.name):
            cure = (" (", Setting("keep_identifiers", True), " keeps it)") * (column.name in named)
            notices.append(Message((f"Left out column {column.name!r}: {why}", *cure, ".")))
        columns[at] = Column(name=column.name, kind=LEFT_OUT) if why else _directed(column, hints)
    grouping = numbers.grouped_with(numbers.OTHER_MARK[mark])
    schema = Schema(
        columns=tuple(columns),
        named=raw.named,
        width=raw.width,
        decimal=mark,
        grouped=any(each.storage == "text" and each.search(grouping) for each in numeric),
        choices=Choices(
            categorical=[name for name in raw.names if name in hints.categorical] or None,
            keep_identifiers=bool(hints.keep_identifiers),
            **attrs.asdict(hints.conventions),
        ),
    )
    if raw.matrix is not None and schema.all_numbers:
        return Typed(TableReader(schema, hints.conventions).read(raw, schema.positions), notices)
    values = np.stack([read[at].values for at in schema.positions], dtype=np.float64).T
    texts = {
        at: reader.texts(cells[position])[1]
        for at, position in enumerate(schema.positions)
        if columns[position].kind == TEXT
    }
    return Typed(Table(values, schema, texts, raw.place), notices)


def _judged(cells: Cells, name: str, hints: Hints) -> Column:
    require_supported(cells, name)
    encoder = hints.encoders.get(name)
    kind, unit = (CATEGORY, "") if name in hints.categorical else kind_of(cells)
    kind = encoder.reads if encoder else kind
    unit = unit * (kind == NUMBER)
    return Column(
        name=name, kind=kind, unit=unit, may_drift=name in hints.may_drift, encoder=encoder
    )


def _directed(column: Column, hints: Hints) -> Column:
    if not (direction := hints.monotone.get(column.name)):
        return column
    if column.kind != NUMBER:
        raise InputError(
            f"column {column.name!r} is read as a {column.kind}, and only a number can be monotone"
        )
    return attrs.evolve(column, direction=direction)


def _read(raw: RawTable, cells: Cells, column: Column, reader: TableReader, hints: Hints) -> _Read:
    name, kind, why = column.name, column.kind, ""
    try:
        if kind == TEXT:
            return _Read(column, reader.texts(cells)[0])
        if kind == DATE:
            return _read_dates(cells, column, hints)
        if kind == NUMBER:
            values = reader.numbers(cells, column)
            if column.encoder or not are_long_codes(cells, values):
                row = int(np.isnan(values).argmin()) if np.isnan(values[0]) else 0
                is_boolean = cells.is_truth(row) and not (np.nan_to_num(values) % 1).any()
                return _Read(attrs.evolve(column, boolean=True) if is_boolean else column, values)
            why = "its numbers have too many digits to be told apart as numbers"
    except UnreadableCellError as error:
        if column.encoder:
            raise error.located(raw, name, f"its encoder reads {kind}s") from None
        if kind == DATE or error.cure or not holds_codes(cells, column.unit):
            cure = "mend or empty the cell, or name the column in ", Setting("categorical")
            raise error.located(raw, name, *cure) from None
        why = f"it has values such as {text_of(error.cell)[:40]!r} among its numbers"
    verbatim = name in hints.categorical or cells.storage == "categories"
    if not (why or verbatim or column.encoder) and (like := resemblance(cells)):
        why = f"it looks like {like}s, but in no form that can be read"
    if not (why or name in hints.categorical or column.encoder) and is_prose(cells):
        return _read(raw, cells, attrs.evolve(column, kind=TEXT), reader, hints)
    codes, categories = find_categories(cells, name, verbatim=verbatim)
    if np.isnan(codes.sum()):
        codes, categories = codes + 1, [MISSING, *categories]
    column = attrs.evolve(column, kind=CATEGORY, unit="", categories=tuple(categories))
    cure = "; if that is right, name it in ", Setting("categorical")
    return _Read(column, codes, (f"Read {name!r} as categories: {why}", *cure, ".") if why else ())


def _read_dates(cells: Cells, column: Column, hints: Hints) -> _Read:
    reader = DateReader(column, MEASUREMENT_GAPS, hints.conventions.date_order, training=True)
    values = reader.read(cells)
    years = [
        int(date_text(end(values))[:4]) for end in (np.nanmin, np.nanmax) if reader.has_short_years
    ]
    if all(FIRST_YEAR <= year <= dt.date.today().year + YEARS_AHEAD for year in years):
        return _Read(reader.column, values)
    remark = f"Read the two-digit years of {column.name!r} as {years[0]} to {years[1]}."
    return _Read(reader.column, values, (remark,))


def _why_empty(cells: Cells) -> str:
    found = zip(cells.distinct.values, cells.distinct.counts(), strict=True)
    spellings = sorted({text_of(cell).strip() for cell, count in found if count} - {""})
    return (
        f"it holds only {listing(map(repr, spellings))}, read as missing"
        if spellings
        else "it is empty"
    )


def _identifiers(read: list[_Read], raw: RawTable, hints: Hints) -> dict[str, str]:
    """The identifiers and the reason for each; none, if no other column would be left."""
    if hints.keep_identifiers or raw.n_rows < identifiers.FEWEST_ROWS:
        return {}
    reasons = {
        column.name: hints.identifiers.get(column.name)
        or identifiers.why_identifier(
            column,
            values,
            n_source_rows=max(hints.n_source_rows, raw.n_rows),
            unnamed=column.name in hints.unnamed or not column.name.strip(),
        )
        for column, values, _ in read
        if column.name not in hints.encoders and not hints.monotone.get(column.name)
    }
    is_all = len(reasons) == len(read) and all(reasons.values())
    return {} if is_all else {name: why for name, why in reasons.items() if why}
