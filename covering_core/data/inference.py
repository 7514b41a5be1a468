"""The typing step: deciding what each column of a training table is, for every kind of source."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

import attrs
import numpy as np

from covering_core.data import identifiers, numbers
from covering_core.data.categories import find_categories
from covering_core.data.cells import Cells
from covering_core.data.dates import looks_like_date
from covering_core.data.reading import (
    Conventions,
    TableReader,
    UnreadableCellError,
    is_gap,
    require_supported,
)
from covering_core.data.schema import (
    CATEGORY,
    DATE,
    LEFT_OUT,
    MISSING,
    NUMBER,
    TEXT,
    Column,
    Schema,
)
from covering_core.data.table import RawTable, Table
from covering_core.data.texts import MEASUREMENT_GAPS, text_of
from covering_core.interfaces.encoder import Encoder
from covering_core.support.arrays import Array, even_sample
from covering_core.support.errors import InputError
from covering_core.support.limits import MAX_COLUMNS, refuse_past
from covering_core.support.messages import Message, Setting, listing

_PROBE_ROWS = 400
_FEW_NUMBERS = 10
_CODE = re.compile(r"[A-Za-z]{1,3}\d[\w.]*")
_STORED_KINDS = {"numbers": NUMBER, "dates": DATE, "categories": CATEGORY}


@attrs.frozen(kw_only=True)
class Hints:
    """What is known of a table's columns beyond their cells, by name."""

    categorical: Collection[str] = ()
    may_drift: Collection[str] = ()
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
    """A typed table, and the columns that it lacks."""

    table: Table
    empty: dict[str, str]
    identifiers: dict[str, str]
    """Each with the reason, as in ``empty``."""

    def notices(self) -> list[Message]:
        """A sentence on each column that was left out."""
        cure = (" (", Setting("keep_identifiers", True), " keeps it)")
        reasons = {**self.empty, **self.identifiers}
        return [
            Message(
                (
                    f"Left out column {name!r}: {reasons[name]}",
                    *cure * (name not in self.empty),
                    ".",
                )
            )
            for name in (column.name for column in self.table.schema.columns)
            if name in reasons
        ]


def type_table(raw: RawTable, hints: Hints) -> Typed:
    """Decide each column's kind, and read it."""
    refuse_past(len(raw.names), MAX_COLUMNS, "columns", "leave some out")
    if not (raw.n_rows and raw.names):
        raise InputError(f"there are no {'columns' if raw.n_rows else 'rows'} to fit on")
    cells = [raw.column(at) for at in range(len(raw.names))]
    kinds = [_kind_of(each, name, hints) for each, name in zip(cells, raw.names, strict=True)]
    numeric = [each for each, kind in zip(cells, kinds, strict=True) if kind == NUMBER]
    reader = TableReader(Schema(columns=()), hints.conventions)
    reader.settle_mark(numeric, training=True)
    read = [_read_column(raw, at, cells[at], kinds[at], reader, hints) for at in range(len(cells))]
    empty = {
        column.name: _why_empty(each)
        for each, (column, values) in zip(cells, read, strict=True)
        if np.isnan(values[0]) and np.isnan(values).all()
    }
    named = _identifiers([each for each in read if each[0].name not in empty], raw, hints)
    if len(empty) == len(read):
        raise InputError(f"no column is left to learn from: {listing(map(repr, empty))} empty")
    mark = reader.mark or "."
    grouping = numbers.grouped_with(numbers.OTHER_MARK[mark])
    schema = Schema(
        columns=tuple(
            Column(name=each.name, kind=LEFT_OUT)
            if each.name in empty or each.name in named
            else attrs.evolve(
                each, may_drift=each.name in hints.may_drift, encoder=hints.encoders.get(each.name)
            )
            for each, _ in read
        ),
        named=raw.named,
        decimal=mark,
        grouped=any(each.storage == "text" and each.search(grouping) for each in numeric),
    )
    if raw.matrix is not None and schema.all_numbers:
        return Typed(
            TableReader(schema, hints.conventions).read(raw, schema.positions), empty, named
        )
    values = np.stack([read[at][1] for at in schema.positions], dtype=np.float64).T
    texts = {
        at: reader.categories(cells[position], schema.columns[position])[1]
        for at, position in enumerate(schema.positions)
        if kinds[position] == TEXT
    }
    return Typed(Table(values, schema, texts, raw.place), empty, named)


