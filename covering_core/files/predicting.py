"""Reading a file by a model's schema."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
import polars as pl

from covering_core.data.frames import match_columns
from covering_core.data.labels import Target, known_labels
from covering_core.data.polars_cells import polars_cells
from covering_core.data.reading import TableReader
from covering_core.data.schema import Schema
from covering_core.data.table import Table
from covering_core.files.labelled import Labelled, Roles, labelled_rows, read_segments
from covering_core.files.margins import less_margins
from covering_core.files.opening import open_records, open_source
from covering_core.files.source import Batch, ReadOptions, Source
from covering_core.support.arrays import Array
from covering_core.support.errors import InputError
from covering_core.support.messages import Setting


@attrs.frozen(eq=False, kw_only=True)
class Expected:
    """What a model knows of the table that it was fitted on."""

    schema: Schema
    classes: Array
    target: str | None
    file_columns: tuple[str, ...]


class Read(NamedTuple):
    """A batch of a file."""

    table: Table
    kept: list[pl.Series]
    unread: pl.Series | None
    """If bad cells are no error: for each row why it could not be read, or null."""

    def take(self, rows: slice) -> "Read":
        unread = None if self.unread is None else self.unread[rows]
        return Read(self.table.take(rows), [each[rows] for each in self.kept], unread)


def read_batches(
    expected: Expected,
    data: str,
    options: ReadOptions,
    ignore: Sequence[str],
    keep: Sequence[str] = (),
    *,
    is_lenient: bool = False,
) -> Iterator[Read]:
    """A file's features and kept columns, in order and in bounded batches; at least one.

    No record that the schema can read is left out. If ``is_lenient``, a bad cell is no error.
    """
    with open_records(data, attrs.evolve(options, schema=expected.schema)) as source:
        kept = list(dict.fromkeys(map(source.column, keep)))
        columns, read = _feature_reader(source, expected, ignore, source.target)

        def try_reading(batch: Batch) -> Table | None:
            reader = TableReader(expected.schema, source.conventions)
            try:
                return reader.read(source.raw_table(batch, columns), range(len(columns)))
            except InputError:
                return None

        for batch in less_margins(source, try_reading).at_least_one_batch():
            unread: dict[int, str] = {}
            table = read(batch, unread if is_lenient else None)
            why = _by_row(unread, len(table)) if is_lenient else None
            yield Read(table, [source.series(batch, name) for name in kept], why)


def _by_row(texts: dict[int, str], n_rows: int) -> pl.Series:
    return pl.Series([texts.get(row) for row in range(n_rows)], dtype=pl.String)


def read_row(
    expected: Expected, data: str, options: ReadOptions, ignore: Sequence[str], number: int
) -> Table:
    """One row of a file, counted from 1, as ``read_batches`` reads it."""
    passed = 0
    for table, *_ in read_batches(expected, data, options, ignore):
        if number <= passed + len(table):
            return table.take(np.array([number - passed - 1]))
        passed += len(table)
    raise InputError(f"there is no row {number:,}; the data has {passed:,}")


def read_points(
    expected: Expected, data: str, options: ReadOptions, ignore: Sequence[str]
) -> tuple[Table, tuple[Array, list[Any]] | None]:
    """A file's rows and, if it has the target, its ``known_labels``."""
    with open_source(data, attrs.evolve(options, schema=expected.schema)) as source:
        columns, read = _feature_reader(source, expected, ignore, source.target)
        batch, target = source.read_all(), source.target or expected.target
    if target not in source.names or target in columns:
        return read(batch), None
    labels = polars_cells(source.series(batch, target))
    return read(batch), known_labels(labels, expected.classes)


def read_test_table(
    expected: Expected, data: str, options: ReadOptions, roles: Roles
) -> tuple[Labelled, list[Any]]:
    """A file's labelled rows, and the model's classes plus any new ones."""
    with open_source(data, attrs.evolve(options, schema=expected.schema)) as source:
        target, layout = roles.target or source.target or expected.target, expected.file_columns
        if target is None:
            raise InputError(
                "the model does not know its target's name; give it with ", Setting("target")
            )
        if not source.named and target in layout and len(layout) == len(source.names):
            target = source.names[layout.index(target)]
        name = source.column(target)
        _, read = _feature_reader(source, expected, roles.ignore, name)
        batch = source.read_all()
    codes, classes = known_labels(polars_cells(source.series(batch, name)), expected.classes)
    if not (codes >= 0).any():
        raise InputError(f"there are no rows with a label in {name!r} to evaluate on")
    batch, numbers = labelled_rows(source, batch, name, codes >= 0), np.flatnonzero(codes >= 0)
    known, segments = (
        Target(codes[numbers], expected.classes, name),
        read_segments(source, batch, roles),
    )
    skipped = np.flatnonzero(codes < 0)
    return Labelled(read(batch), known, source.names, skipped, numbers, segments), classes


def _feature_reader(
    source: Source, expected: Expected, ignore: Sequence[str], target: str | None
) -> tuple[list[str], Callable[..., Table]]:
    """The source's columns that are the features, and what reads them from its batches."""
    schema, others = expected.schema, [*map(source.column, ignore), target]
    rest = [at for at, name in enumerate(source.names) if name not in others]
    layouts: list[tuple[Sequence[int], Sequence[str]]] = [
        (range(len(source.names)), expected.file_columns),
        (rest, schema.names),
        (rest, [name for name in expected.file_columns if name != expected.target]),
        (rest, schema.inputs),
    ]
    positions = match_columns(source.names, schema, layouts, named=source.named)
    if positions is None:
        raise InputError(
            f"the data has {len(rest)} columns and the model {len(schema.names)}, and there are no "
            "names to match them by; add a header, or name the extra columns in ",
            Setting("ignore"),
        )
    columns = [source.names[at] for at in positions]
    reader = TableReader(expected.schema, source.conventions)

    def read(batch: Batch, unread: dict[int, str] | None = None) -> Table:
        return reader.read(source.raw_table(batch, columns), range(len(columns)), unread)

    return columns, read
