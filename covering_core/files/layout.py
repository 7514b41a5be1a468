"""From records of text cells to a table: titles, the header, empty rows and ragged ones."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from covering_core.data.numbers import looks_numeric
from covering_core.data.texts import MEASUREMENT_GAPS, folded
from covering_core.files.source import Batch, ReadOptions, Source
from covering_core.support.arrays import Array
from covering_core.support.errors import InputError
from covering_core.support.limits import MAX_COLUMNS, refuse_past
from covering_core.support.messages import Setting, listing, notice

_HEAD_ROWS, _HEAD_CELLS = 500, 20_000
_TOTALS = ("total", "totals", "grand total", "sum")
Row = list[str]


class Records(NamedTuple):
    """Lists of cells, of any lengths, and the line on which each starts."""

    cells: pl.Series
    places: Array

    @classmethod
    def of(cls, rows: Sequence[Row], places: Sequence[int]) -> "Records":
        flat = pl.Series(list(itertools.chain.from_iterable(rows)), dtype=pl.String)
        sizes = np.fromiter(map(len, rows), np.int64, len(rows))
        owners = pl.DataFrame({"row": np.repeat(np.arange(len(rows)), sizes), "cell": flat})
        lists = owners.group_by("row", maintain_order=True).agg("cell")["cell"]
        return cls(lists, np.asarray(places)[sizes > 0])


def table_of(records: Iterator[Records], options: ReadOptions, place: str) -> Source:
    """Find the table in the first records, and read all of them as its rows."""
    first = next(records, None)
    head, places = _head(first, place) if first else ([], [])
    if not head:
        raise InputError("the data is empty")
    body = head[len(head) // 2 :]
    raw_width = Counter(map(len, reversed(body))).most_common(1)[0][0]
    start = _count_titles(head, body, raw_width, options)
    top, body = head[start], head[start + 1 :]
    named = options.header
    if named is None:
        named = _is_header(top, body, options.expected, f"{place} {places[start]}")
    if start:
        notice(f"Skipped the title above the table, to {place} {places[start - 1]}.")
    rows = body if named else head[start:]
    filled = max((len(_trimmed(row)) for row in rows if len(row) == raw_width), default=0)
    names = _names(_trimmed(top), rows, filled) if named else [""] * max(filled, 1)
    unnamed = frozenset(f"column{at}" for at, name in enumerate(names, 1) if named and not name)
    names = [name or f"column{at}" for at, name in enumerate(names, 1)]
    if repeated := [repr(name) for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"the header has {listing(repeated)} more than once; rename one")
    assert first is not None
    later = first.places >= places[start] + named
    first = Records(first.cells.filter(later), first.places[later])
    return Source(
        tuple(names),
        _less_totals(_batches(itertools.chain([first], records), names, place), place),
        named,
        f"{place} {{}}".format,
        unnamed=unnamed,
    )


def _head(records: Records, place: str) -> tuple[list[Row], list[int]]:
    """The first rows that are not empty."""
    widest = int(np.max(records.cells.list.len().to_numpy(), initial=1))
    refuse_past(widest, MAX_COLUMNS + 1, f"cells in a {place}", "check the delimiter")
    most = max(30, min(_HEAD_ROWS, _HEAD_CELLS // widest))
    rows, places = [], []
    for start in range(0, len(records.cells), most):
        for at, cells in enumerate(records.cells.slice(start, most).to_list(), start):
            if any(row := [cell.strip() for cell in cells]):
                rows.append(row)
                places.append(int(records.places[at]))
        if len(rows) >= most // 2:
            break
    return rows, places


def is_gap(cell: str) -> bool:
    return cell.lower() in MEASUREMENT_GAPS


def _trimmed(row: Row) -> Row:
    return row[: max((at for at, cell in enumerate(row, 1) if cell), default=0)]


def _column(rows: list[Row], at: int) -> list[str]:
    return [row[at] for row in rows if at < len(row) and not is_gap(row[at])]


def _is_numeric(cells: list[str]) -> bool:
    return 2 * sum(map(looks_numeric, cells[:40])) > len(cells[:40])


def _has_expected(row: Row, expected: Sequence[str]) -> bool:
    words = {folded(name) for name in expected if not looks_numeric(name)}
    return not words.isdisjoint(map(folded, row)) or (
        len(expected) > 1 and set(expected) <= set(row)
    )


def _count_titles(head: list[Row], body: list[Row], width: int, options: ReadOptions) -> int:
    """The leading rows that are too empty, or too wide, to be a header or data."""
    usual = max(sum(map(bool, row)) for row in body)
    numeric = [_is_numeric(_column(body, at)) for at in range(width)]
    for count, row in enumerate(head[:-1]):
        filled = sum(map(bool, row))
        fits = width - 1 <= len(row) and len(_trimmed(row)) <= width
        like_data = len(row) == width and all(
            looks_numeric(cell) if number else cell in _column(body, at)
            for at, (cell, number) in enumerate(zip(row, numeric, strict=True))
            if not is_gap(cell)
        )
        mostly_numbers = 2 * sum(map(looks_numeric, row)) > max(filled, 2)
        full = filled >= min(usual, max(2, usual / 2)) and (fits or filled >= usual - 1)
        if full and len(row) != width and not mostly_numbers:
            # A title with commas in it can be nearly as wide as the header below it.
            below = head[count + 1]
            full = not (any(numeric) and len(below) >= width and not any(map(looks_numeric, below)))
        if full or like_data or mostly_numbers or (fits and _has_expected(row, options.expected)):
            return count
    return len(head) - 1


def _is_header(top: Row, body: list[Row], expected: Sequence[str], where: str) -> bool:
    if _has_expected(top, expected):
        return True
    cells = [cell for cell in top if not is_gap(cell)]
    if not body:
        return not any(map(looks_numeric, cells))
    if len(cells) > 2 and cells == [str(number) for number in range(len(cells))]:
        return True  # what pandas writes for a frame with no names
    words = numbers = strangers = familiars = 0
    for at, cell in enumerate(top):
        column = _column(body, at)
        if is_gap(cell) or not column:
            continue
        if _is_numeric(column):
            numbers += looks_numeric(cell)
            words += not looks_numeric(cell)
        elif cell in column:
            familiars += 1
        else:
            strangers += 4 * len(set(column)) <= len(column)
    if words > numbers or not any(map(looks_numeric, cells)):
        return words > 0 or not familiars
    if familiars or not (words or strangers):
        return False
    if words and strangers:
        return True
    raise InputError(
        f"{where} could be a header or data; say which with ",
        Setting("header", True),
        " or ",
        Setting("header", False),
    )


def _names(header: Row, rows: list[Row], width: int) -> Row:
    """A name for each column, empty where the header gives none."""
    if len(header) >= width:
        return header
    if len(header) == width - 1:
        first, last = _column(rows, 0), _column(rows, width - 1)
        counter = first == [str(number) for number in range(1, len(first) + 1)]
        if counter or _is_numeric(first) != _is_numeric(last):
            return [*header, ""] if _is_numeric(first) and not counter else ["", *header]
    raise InputError(
        f"the header has {len(header)} names, but the rows have {width} cells; name every column"
    )


def _batches(chunks: Iterator[Records], names: Row, place: str) -> Iterator[Batch]:
    width, skipped = len(names), list[int]()
    for cells, places in chunks:
        sizes = cells.list.len().to_numpy()
        ragged = np.flatnonzero(sizes != width)
        keep = np.ones(len(sizes), bool)
        if ragged.size:
            odd = cells[ragged]
            blank = (odd.list.join("").str.strip_chars() == "").to_numpy()
            spare = (odd.list.slice(width).list.join("").str.strip_chars() == "").to_numpy()
            wrong = ragged[~blank & ~(spare & (sizes[ragged] > width))]
            if wrong.size:
                raise InputError(
                    f"{place} {places[wrong[0]]} has {sizes[wrong[0]]} cells, but the table has "
                    f"{width} columns; mend it, quote any cell that holds the separator, or "
                    "give ",
                    Setting("delimiter"),
                )
            keep[ragged[blank]] = False
            cells, places = cells.filter(keep).list.head(width), places[keep]
        if not len(places):
            continue
        flat = cells.explode().str.strip_chars()
        empty = (flat.str.len_bytes().to_numpy().reshape(-1, width) == 0).all(axis=1)
        batch = Batch(flat.reshape((-1, width)).arr.to_struct(names).struct.unnest(), places)
        if (batch.cells[:, 0] == names[0]).any():  # files joined end to end repeat their header
            repeats = batch.cells.select(
                pl.all_horizontal(pl.nth(at) == name for at, name in enumerate(names))
            )
            empty |= repeats.to_series().to_numpy()
        if empty.any():
            skipped += places[empty][: 20 - len(skipped)].tolist()
            batch = batch.take(np.flatnonzero(~empty))
        yield batch
    if skipped:
        notice(
            f"Skipped empty rows or repeats of the header, such as {place} {listing(skipped[:5])}."
        )


def _less_totals(batches: Iterator[Batch], place: str) -> Iterator[Batch]:
    """Drop a spreadsheet's closing row of sums: it starts with a word that no other row has."""
    last = next(batches, None)
    for batch in batches:
        assert last is not None
        yield last
        last = batch
    if last is None:
        return
    if len(last.places) > 1:
        at, word = next((at, cell) for at, cell in enumerate(last.cells.row(-1)) if cell)
        if folded(word).rstrip(":") in _TOTALS and (last.cells[:, at] == word).sum() == 1:
            notice(f"Skipped the row of totals, {place} {last.places[-1]}.")
            last = last.take(np.arange(len(last.places) - 1))
    yield last
