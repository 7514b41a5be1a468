"""CSV and its relatives: from text to records."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import TextIO

import numpy as np
import polars as pl

from covering_core.files.layout import Records, table_of
from covering_core.files.source import ReadOptions, Source
from covering_core.support.errors import InputError, OptionError
from covering_core.support.limits import MAX_LINE_BYTES
from covering_core.support.messages import Setting

BLANKS = " "
_NAMED = {"tab": "\t", "\\t": "\t", "space": BLANKS, "blanks": BLANKS, "whitespace": BLANKS}
_WORD = r'"[^"]*"|[^ \t]+'
_CHUNK_CHARACTERS = 1 << 21


def read_delimited(text: TextIO, options: ReadOptions) -> Source:
    """Open separated values."""
    chunks = chunks_of(text)
    first = next(chunks, "")
    if "\0" in first:
        raise InputError(
            "this is not a text table; say what it is with ",
            Setting("format"),
            " or ",
            Setting("encoding"),
        )
    delimiter = _NAMED.get(options.delimiter or "", options.delimiter) or _find_delimiter(first)
    if len(delimiter) != 1 or delimiter in '"\n\r':
        raise OptionError(
            Setting("delimiter"), f" must be one character, tab or blanks, got {delimiter!r}"
        )
    return table_of(_records(itertools.chain([first], chunks), delimiter), options, "line")


def chunks_of(text: TextIO) -> Iterator[str]:
    """Whole lines, a few megabytes at a time."""
    mark = "\ufeff"
    while chunk := text.read(_CHUNK_CHARACTERS):
        chunk += text.readline(MAX_LINE_BYTES + 1)
        if len(chunk) - chunk.rfind("\n", 0, -1) - 2 > MAX_LINE_BYTES:
            raise InputError(f"a line is longer than the limit of {MAX_LINE_BYTES:,} characters")
        yield chunk.removeprefix(mark)
        mark = ""


def _find_delimiter(chunk: str) -> str:
    """The separator that gives the most lines the same number of cells."""
    lines = [line for line in chunk[: 1 << 19].split("\n", 200)[:200] if line.strip()]
    unquoted = [re.sub(r'"[^"]*"', "q", line) for line in lines]

    def agreement(delimiter: str) -> float:
        if delimiter == BLANKS:
            counts = [len(line.split()) - 1 for line in unquoted]
        else:
            counts = [line.count(delimiter) for line in unquoted]
        commonest = Counter(filter(None, counts)).most_common(1)
        return commonest[0][1] / len(counts) if commonest else 0.0

    # The comma comes last because it also marks decimals.
    best = max(";\t|,", key=agreement)
    if agreement(best) == 0 and not any(re.search(r"\d\s+[-+.]?\d", line) for line in unquoted):
        return BLANKS if agreement(BLANKS) == 1 else ","
    aligned = best == "\t" and agreement(BLANKS) == 1
    if (aligned or agreement(best) < 0.5) and agreement(BLANKS) > agreement(best):
        return BLANKS
    return best


def _records(chunks: Iterator[str], delimiter: str) -> Iterator[Records]:
    line = 1
    for chunk in chunks:
        if '"' in chunk and delimiter != BLANKS:
            records, line = _quoted_records(chunk, chunks, delimiter, line)
            yield records
            continue
        lines = pl.Series([chunk.removesuffix("\n")]).str.split("\n").explode()
        if delimiter == BLANKS:
            cells = lines.str.extract_all(_WORD).list.eval(pl.element().str.strip_chars('"'))
        else:
            cells = lines.str.split(delimiter)
        yield Records(cells, np.arange(line, line + len(cells)))
        line += len(cells)


def _quoted_records(
    chunk: str, later: Iterator[str], delimiter: str, line: int
) -> tuple[Records, int]:
    """Parse a chunk that has quotes, reading on while a quoted cell is open at its end."""
    csv.field_size_limit(MAX_LINE_BYTES)
    at_hand, rows, places = chunk.count("\n") + (not chunk.endswith("\n")), [], []
    unclosed = False

    def lines() -> Iterator[str]:
        nonlocal at_hand, unclosed
        yield from io.StringIO(chunk)
        for more in later:
            at_hand += more.count("\n") + (not more.endswith("\n"))
            yield from io.StringIO(more)
        unclosed = True

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True)
    while reader.line_num < at_hand:
        places.append(line + reader.line_num)
        rows.append(next(reader))
    if unclosed:
        raise InputError(f"line {places[-1]} opens a quote that is never closed")
    return Records.of(rows, places), line + at_hand
