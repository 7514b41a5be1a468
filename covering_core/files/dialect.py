"""Which separator a text file has."""

import csv
import io
import re
from collections import Counter

import polars as pl

from covering_core.data.dates import looks_like_date
from covering_core.files.lines import lines_of
from covering_core.support.errors import InputError, OptionError
from covering_core.support.messages import Setting

BLANKS = " "
_NAMED = {"tab": "\t", "\\t": "\t", "space": BLANKS, "blanks": BLANKS, "whitespace": BLANKS}
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 100, 1 << 16


def find_delimiter(chunk: str, given: str | None) -> str:
    """The separator that the user gave, or else the one that the first lines have."""
    if given:
        if len(delimiter := _NAMED.get(given, given)) != 1 or delimiter in '"\n\r':
            cure = f" must be one character, tab or blanks, got {given!r}"
            raise OptionError(Setting("delimiter"), cure)
        return delimiter
    lines = lines_of(chunk[: chunk.find("\n", _SAMPLE_CHARACTERS) + 1 or None])
    lines = [line for line in lines if line.strip()][:_SAMPLE_LINES]
    sample = "".join(f"{line}\n" for line in lines)
    shares = {mark: _regular_share(sample, mark) for mark in ",;\t|" if mark in sample}
    blanks = _regular_share(blanks_to_tabs(sample), "\t")
    # Libraries know no runs of blanks, and find a separator in a file of one column.
    if not (likely := [mark for mark, share in shares.items() if share >= 0.5]):
        numbers = any(re.search(r"\d\s+[-+.]?\d", x) and not looks_like_date(x) for x in lines)
        best = max(shares, key=shares.__getitem__, default=",")
        return BLANKS if (blanks == 1 or numbers) and blanks > shares.get(best, 0) else best
    best = likely[0] if len(likely) == 1 else _sniffed(sample, likely)
    return BLANKS if best == "\t" and blanks == 1 > shares[best] else best


def blanks_to_tabs(chunk: str) -> str:
    """The same lines, with one tab for each run of blanks between cells."""
    if '"' not in chunk:
        text = chunk.replace(" ", "\t").lstrip("\t")
        while "\t\t" in text:
            text = text.replace("\t\t", "\t")
        return text.replace("\n\t", "\n").replace("\t\n", "\n")
    cells = pl.Series(chunk.split("\n")).str.extract_all(r'"(?:[^"]|"")*"|[^ \t]+')
    return str(cells.list.join("\t").str.join("\n").item())


def _regular_share(sample: str, delimiter: str) -> float:
    """The share of records that are cut into the commonest number of cells, other than one."""
    records = csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=True)
    widths = Counter(map(len, records))
    return max((widths[width] / widths.total() for width in widths if width > 1), default=0)


def _sniffed(sample: str, delimiters: list[str]) -> str:
    import clevercsv  # slow to import, and few files leave a choice

    dialect = clevercsv.Detector().detect(sample, delimiters=delimiters)
    if dialect is None or dialect.delimiter not in delimiters:
        choices = " or ".join(map(repr, delimiters))
        raise InputError(f"the separator could be {choices}; give it with ", Setting("delimiter"))
    return str(dialect.delimiter)
