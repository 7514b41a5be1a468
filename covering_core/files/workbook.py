"""xlsx workbooks. Cells keep their types; one such as #DIV/0! keeps its text, to be refused."""

import contextlib
import io
import itertools
import re
import warnings
from collections.abc import Iterator
from typing import Any

import attrs
import polars as pl

from covering_core.data.texts import folded, text_of
from covering_core.files.layout import find_layout
from covering_core.files.series import series_of
from covering_core.files.source import Batch, ReadOptions, Source
from covering_core.support.errors import InputError
from covering_core.support.messages import Setting, listing

_HEADER_ROWS = 30
Position = tuple[int, int]
"""A cell's row and column, from 1."""


def read_workbook(file: io.BytesIO, options: ReadOptions) -> Source:
    """Open the sheet that the user named, or else the one visible sheet that has the table."""
    with _loaded(file, values=True) as book:
        sheet = _chosen_sheet(book.worksheets, options)
        rows, blanks = _cells_of(sheet)
    formulas = _formulas_at(blanks, file, sheet.title) if blanks else {}
    width = max([*map(len, rows), *(column for _, column in formulas)], default=0)
    for cells in rows:
        cells += [None] * (width - len(cells))
    for row, column in formulas:
        rows[row - 1][column - 1] = "#NO-VALUE"
    layout = find_layout(enumerate(rows, 1), options, "row")
    places, columns = layout.columns(enumerate(rows[layout.start - 1 :], layout.start))
    frame = pl.DataFrame([series_of(name, values) for name, values in columns.items()])
    unusable = {
        layout.names[column - 1]: f"cell {name} of sheet {sheet.title!r} is a formula that was "
        "never calculated; open the workbook in a spreadsheet program and save it, or write values"
        for (row, column), name in reversed(formulas.items())
        if row >= layout.start - any(layout.header) and column <= len(layout.names)
    }
    return attrs.evolve(layout.source(iter([Batch(frame, places)])), typed=True, unusable=unusable)


@contextlib.contextmanager
def _loaded(file: io.BytesIO, *, values: bool) -> Iterator[Any]:
    """A workbook of values, or of formulas. Sheets are parsed late, and fail in many ways."""
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=values)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some writers state a wrong size, which would drop cells
            yield book
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"this xlsx workbook is cut short or damaged: {error}") from error


def _chosen_sheet(sheets: list[Any], options: ReadOptions) -> Any:
    filled = [s for s in sheets if any(cell is not None for row in s.values for cell in row)]
    if options.sheet is None:
        chosen = [sheet for sheet in filled if sheet.sheet_state == "visible"] or filled
        chosen = [sheet for sheet in chosen if _has_names(sheet, options)] or chosen
    else:
        chosen = [sheet for sheet in filled if sheet.title == options.sheet]
    if not filled:
        raise InputError("the data is empty")
    if len(chosen) != 1:
        titles = listing(sheet.title for sheet in filled)
        raise InputError("choose a sheet with ", Setting("sheet"), f"; the workbook has {titles}")
    return chosen[0]


def _has_names(sheet: Any, options: ReadOptions) -> bool:
    """Whether one of a sheet's first rows has every name that the caller will look for."""
    names = {*options.expected, *(options.schema.names if options.schema else ())}
    wanted = {folded(name) for name in names if not name.isdecimal()}
    rows = itertools.islice(sheet.values, _HEADER_ROWS)
    return any(wanted <= {folded(text_of(cell)) for cell in row} for row in rows)


def _cells_of(sheet: Any) -> tuple[list[list[Any]], set[Position]]:
    """A sheet's values, and the cells that are written but have none: styles, or formulas."""
    from openpyxl.cell.read_only import EMPTY_CELL

    rows, blanks = [], set()
    for row, cells in enumerate(sheet.iter_rows(), 1):
        values = [_plain(c.value) if isinstance(c.value, str) else c.value for c in cells]
        blanks |= {
            (row, column)
            for column, cell in enumerate(cells, 1)
            if cell.value is None and cell is not EMPTY_CELL and cell.data_type != "str"
        }
        while values and values[-1] is None:
            values.pop()
        rows.append(values)
    return rows, blanks


def _formulas_at(blanks: set[Position], file: io.BytesIO, title: str) -> dict[Position, str]:
    """The names, such as B2, of those cells that hold a formula."""
    with _loaded(file, values=False) as book:
        return {
            (row, column): cell.coordinate
            for row, cells in enumerate(book[title].iter_rows(), 1)
            for column, cell in enumerate(cells, 1)
            if cell.data_type == "f" and (row, column) in blanks
        }


def _plain(text: str) -> str | None:
    """Text as a CSV file would give it. Excel spells what XML cannot hold as in _x000D_.

    openpyxl has already undone the escape that would set a typed _x1234_ apart from such a one.
    """
    text = re.sub("(?i)_x(00[01][0-9A-F]|005F)_", lambda found: chr(int(found[1], 16)), text)
    return re.sub(r"\r\n?", "\n", text).strip() or None
