"""What a cell means: a number, a category, or a gap."""

import re
from collections.abc import Collection, Iterable

import numpy as np
import polars as pl

from covering_core.files.source import Batch, Source
from covering_core.support.arrays import Floats
from covering_core.support.errors import InputError
from covering_core.support.messages import Piece, Setting

GAPS = ("", "?", "na", "n/a", "nan", "null", "#n/a", "<na>", "\\n")
"""Missing in any column, in any letter case."""
NUMERIC_GAPS = (*GAPS, "none", "missing", "-", "--", ".", "\u2013", "\u2014")
"""Missing among numbers. Among words these can be categories."""

# Also what is a number to a person but must not be guessed at: 12%, $5, (3), 4 kg.
_NUMBER_LIKE = (
    r"^(?:\(?[-+−]?[$€£¥]? ?[-+]?[.,]?\d(?:[\d.,'’ \u00a0\u202f]*\d)?\.?(?:[eE][-+]?\d+)?"  # noqa: RUF001
    r"(?: ?[%$€£¥]| [a-zA-Z]{1,3})?\)?|[-+]?(?:inf|Inf|INF|Infinity|infinity))$"
)
_number_like = re.compile(_NUMBER_LIKE).match


def is_gap(cell: str) -> bool:
    return cell.lower() in NUMERIC_GAPS


def looks_numeric(cell: str) -> bool:
    return _number_like(cell) is not None


def find_decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that some cell proves to be the decimal one. ``3,700`` proves nothing."""
    text = "\n".join(set(cells))
    for mark, other in (".,", ",."):
        grouped = rf"[1-9]\d{{0,2}}[{mark}]\d{{3}}$"
        if re.search(rf"(?m)^[-+]?(?!{grouped})[\d{other}]*[{mark}]\d+([eE][-+]?\d+)?$", text):
            return mark
    return None


def holds_numbers(column: pl.Series) -> bool:
    """Whether a column is numeric: at least half of its cells are numbers, so the rest are bad."""
    if column.dtype != pl.String:
        return column.dtype.is_numeric()
    unread = column.filter(column.cast(pl.Float64, strict=False).is_nan().fill_null(True))
    if unread.is_empty():
        return True
    plain = len(column) - len(unread)
    words = unread.filter(~_gaps(unread, NUMERIC_GAPS))
    like = int(words.str.contains(_NUMBER_LIKE).sum())
    return plain + like > 0 and plain + like >= len(words) - like


def numbers_in(source: Source, batch: Batch, name: str, *cure: Piece) -> Floats:
    """A column's numbers, with NaN for gaps. Any other cell is an error that names it."""
    column = batch.cells[name]
    if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        column = as_text(column)
    quick = column.cast(pl.Float64, strict=False)
    if source.decimal == "," and column.dtype == pl.String:
        quick = quick.set(column.str.contains(".", literal=True).fill_null(False), None)
    numbers = quick.to_numpy(writable=True)
    wrong = np.isinf(numbers)
    if column.dtype == pl.String and quick.null_count():
        rows = np.flatnonzero(np.isnan(numbers))
        numbers[rows] = _formatted_numbers(column[rows], source.decimal)
        wrong[rows] = ~np.isfinite(numbers[rows]) & ~_gaps(column[rows], NUMERIC_GAPS).to_numpy()
    if wrong.any():
        row = int(wrong.argmax())
        cell = str(column[row])
        if re.fullmatch(r"[-+]?[\d.]*,[\d.,]*", cell):
            cure = (
                "say which mark is the decimal one with ",
                Setting("decimal", "."),
                " or ",
                Setting("decimal", ","),
            )
        raise InputError(
            f"{source.place} {batch.places[row]}, column {name!r}: {cell[:60]!r} is not a "
            f"finite, plain number; ",
            *cure,
        )
    return numbers


def categories_in(
    column: pl.Series, verbatim: Collection[str] | None = ()
) -> tuple[Floats, list[str]]:
    """A column as positions in its sorted distinct texts, with NaN for gaps.

    Texts in ``verbatim`` are never gaps; with None, only an empty cell is one.
    """
    column = as_text(column)
    texts = [
        text
        for text in column.drop_nulls().unique().sort()
        if text and (verbatim is None or text.lower() not in GAPS or text in verbatim)
    ]
    codes = column.cast(pl.Enum(texts), strict=False).to_physical().cast(pl.Float64)
    return codes.to_numpy(writable=True), texts


def as_text(column: pl.Series) -> pl.Series:
    """Cells as a person would type them."""
    if column.dtype == pl.String:
        return column
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
        raise InputError(
            f"column {column.name!r} has the type {column.dtype}; leave it out with ",
            Setting("ignore"),
        )
    text = column.cast(pl.String)
    return text.str.strip_suffix(".0") if column.dtype.is_float() else text


def _gaps(column: pl.Series, gaps: tuple[str, ...]) -> pl.Series:
    return column.str.to_lowercase().is_in(gaps).fill_null(True)


def _formatted_numbers(cells: pl.Series, decimal: str | None) -> Floats:
    """Read grouped thousands, decimal commas, typeset minus signs, and true and false."""
    mark = decimal or "."
    groups = "'\u2019 \u00a0\u202f" + {".": ",", ",": ".", None: ""}[decimal]
    text = cells.str.to_lowercase().str.replace("\u2212", "-").replace({"true": "1", "false": "0"})
    grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}([{groups}]\d{{3}})+([{mark}]\d*)?$")
    text = text.str.replace_all(f"[{groups}]", "").zip_with(grouped.fill_null(False), text)
    if mark == ",":
        text = text.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    return text.cast(pl.Float64, strict=False).to_numpy()
