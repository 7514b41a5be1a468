"""Telling titles, the header and data apart, in the first rows of a table."""

from collections.abc import Sequence

from covering_core.data.dates import looks_like_date
from covering_core.data.numbers import looks_numeric
from covering_core.data.schema import CATEGORY
from covering_core.data.texts import MEASUREMENT_GAPS, folded
from covering_core.files.source import ReadOptions
from covering_core.support.errors import InputError
from covering_core.support.messages import Setting

Row = list[str]
_JUDGED_CELLS = 40


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date, and not a word."""
    return looks_numeric(cell) or looks_like_date(cell)


def column_of(rows: Sequence[Sequence[str]], at: int) -> list[str]:
    """The cells at a position that are not gaps."""
    return [row[at] for row in rows if at < len(row) and not _is_gap(row[at])]


def holds_values(column: list[str]) -> bool:
    """Whether most of a column is numbers or dates."""
    return 2 * sum(map(is_value, column[:_JUDGED_CELLS])) > len(column[:_JUDGED_CELLS])


def count_titles(head: list[Row], width: int, options: ReadOptions) -> int:
    """The leading rows that are ragged, or are nearly empty and stand above a header."""
    usual = max(sum(map(bool, row)) for row in head[len(head) // 2 :])
    enough = min(usual, max(2, usual / 2))
    first_full = next(row for row in head if sum(map(bool, row)) >= enough)
    for count, row in enumerate(head[:-1]):
        filled, below = sum(map(bool, row)), head[count + 1]
        fits = width - 1 <= len(row) and not any(row[width:])
        if 2 * sum(map(is_value, row)) > max(filled, 2) or (fits and _is_expected(row, options)):
            return count
        if filled >= enough:
            # A title with commas in it can be nearly as wide as the header below it.
            if len(row) == width or not (len(below) >= width and _heads(below, head, options)):
                return count
        elif len(row) == width and not _heads(first_full, head, options):
            return count
    return len(head) - 1


def is_header(top: Row, body: list[Row], options: ReadOptions, where: str) -> bool:
    """Whether the top row holds names."""
    verdict = _verdict(top, body, options) if options.header is None else options.header
    if verdict is None:
        problem = f"{where} ({next(filter(None, top))[:60]!r}, ...) could be a header or data"
        cure = Setting("header", True), " or ", Setting("header", False)
        raise InputError(problem, "; say which with ", *cure)
    return verdict


def header_names(header: Row, rows: list[Row], width: int) -> Row:
    """A name for each column. Where the header is one short, the odd column out has none."""
    if len(header) >= width:
        return header
    if len(header) == width - 1:
        first, last = column_of(rows, 0), column_of(rows, width - 1)
        counter = first == [str(number) for number in range(1, len(first) + 1)]
        if counter or holds_values(first) != holds_values(last):
            return [*header, ""] if holds_values(first) and not counter else ["", *header]
    raise InputError(
        f"the header has {len(header)} names, but the rows have {width} cells; name every column"
    )


def _is_gap(cell: str) -> bool:
    return cell.lower() in MEASUREMENT_GAPS


def _heads(row: Row, head: list[Row], options: ReadOptions) -> bool:
    """Whether a row below the top one would be taken for the header."""
    return bool(_verdict(row, head[head.index(row) + 1 :], options))


def _is_expected(row: Row, options: ReadOptions) -> bool:
    """Whether a row has the names that the caller will look for, and not as a model's values."""
    names = {*options.expected, *(options.schema.names if options.schema else ())}
    words = {folded(name) for name in names if not looks_numeric(name)}
    found = words.intersection(map(folded, row))
    has_all = names <= set(row) and bool(found or len(names) > 1)
    return has_all or bool(found - options.known_values)


def _verdict(top: Row, body: list[Row], options: ReadOptions) -> bool | None:
    """Words above values speak for a header; values, and text that recurs, against."""
    cells = [cell for cell in top if not _is_gap(cell)]
    if _is_expected(top, options) or (len(cells) > 2 and cells == [*map(str, range(len(cells)))]):
        return True  # 0, 1, 2 is what pandas writes for a frame with no names
    body = [row for row in body if row != top]
    words = values = strangers = familiars = 0
    for at, cell in enumerate(top):
        column = column_of(body, at)
        if _is_gap(cell):
            continue
        if is_value(cell) and (holds_values(column) or not column):
            values += 1
        elif cell in column or folded(cell) in options.known_values:
            familiars += 1
        elif holds_values(column):
            words += 1
        else:
            strangers += 0 < 4 * len(set(column)) <= len(column)
    if words > values or (words and strangers and not familiars):
        return True
    # With a model, a new category is no reason to doubt a row.
    if familiars or not cells or (values and not words and (options.schema or not strangers)):
        return False
    if values or not options.schema:
        return None if values else True
    measured = sum(column.kind != CATEGORY for column in options.schema.features)
    return len(cells) > len(top) - measured if measured else None
