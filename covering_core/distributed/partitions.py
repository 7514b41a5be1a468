"""Fitting any cover on a table that no one process holds.

A first pass counts the classes. Each later pass draws rows at random from every piece of the
table, so its order does not matter: a sample that types the columns, and the partitions on which
covers grow. The first partition is fitted as a table on one machine is, and so gives the encoding
and the held-out votes. Every task is a pure function of the seed, so Dask can run a lost one again.
"""

import contextlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import attrs
import cloudpickle
import dask
import distributed
import numpy as np

from covering_core.data.dataset import Dataset
from covering_core.data.labels import Target
from covering_core.data.schema import Schema
from covering_core.data.table import Table
from covering_core.encoding.table_encoder import TableEncoder
from covering_core.interfaces.training import Context
from covering_core.interfaces.voter import Member
from covering_core.model.class_weights import ClassWeights
from covering_core.model.fitted import Model, Origin
from covering_core.model.fitting import assemble_model, dataset_for
from covering_core.model.growing import encoder_for, grow_members, training_data
from covering_core.model.out_of_fold import HeldOut, held_out_votes
from covering_core.parts.recipe import Recipe
from covering_core.support.arrays import Array
from covering_core.support.errors import InputError
from covering_core.support.limits import MAX_CLASSES, available_memory, refuse_past
from covering_core.support.threads import Progress, thread_count

MAX_PARTITIONS, MAX_PARTITION_ROWS = 4, 2_500_000
_SAMPLE_ROWS = 200_000
_CLASS_ROWS = 50
"""Every draw aims for this many rows of each class, or a rare one would be outvoted."""

PIECE = 1 << 40
"""A drawn row's place is its piece's number times this, plus its place within that piece."""

delayed: Any = dask.delayed  # type: ignore[attr-defined]


class Reader(Protocol):
    """How one kind of distributed table is read. A chunk is some of its rows, as they come."""

    @property
    def width(self) -> int:
        """The number of columns."""

    def chunks(self, piece: Any) -> Iterator[Any]:
        """A piece's rows that weigh anything, in chunks that fit in memory."""

    def labels(self, chunk: Any) -> tuple[list[Any], Array]:
        """The distinct labels as given, and each row's position among them."""

    def take(self, chunk: Any, rows: Array) -> Any: ...

    def join(self, chunks: list[Any]) -> Any: ...

    def learn(self, sample: Any, n_rows: int) -> tuple[Table, Target]:
        """Decide from a sample of ``n_rows`` what the columns and classes are."""

    def features(self, chunk: Any, schema: Schema) -> Table: ...

    def with_facts(self, chunk: Any, target: Target) -> Target:
        """With each row's weight, group and time, if there are any."""

    def codes(self, labels: list[Any], classes: Array) -> Array:
        """Each label's class; -1 for one that stands for a gap."""


@attrs.frozen
class _Draw:
    """The rows whose random number lies from ``start`` on, within their class's share."""

    start: float
    share: float

    def chances(self, class_rows: Array) -> Array:
        """Of a row of each of these classes."""
        return np.clip(_CLASS_ROWS / np.maximum(class_rows, 1), self.share, 1)


@attrs.frozen(eq=False)
class _Pieces:
    reader: Reader
    pieces: Sequence[Any]
    sizes: dict[Any, int]
    seed: int

    def drawn(self, draws: list[_Draw]) -> list[Any]:
        """For each draw, a lazy chunk of its rows from all pieces. The table is read once."""
        cut = delayed(_cut, nout=len(draws))
        plan = delayed(attrs.evolve(self, pieces=()), traverse=False)
        wanted = delayed(draws, traverse=False)
        cuts = [list(cut(plan, piece, number, wanted)) for number, piece in enumerate(self.pieces)]
        return [delayed(self.reader.join)(list(parts)) for parts in zip(*cuts, strict=True)]


