"""CSV and its relatives. polars splits the chunks that are regular, and ``csv`` the others."""

import csv
import io
import itertools
from collections.abc import Iterator
from typing import TextIO

import numpy as np
import polars as pl

from covering_core.files.dialect import BLANKS, blanks_to_tabs, find_delimiter
from covering_core.files.layout import Layout, find_layout
from covering_core.files.lines import chunks_of
from covering_core.files.source import Batch, ReadOptions, Source
from covering_core.support.arrays import Array
from covering_core.support.errors import InputError
from covering_core.support.limits import MAX_LINE_BYTES
from covering_core.support.messages import Setting


def read_delimited(text: TextIO, options: ReadOptions) -> Source:
    """Open separated values."""
    csv.field_size_limit(MAX_LINE_BYTES)
    chunks = chunks_of(text)
    first = next(chunks, "")
    if (at := first.find("\0")) >= 0:
        line = first.count("\n", 0, at) + 1
        problem = f"this is not a text table, as line {line} holds a NUL; say what it is with "
        raise InputError(problem, Setting("format"), " or ", Setting("encoding"))
    delimiter = find_delimiter(first, options.delimiter)
    if delimiter == BLANKS:
        first, chunks, delimiter = blanks_to_tabs(first), map(blanks_to_tabs, chunks), "\t"
    layout = find_layout(_records(first, None, delimiter, 1), options, "line")
    return layout.source(_batches(itertools.chain([first], chunks), delimiter, layout))


def _batches(chunks: Iterator[str], delimiter: str, layout: Layout) -> Iterator[Batch]:
    line = 1
    for chunk in chunks:
        if regular := _split_regular(chunk, delimiter, layout, line):
            batch, line = regular
        else:
            records = list(_records(chunk, chunks, delimiter, line))
            places, columns = layout.columns(each for each in records if each[0] >= layout.start)
            cells = {name: [cell.strip() for cell in column] for name, column in columns.items()}
            batch = Batch(pl.DataFrame(cells, dict.fromkeys(cells, pl.String)), places)
            line = records[-1][0] + 1 + "".join(records[-1][1]).count("\n")
        yield batch


def _split_regular(
    chunk: str, delimiter: str, layout: Layout, line: int
) -> tuple[Batch, int] | None:
    """A chunk's rows and the next line, if each line is empty or one strictly quoted, full row.

    polars pads short rows and is undefined on stray quotes, so both are ruled out here.
    """
    mark, quoted = rf"\x{ord(delimiter):02x}", '"' in chunk
    strict = rf'\A(?:(?:"(?:[^"\n]|"")*"|[^"{mark}\n]*)[{mark}\n])*\z'
    if not delimiter.isascii() or (quoted and not pl.Series([chunk]).str.contains(strict).item()):
        return None
    # Without a header of our own, polars would take a first cell such as x^2 for compressed data.
    data = f"{delimiter.join(map(str, range(layout.width)))}\n{chunk}".encode()
    try:
        cells = pl.read_csv(
            data, separator=delimiter, infer_schema=False, empty_string_is_null=False
        )
    except pl.exceptions.PolarsError:
        return None
    codes = np.frombuffer(data, np.uint8)
    filled = np.diff(np.flatnonzero(codes == ord("\n"))) > 1
    separators = np.count_nonzero(codes == ord(delimiter))
    if quoted:
        separators -= sum(cells.select(pl.all().str.count_matches(mark).sum()).row(0))
    used, spare = cells[:, : len(layout.names)], cells[:, len(layout.names) :]
    if separators != (filled.sum() + 1) * (layout.width - 1) or any((c != "").any() for c in spare):
        return None
    used.columns = list(layout.names)
    if not chunk.isascii() or _has_padding(codes, ord(delimiter)):
        used = used.select(pl.all().str.strip_chars())
    filled[: max(layout.start - line, 0)] = False
    return Batch(used.filter(filled), line + np.flatnonzero(filled)), line + len(filled)


def _has_padding(codes: Array, delimiter: int) -> bool:
    """Whether a blank stands beside a separator, a quote or a line end, in ASCII text."""
    blanks = np.flatnonzero((codes <= ord(" ")) & (codes != ord("\n")) & (codes != delimiter))
    return bool(np.isin(codes[np.r_[blanks - 1, blanks + 1]], [delimiter, *b'"\n']).any())


def _records(
    chunk: str, later: Iterator[str] | None, delimiter: str, line: int
) -> Iterator[tuple[int, list[str]]]:
    """A chunk's records and their first lines, reading ``later`` while a quote stays open."""
    at_hand = chunk.count("\n")

    def lines() -> Iterator[str]:
        nonlocal at_hand
        yield from io.StringIO(chunk)
        if later is None:
            return
        for more in later:
            at_hand += more.count("\n")
            yield from io.StringIO(more)
        raise InputError(f"line {place} opens a quote that is never closed")

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True)
    while reader.line_num < at_hand:
        place = line + reader.line_num
        yield place, next(reader)
