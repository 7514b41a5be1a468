"""What every format's reader gives: named columns of cells, a batch at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import attrs
import numpy as np
import polars as pl

from covering_core.data.polars_cells import polars_cells
from covering_core.data.reading import Conventions
from covering_core.data.schema import Schema
from covering_core.data.table import RawTable
from covering_core.data.texts import folded, match_texts
from covering_core.files.series import narrowed, series_of
from covering_core.support.arrays import Array
from covering_core.support.errors import InputError
from covering_core.support.limits import require_memory
from covering_core.support.messages import Setting, listing

BATCH_CELLS = 1 << 19


@attrs.frozen
class ReadOptions:
    """What settles an ambiguous file. None leaves it to the file."""

    format: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    header: bool | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | None = None
    expected: tuple[str, ...] = ()
    """Column names that the caller will look for. A row that has them is a header."""
    schema: Schema | None = None
    """The model's, if the file is read for one. Its names are expected too."""

    @cached_property
    def known_values(self) -> frozenset[str]:
        """The model's categories, folded. A row that has them is data."""
        features = self.schema.features if self.schema else ()
        return frozenset(folded(text) for column in features for text in column.categories)


class Batch(NamedTuple):
    """Rows of a source. Text cells are unpadded, and other cells keep their file's type."""

    cells: pl.DataFrame
    places: Array
    """Each row's line or row number, for messages."""

    def take(self, rows: Array) -> "Batch":
        cells = self.cells[rows]
        mixed = [narrowed(cells[name]) for name, kind in cells.schema.items() if kind == pl.Object]
        return Batch(cells.with_columns(mixed) if mixed else cells, self.places[rows])


@attrs.frozen
class Source:
    """An open table, to be read once."""

    names: tuple[str, ...]
    batches: Iterator[Batch]
    named: bool = True
    """False if the file has no header, and the names are made up."""
    where: Callable[[int], str] = "row {}".format
    """Words for an entry of ``Batch.places``."""
    typed: bool = False
    """Whether the format knows its cells' types, so that text in it is meant as text."""
    unnamed: frozenset[str] = frozenset()
    """Columns whose name is blank in the header, and so made up."""
    conventions: Conventions = attrs.Factory(Conventions)
    target: str | None = None
    """The target, where the format names one."""
    declared_text: frozenset[str] = frozenset()
    """Columns that the format declares to be categories."""
    has_margins: bool = False
    """Whether people lay the format out, so that not every record need be a row."""
    unusable: Mapping[str, str] = attrs.Factory(dict)
    """Columns that are an error to use, and why."""
    reread: Callable[[], Iterator[Batch]] | None = None
    """Gives the batches again, unless they came through a pipe."""
    width: int = 0
    """The columns of a sparse file, if these are packed from those."""

    def at_least_one_batch(self) -> Iterator[Batch]:
        """The batches, or an empty one if there are none."""
        empty = pl.DataFrame(schema=dict.fromkeys(self.names, pl.String))
        yield next(self.batches, Batch(empty, np.empty(0, np.int64)))
        yield from self.batches

    def read_all(self) -> Batch:
        """Every row, unless it becomes plain on the way that their typed copies will not fit."""
        batches, held = [], 0
        for batch in self.at_least_one_batch():
            batches.append(batch)
            held += 16 * batch.cells.height * batch.cells.width
            require_memory(
                held,
                "holding this table",
                "use fewer rows, or fit with ",
                Setting("scheduler", "local"),
            )
        cells, places = zip(*batches, strict=True)
        if any(each.schema != cells[0].schema for each in cells):  # JSON's batches can differ
            columns = {n: [v for each in cells for v in each[n].to_list()] for n in self.names}
            cells = (pl.DataFrame([series_of(*pair) for pair in columns.items()]),)
        return Batch(pl.concat(cells), np.concatenate(places))

    def series(self, batch: Batch, name: str) -> pl.Series:
        """A column of a batch."""
        if name in self.unusable:
            raise InputError(self.unusable[name])
        return batch.cells[name]

    def raw_table(self, batch: Batch, names: Sequence[str]) -> RawTable:
        """Some columns of a batch, for the typing step."""
        return RawTable(
            names=names,
            column=lambda at: polars_cells(self.series(batch, names[at])),
            n_rows=len(batch.places),
            named=self.named,
            width=self.width,
            place=lambda row: self.where(int(batch.places[row])),
        )

    def column(self, given: str) -> str:
        """The column that a user means by a name, a position from 1, or ``last``."""
        (at,) = match_texts([given], self.names)
        if at >= 0:
            return self.names[int(at)]
        if given.strip().lower() == "last":
            return self.names[-1]
        if given.isdecimal() and not self.width and 1 <= int(given) <= len(self.names):
            return self.names[int(given) - 1]
        known = listing(map(repr, self.names)) if self.named else "no header"
        position = "" if self.width else f", a position from 1 to {len(self.names)},"
        raise InputError(
            f"there is no column {given!r}; the data has {known}. Give a name{position} or 'last'"
        )


def numbered(frames: Iterator[pl.DataFrame]) -> Iterator[Batch]:
    """Frames as batches whose rows count from 1."""
    start = 1
    for frame in frames:
        cells = frame.with_columns(pl.selectors.string().str.strip_chars())
        yield Batch(cells, np.arange(start, start + len(frame)))
        start += len(frame)
