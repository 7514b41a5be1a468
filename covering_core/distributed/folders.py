"""Folders of files, for the CLI."""

import contextlib
import logging
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import attrs
import distributed
import numpy as np
import polars as pl

from covering_core.data.encoding import Encoder
from covering_core.data.labels import Target
from covering_core.data.table import Table, find_columns
from covering_core.distributed.partitions import dying_workers_explained, fit_on_cluster
from covering_core.files.cells import categories_in
from covering_core.files.labelled import Roles, read_labelled, row_counters, target_column
from covering_core.files.matching import table_for
from covering_core.files.opening import open_source
from covering_core.files.predicting import match_labels
from covering_core.files.source import Batch, ReadOptions, Source
from covering_core.model.fitted import Model
from covering_core.parts.recipe import Recipe
from covering_core.support.arrays import Array
from covering_core.support.errors import InputError, OptionError
from covering_core.support.messages import notice
from covering_core.support.threads import Progress


@contextlib.contextmanager
def connected(scheduler: str, workers: int, worker_memory: str) -> Iterator[Any]:
    """A client of the scheduler at an address, or of worker processes started on loopback."""
    dask: Any = distributed
    with contextlib.ExitStack() as stack:
        try:
            cluster = scheduler
            if scheduler == "local":
                cluster = stack.enter_context(
                    dask.LocalCluster(
                        host="127.0.0.1",
                        n_workers=workers,
                        threads_per_worker=1,
                        memory_limit=worker_memory,
                        dashboard_address=None,
                        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
                        silence_logs=logging.ERROR,
                    )
                )
            client = stack.enter_context(dask.Client(cluster, timeout=15))
        except (OSError, ValueError) as error:
            raise OptionError(f"cannot use the scheduler {scheduler!r}: {error}") from error
        with dying_workers_explained():
            yield client


@attrs.frozen
class _Reader:
    """A piece is a file, and a chunk a batch of its cells under the first file's names."""

    layout: Source
    options: ReadOptions
    roles: Roles
    target: str

    @property
    def width(self) -> int:
        return len(self.layout.names)

    def chunks(self, piece: str) -> Iterator[Batch]:
        with _naming(piece), open_source(piece, self.options) as source:
            order = [source.names[at] for at in find_columns(self.layout.names, source.names)]
            for cells, places in source.at_least_one_batch():
                named = zip(self.layout.names, order, strict=True)
                yield Batch(pl.DataFrame({name: cells[own] for name, own in named}), places)

    def labels(self, chunk: Batch) -> tuple[list[Any], Array]:
        codes, texts = categories_in(chunk.cells[self.target], None)
        return [*texts, ""], np.nan_to_num(codes, nan=len(texts)).astype(np.intp)

    def take(self, chunk: Batch, rows: Array) -> Batch:
        return chunk.take(rows)

    def join(self, chunks: list[Batch]) -> Batch:
        cells, places = zip(*chunks, strict=True)
        return Batch(pl.concat(cells, how="vertical_relaxed"), np.concatenate(places))

    def learn(self, sample: Batch) -> tuple[Table, Target]:
        notice("The columns are judged on a random sample:")
        labelled = read_labelled(attrs.evolve(self.layout, batches=iter([sample])), self.roles)
        return labelled.table, labelled.target

    def features(self, chunk: Batch, encoder: Encoder) -> Table:
        return table_for(encoder, self.layout, chunk, list(encoder.names))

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
    with _naming(files[0]), open_source(files[0], options) as first:
        target = target_column(first, roles)
        # A counter is plain to see in consecutive rows, and not in a sample.
        counters = (
            [] if roles.keep_identifiers else row_counters(next(first.at_least_one_batch()), target)
        )
    reader = _Reader(
        attrs.evolve(first, batches=iter(())),
        options,
        attrs.evolve(roles, counters=counters),
        target,
    )
    model = fit_on_cluster(reader, _absolute(files), recipe, seed, progress)
    notice(f"The {len(files):,} files hold {model.origin.class_rows.sum():,} labelled rows.")
    return attrs.evolve(model, origin=attrs.evolve(model.origin, file_columns=first.names))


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