def _count(reader: Reader, piece: Any) -> Counter[Any]:
    sizes: Counter[Any] = Counter()
    for chunk in reader.chunks(piece):
        labels, positions = reader.labels(chunk)
        sizes.update(
            dict(zip(labels, np.bincount(positions, minlength=len(labels)).tolist(), strict=True))
        )
        refuse_past(len(sizes), MAX_CLASSES, "classes", "check that this is the target")
    return +sizes


def _cut(plan: _Pieces, piece: Any, number: int, draws: list[_Draw]) -> list[Any]:
    reader, rng = plan.reader, np.random.default_rng([plan.seed, number])
    parts: list[list[Any]] = [[] for _ in draws]
    for chunk in reader.chunks(piece):
        labels, positions = reader.labels(chunk)
        class_rows = np.array([plan.sizes.get(label, 1) for label in labels])
        places = rng.random(len(positions))
        for part, draw in zip(parts, draws, strict=True):
            chosen = (places - draw.start) % 1 < draw.chances(class_rows)[positions]
            part.append(reader.take(chunk, np.flatnonzero(chosen)))
    return [reader.join(part) for part in parts]


@attrs.frozen(eq=False)
class _Grower:
    reader: Reader
    recipe: Recipe
    schema: Schema
    classes: Array
    class_rows: Array
    seed: int

    def weighed(self, target: Target, draw: _Draw) -> Target:
        """With weights that undo a draw's favour to rare classes, if the cover takes any."""
        if not self.recipe.cover.takes_weights:
            return target
        undone = (draw.share / draw.chances(self.class_rows))[target.codes]
        return attrs.evolve(
            target, weights=undone * (1 if target.weights is None else target.weights)
        )

    def rows(self, chunk: Any, draw: _Draw) -> Dataset:
        """A chunk's labelled rows."""
        labels, positions = self.reader.labels(chunk)
        codes = self.reader.codes(labels, self.classes)[positions].astype(np.int32)
        if (codes < 0).any():
            chunk, codes = self.reader.take(chunk, np.flatnonzero(codes >= 0)), codes[codes >= 0]
        target = self.weighed(self.reader.with_facts(chunk, Target(codes, self.classes)), draw)
        return dataset_for(self.recipe, self.reader.features(chunk, self.schema), target)

    def encoder(self, rows: Dataset) -> TableEncoder:
        return encoder_for(self.recipe, rows)

    def grow(
        self, rows: Dataset, encoder: TableEncoder, number: int
    ) -> tuple[tuple[Member, ...], HeldOut | None]:
        """A partition's voters and, for the first, its held-out votes."""
        context = Context(np.random.default_rng([self.seed, number, 1]))
        data = training_data(self.recipe, encoder, rows, context)
        grown = grow_members(self.recipe, data, context)
        votes = None if number else held_out_votes(self.recipe, rows, data, grown, context)
        return grown.members, votes


def fit_on_cluster(
    reader: Reader,
    pieces: Sequence[Any],
    recipe: Recipe,
    seed: int,
    progress: Progress = lambda done: None,
) -> Model:
    """Fit on Dask's current scheduler. The result is an ordinary model."""
    memory, _ = _workers()
    lazy_reader = delayed(reader, traverse=False)
    sizes: Counter[Any] = sum(
        _compute([delayed(_count)(lazy_reader, piece) for piece in pieces]), Counter()
    )
    n_rows = sizes.total()
    if not n_rows:
        raise InputError("there are no rows to fit on")
    source = _Pieces(reader, pieces, dict(sizes), seed)
    progress(0.15)
    sample_rows = min(_SAMPLE_ROWS, _rows_that_fit(memory, reader.width, reader.width), n_rows / 2)
    draw = _Draw(0, sample_rows / n_rows)
    table, target = reader.learn(_compute(source.drawn([draw]))[0], n_rows)
    classes, codes = target.classes, reader.codes(list(sizes), target.classes)
    class_rows = np.bincount(codes + 1, list(sizes.values()), len(classes) + 1)[1:].astype(np.int64)
    totals = class_rows * np.bincount(target.codes, target.weights) / np.bincount(target.codes)
    grower = _Grower(reader, recipe, table.schema, classes, class_rows, seed)
    sample = dataset_for(recipe, table, grower.weighed(target, draw))
    progress(0.3)
    encoder, partitions, votes = _grow_partitions(
        source, grower, grower.encoder(sample).width, lambda done: progress(0.3 + 0.7 * done)
    )
    sample = sample.recoded(encoder.schema)
    return assemble_model(
        recipe=recipe,
        encoder=encoder,
        classes=classes,
        origin=Origin(target.name, class_rows, totals / totals.sum(), seed),
        class_weights=ClassWeights.of(recipe.class_weight, classes, totals),
        sample=sample,
        partitions=partitions,
        data=training_data(recipe, encoder, sample, Context(np.random.default_rng(seed))),
        votes=votes,
    )


