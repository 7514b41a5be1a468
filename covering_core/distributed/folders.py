"""Folders of files, for the CLI."""

import contextlib
import logging
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import attrs
import dask.config
import distributed
import numpy as np
import polars as pl

from covering_core.data.categories import find_categories
from covering_core.data.identifiers import FEWEST_ROWS
from covering_core.data.inference import type_table
from covering_core.data.labels import Target, match_labels
from covering_core.data.polars_cells import polars_cells
from covering_core.data.reading import TableReader
from covering_core.data.schema import NUMBER, Column, Schema
from covering_core.data.table import Table
from covering_core.data.texts import find_columns
from covering_core.distributed.partitions import PIECE, dying_workers_explained, fit_on_cluster
from covering_core.files.labelled import (
    Roles,
    candidates,
    hints_for,
    read_labelled,
    read_weights,
    target_column,
    with_facts,
)
from covering_core.files.opening import open_source
from covering_core.files.series import without_objects
from covering_core.files.source import Batch, ReadOptions, Source
from covering_core.model.fitted import Model
from covering_core.parts.recipe import Recipe
from covering_core.support.arrays import Array
from covering_core.support.errors import InputError, OptionError
from covering_core.support.messages import no_notices, notice
from covering_core.support.threads import Progress

_WORKER_ENVIRONMENT = "distributed.nanny.pre-spawn-environ"
_MALLOC = {"MALLOC_TRIM_THRESHOLD_": 32 << 20, "MALLOC_MMAP_THRESHOLD_": 8 << 20}
"""With Dask's own setting, glibc asks the system anew for each block of rows."""


@contextlib.contextmanager
def connected(scheduler: str, workers: int, worker_memory: str) -> Iterator[Any]:
    """A client of the scheduler at an address, or of worker processes started on loopback."""
    launch: Any = distributed
    with contextlib.ExitStack() as stack:
        try:
            cluster = scheduler
            if scheduler == "local":
                environment = dask.config.get(_WORKER_ENVIRONMENT) | _MALLOC
                stack.enter_context(dask.config.set({_WORKER_ENVIRONMENT: environment}))
                cluster = stack.enter_context(
                    launch.LocalCluster(
                        host="127.0.0.1",
                        n_workers=workers,
                        threads_per_worker=1,
                        memory_limit=worker_memory,
                        dashboard_address=None,
                        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
                        silence_logs=logging.ERROR,
                    )
                )
            client = stack.enter_context(launch.Client(cluster, timeout=15))
        except (OSError, ValueError) as error:
            raise OptionError(f"cannot use the scheduler {scheduler!r}: {error}") from error
        with dying_workers_explained():
            yield client


@attrs.frozen(kw_only=True)
class _FolderReader:
    """A piece is a file's number and path, and a chunk a batch under the first file's names."""

    layout: Source
    options: ReadOptions
    roles: Roles
    target: str
    numbers: Schema
    """The numeric columns. Each file's are read before files are mixed, by its own decimal mark."""

    @property
    def width(self) -> int:
        return len(self.layout.names)

    def chunks(self, piece: tuple[int, str]) -> Iterator[Batch]:
        (number, file), names = piece, self.layout.names
        with _naming(file), open_source(file, self.options) as source:
            order = [source.names[at] for at in find_columns(names, source.names)]
            reader, numeric = TableReader(self.numbers, source.conventions), self.numbers.names
            for cells, places in source.at_least_one_batch():
                cells = pl.DataFrame(
                    {name: cells[own] for name, own in zip(names, order, strict=True)}
                )
                raw = source.raw_table(Batch(cells, places), numeric)
                values = reader.read(raw, range(len(numeric))).values
                cells = without_objects(cells.with_columns(map(pl.Series, numeric, values.T)))
                batch = Batch(cells, number * PIECE + places)
                weights = read_weights(self.layout, batch, self.roles)
                yield batch if weights is None else batch.take(np.flatnonzero(weights))

    def labels(self, chunk: Batch) -> tuple[list[Any], Array]:
        cells = polars_cells(chunk.cells[self.target])
        codes, texts = find_categories(cells, self.target, verbatim=True)
        return [*texts, ""], np.nan_to_num(codes, nan=len(texts)).astype(np.intp)

    def take(self, chunk: Batch, rows: Array) -> Batch:
        return chunk.take(rows)

    def join(self, chunks: list[Batch]) -> Batch:
        cells, places = zip(*chunks, strict=True)
        return Batch(pl.concat(cells, how="vertical_relaxed"), np.concatenate(places))

    def learn(self, sample: Batch, n_rows: int) -> tuple[Table, Target]:
        notice("The columns are judged on a random sample:")
        labelled = read_labelled(attrs.evolve(self.layout, batches=iter([sample])), self.roles)
        marks = {"decimal": self.numbers.decimal, "grouped": self.numbers.grouped}
        units = {column.name: column.unit for column in self.numbers.columns}
        columns = (
            attrs.evolve(c, unit=units.get(c.name, c.unit)) for c in labelled.table.schema.columns
        )
        schema = attrs.evolve(labelled.table.schema, columns=tuple(columns), **marks)  # type: ignore[arg-type]
        return attrs.evolve(labelled.table, schema=schema), labelled.target

    def features(self, chunk: Batch, schema: Schema) -> Table:
        raw = self.layout.raw_table(chunk, schema.names)
        return TableReader(schema, self.layout.conventions).read(raw, range(len(schema.names)))

    def with_facts(self, chunk: Batch, target: Target) -> Target:
        return with_facts(target, self.layout, chunk, self.roles)

    def codes(self, labels: list[Any], classes: Array) -> Array:
        return match_labels(labels, classes.tolist())