def _kind_of(cells: Cells, name: str, hints: Hints) -> str:
    """Text is dates or numbers if at least half of it is, so that the rest are bad cells."""
    require_supported(cells, name)
    if name in hints.encoders:
        return hints.encoders[name].reads
    if name in hints.categorical or cells.storage != "text":
        return CATEGORY if name in hints.categorical else _STORED_KINDS[cells.storage]
    filled = _filled(cells.take(even_sample(len(cells), _PROBE_ROWS))) or _filled(cells)
    rows = {NUMBER: 0, DATE: 0, CATEGORY: 0}
    for cell, count in filled:
        text = text_of(cell).strip()
        is_number = numbers.looks_numeric(text) or numbers.is_truth(text)
        rows[DATE if looks_like_date(cell) else NUMBER if is_number else CATEGORY] += count
    kind = max(rows, key=rows.__getitem__)
    return kind if filled and 2 * rows[kind] >= sum(rows.values()) else CATEGORY


def _filled(cells: Cells) -> list[tuple[object, int]]:
    """The values that are no gap in a column of any kind, with their numbers of rows."""
    pairs = zip(cells.distinct.values, cells.distinct.counts().tolist(), strict=True)
    return [(cell, count) for cell, count in pairs if not is_gap(cell, MEASUREMENT_GAPS)]


def _read_column(
    raw: RawTable, at: int, cells: Cells, kind: str, reader: TableReader, hints: Hints
) -> tuple[Column, Array]:
    name = raw.names[at]
    if kind == TEXT:
        return (column := Column(name=name, kind=TEXT)), reader.categories(cells, column)[0]
    try:
        if kind == NUMBER:
            return Column(name=name), reader.numbers(cells)
        if kind == DATE:
            values = reader.dates(cells, Column(name=name, kind=DATE))
            return Column(name=name, kind=DATE, day_first=reader.day_first.get(name)), values
    except UnreadableCellError as error:
        if name in hints.encoders:
            raise error.located(raw, name, f"its encoder reads {kind}s") from None
        if kind == DATE or error.cure or not _holds_codes(cells):
            cure = "mend or empty the cell, or name the column in ", Setting("categorical")
            raise error.located(raw, name, *cure) from None
    verbatim = name in hints.categorical or cells.storage == "categories"
    codes, categories = find_categories(cells, name, verbatim=verbatim)
    if np.isnan(codes.sum()):
        codes, categories = codes + 1, [MISSING, *categories]
    return Column(name=name, kind=CATEGORY, categories=tuple(categories)), codes


def _holds_codes(cells: Cells) -> bool:
    """Whether the words among a column's numbers are values of their own, and not bad cells.

    They are where a few recur beside a few numbers (1, 2, 3+), or where they are many and look
    like codes (V57).
    """
    filled = [(text_of(cell).strip(), count) for cell, count in _filled(cells)]
    words = {text: count for text, count in filled if np.isnan(numbers.number_in(text, "."))}
    if not words or any(text.startswith("#") for text in words):  # a spreadsheet's errors
        return False
    if len(words) >= _FEW_NUMBERS and all(map(_CODE.fullmatch, words)):
        return True
    few = max(len(filled) - len(words), len(words)) <= _FEW_NUMBERS
    return few and max(words.values()) > 1 and not any("inf" in text.lower() for text in words)


def _why_empty(cells: Cells) -> str:
    found = zip(cells.distinct.values, cells.distinct.counts(), strict=True)
    spellings = sorted({text_of(cell).strip() for cell, count in found if count} - {""})
    return (
        f"it holds only {listing(map(repr, spellings))}, read as missing"
        if spellings
        else "it is empty"
    )


def _identifiers(read: list[tuple[Column, Array]], raw: RawTable, hints: Hints) -> dict[str, str]:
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
        for column, values in read
        if column.name not in hints.encoders
    }
    is_all = len(reasons) == len(read) and all(reasons.values())
    return {} if is_all else {name: why for name, why in reasons.items() if why}