def _grow_partitions(
    source: _Pieces, grower: _Grower, n_encoded: int, progress: Progress
) -> tuple[TableEncoder, list[tuple[Member, ...]], HeldOut]:
    (memory, n_workers), n_rows = _workers(), sum(source.sizes.values())
    most_rows = min(_rows_that_fit(memory, source.reader.width, n_encoded), MAX_PARTITION_ROWS)
    count = min(max(math.ceil(n_rows / most_rows), 2), MAX_PARTITIONS)
    draws = [_Draw(number / count, min(1 / count, most_rows / n_rows)) for number in range(count)]
    shared, encoder = delayed(grower, traverse=False), None
    grown: list[tuple[tuple[Member, ...], HeldOut]] = []
    for first in range(0, count, n_workers):  # only as many at once as workers can hold
        own = draws[first : first + n_workers]
        pairs = zip(source.drawn(own), own, strict=True)
        tables = [delayed(_Grower.rows)(shared, chunk, draw) for chunk, draw in pairs]
        lazy = (
            delayed(encoder, traverse=False)
            if first
            else delayed(_Grower.encoder)(shared, tables[0])
        )
        tasks = [
            delayed(_Grower.grow)(shared, rows, lazy, at) for at, rows in enumerate(tables, first)
        ]
        encoder, *found = _compute([lazy, *tasks])
        grown += found
        progress(len(grown) / count)
        # A worker must hold the whole model to predict, in several forms at once.
        affordable = np.cumsum([len(cloudpickle.dumps(each)) for each, _ in grown]) <= memory / 10
        if not affordable.all():
            grown = grown[: max(1, int(affordable.sum()))]
            break
    assert encoder is not None
    return encoder, [members for members, _ in grown], grown[0][1]


def _compute(tasks: list[Any]) -> list[Any]:
    with dying_workers_explained():
        return list(dask.compute(*tasks))  # type: ignore[attr-defined,no-untyped-call]


@contextlib.contextmanager
def dying_workers_explained() -> Iterator[None]:
    """Turn Dask's giving up on a task into an error that names the cure."""
    try:
        yield
    except distributed.KilledWorker as error:
        raise InputError(
            "workers keep dying on one task, most likely for lack of memory; give them more, or "
            "cut the table into smaller pieces"
        ) from error


def _rows_that_fit(memory: float, n_columns: int, n_encoded: int) -> int:
    """Rows take a fifth of a worker; the rest is for Python, the trees and rows in transit."""
    return max(1000, int(memory / 5 / (24 * n_columns + 16 * n_encoded + 64)))


def _workers() -> tuple[float, int]:
    """The memory of the smallest worker thread, and the number of workers."""
    try:
        client: Any = distributed.get_client()
    except ValueError:  # Dask's own threads, in this process
        return available_memory() / thread_count(-1), thread_count(-1)
    client.wait_for_workers(1)
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    return min((each["memory_limit"] or 4e9) / each["nthreads"] for each in workers), len(workers)