def _absolute(files: list[str]) -> list[str]:
    """Workers have working folders of their own."""
    return [str(Path(file).absolute()) for file in files]


@contextlib.contextmanager
def _naming(file: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: ", *error.args) from error


def fit_files(
    files: list[str],
    options: ReadOptions,
    roles: Roles,
    recipe: Recipe,
    seed: int,
    progress: Progress,
) -> Model:
    """Fit on files that every worker can open under the same paths."""
    with _naming(files[0]), open_source(files[0], options) as first, no_notices():
        numbers, counters = _first_look(first, roles)

    def where(place: int) -> str:
        return f"{files[place // PIECE]}, {first_where(place % PIECE)}"

    first_where = first.where
    if first.width:  # every file is packed as the first is
        columns = tuple(Column(name=name) for name in first.names[:-1])
        options = attrs.evolve(options, schema=Schema(columns=columns, width=first.width))
    reader = _FolderReader(
        layout=attrs.evolve(first, batches=iter(()), where=where),
        options=options,
        roles=attrs.evolve(roles, identifiers=counters),
        target=target_column(first, roles),
        numbers=numbers,
    )
    model = fit_on_cluster(reader, list(enumerate(_absolute(files))), recipe, seed, progress)
    notice(f"The {len(files):,} files hold {model.origin.class_rows.sum():,} labelled rows.")
    return attrs.evolve(model, origin=attrs.evolve(model.origin, file_columns=first.names))


def _first_look(source: Source, roles: Roles) -> tuple[Schema, dict[str, str]]:
    """The numeric columns of a file's first rows, and those among them that count the rows.

    A counter is plain to see in consecutive rows, and not in a sample.
    """
    batch, names = next(source.at_least_one_batch()), candidates(source, roles)
    if not len(batch.places):
        return Schema(columns=()), {}
    hints = attrs.evolve(hints_for(source, roles, len(batch.places)), keep_identifiers=True)
    table = type_table(source.raw_table(batch, names), hints).table
    numeric = [
        (c, table.values[:, at]) for at, c in enumerate(table.schema.features) if c.kind == NUMBER
    ]
    counters = {
        column.name: f"it counts the rows (from {values[0]:.0f}), like an identifier"
        for column, values in numeric
        if len(values) > FEWEST_ROWS and (np.diff(values) == 1).all()
    }
    return attrs.evolve(table.schema, columns=tuple(column for column, _ in numeric)), counters


def decide_files(
    client: Any, decide: Callable[[str], Iterator[pl.DataFrame]], files: list[str]
) -> Iterator[pl.DataFrame]:
    """Each file's decisions, in order, with one file a worker under way."""
    shared, pending = client.submit(list, [decide], pure=False), deque[Any]()
    for file in _absolute(files):
        pending.append(client.submit(_decide_file, shared, file, pure=False))
        if len(pending) > len(client.nthreads()):
            yield from pending.popleft().result()
    while pending:
        yield from pending.popleft().result()


def _decide_file(
    shared: list[Callable[[str], Iterator[pl.DataFrame]]], file: str
) -> list[pl.DataFrame]:
    with _naming(file):
        return list(shared[0](file))
