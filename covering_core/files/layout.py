"""Where the table starts in a text file or a sheet, and how wide it is."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from covering_core.data.texts import text_of
from covering_core.files.header import Row, count_titles, header_names, is_header
from covering_core.files.source import Batch, ReadOptions, Source
from covering_core.support.arrays import Array
from covering_core.support.errors import InputError
from covering_core.support.limits import MAX_COLUMNS, refuse_past
from covering_core.support.messages import Setting, listing, notice

_FEWEST_ROWS, _MOST_ROWS, _HEAD_CELLS = 30, 500, 20_000
Record = tuple[int, Sequence[Any]]
"""The number of a line or of a sheet's row, and its cells."""


@attrs.frozen(kw_only=True)
class Layout:
    """A table's place among records."""

    header: Row
    """The name of each column; empty where the file gives none."""
    names: tuple[str, ...]
    width: int
    """The cells of a usual record, which may end in empty ones."""
    start: int
    """Records from this number on are rows."""
    unit: str
    """What a record is called."""

    def columns(self, records: Iterable[Record]) -> tuple[Array, dict[str, Sequence[Any]]]:
        """The records' numbers and their cells by column. Only empty cells may be spare."""
        width, places, rows = len(self.names), [], []
        for place, cells in records:
            if len(cells) == width or (len(cells) > width and not _filled_width(cells[width:])):
                places.append(place)
                rows.append(cells[:width])
            elif _filled_width(cells):
                raise InputError(
                    f"{self.unit} {place} has {len(cells)} cells, but the table has {width} "
                    "columns; mend it, quote any cell that holds the separator, or give ",
                    Setting("delimiter"),
                )
        columns = zip(*rows, strict=True) if rows else [()] * width
        return np.array(places, np.int64), dict(zip(self.names, columns, strict=True))

    def source(self, batches: Iterator[Batch]) -> Source:
        """The table whose rows these are."""
        named, where = any(self.header), f"{self.unit} {{}}".format
        unnamed = frozenset(self.names) - set(self.header) if named else frozenset[str]()
        return Source(self.names, batches, named, where, unnamed=unnamed, has_margins=True)


def find_layout(records: Iterable[Record], options: ReadOptions, unit: str) -> Layout:
    """Judge a table by its first records."""
    places, head = _head(records, unit)
    width = Counter(map(len, reversed(head[len(head) // 2 :]))).most_common(1)[0][0]
    top = 0 if options.header is False else count_titles(head, width, options)
    for place, title in zip(places[: min(top, 5)], head, strict=False):
        notice(f"Skipped {unit} {place}, a title: {next(filter(None, title))[:60]!r}.")
    named = is_header(head[top], head[top + 1 :], options, f"{unit} {places[top]}")
    rows = head[top + named :]
    used = max((_filled_width(row) for row in rows if len(row) == width), default=1)
    if named:
        header = header_names(head[top][: _filled_width(head[top])], rows, used)
    else:  # where every row ends in a gap, only a model can tell it from a trailing separator
        header = [""] * max(used, min(width, len(options.schema.names)) if options.schema else 0)
    names = tuple(name or f"column{at}" for at, name in enumerate(header, 1))
    if repeated := [repr(name) for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"the header has {listing(repeated)} more than once; rename one")
    start = places[top] + named
    return Layout(header=header, names=names, width=max(width, len(names)), start=start, unit=unit)


def _head(records: Iterable[Record], unit: str) -> tuple[list[int], list[Row]]:
    """The first records that are not empty, as text."""
    places, rows = [], []
    for place, cells in records:
        refuse_past(len(cells), MAX_COLUMNS + 1, f"cells in a {unit}", "check the delimiter")
        if any(row := [text_of(cell).strip() for cell in cells]):
            places.append(place)
            rows.append(row)
            if len(rows) >= max(_FEWEST_ROWS, min(_MOST_ROWS, _HEAD_CELLS // len(row))):
                break
    if not rows:
        raise InputError("the data is empty")
    return places, rows


def _filled_width(cells: Sequence[Any]) -> int:
    return next((at for at in range(len(cells), 0, -1) if text_of(cells[at - 1]).strip()), 0)
