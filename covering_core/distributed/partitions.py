"""Fitting any cover on a table that no one process holds.

A first pass counts the classes. Each later pass draws rows at random from every piece of the
table, so its order does not matter: a sample for the encoding and the strategy, a few rows that
are kept back to test the model, and the partitions on which covers grow. Every task is a pure
function of the seed, so Dask can run a lost one again with the same result.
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

from covering_core.data.encoding import Encoder
from covering_core.data.labels import Target
from covering_core.data.schema import Schema
from covering_core.data.table import Table
from covering_core.interfaces.rejection import LearnsOutOfFold
from covering_core.interfaces.training import Context
from covering_core.interfaces.voter import Member
from covering_core.model.class_weights import ClassWeights
from covering_core.model.fitted import Model, Origin
from covering_core.model.fitting import assemble_model, rows_with_weight
from covering_core.model.growing import encoder_for, grow_members, training_data
from covering_core.model.out_of_fold import HeldOut
from covering_core.parts.recipe import Recipe
from covering_core.support.arrays import Array, Floats
from covering_core.support.errors import InputError
from covering_core.support.limits import MAX_CLASSES, available_memory, refuse_past
from covering_core.support.threads import Progress, thread_count

MAX_PARTITIONS, MAX_PARTITION_ROWS = 4, 2_500_000
_SAMPLE_ROWS = 200_000
_FOR_EXPECTATIONS, _FOR_A_STRATEGY = (0.02, 5000), (0.1, 25_000)
"""The share and the most rows that are kept back: more for a strategy that learns from them."""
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
        """A piece's rows, in chunks that fit in memory."""

    def labels(self, chunk: Any) -> tuple[list[Any], Array]:
        """The distinct labels as given, and each row's position among them."""

    def take(self, chunk: Any, rows: Array) -> Any: ...

    def join(self, chunks: list[Any]) -> Any: ...

    def learn(self, sample: Any, n_rows: int) -> tuple[Table, Target]:
        """Decide from a sample of ``n_rows`` what the columns and classes are."""

    def features(self, chunk: Any, schema: Schema) -> Table: ...

    def weights(self, chunk: Any) -> Floats | None:
        """Each row's weight, if there are any."""

    def codes(self, labels: list[Any], classes: Array) -> Array:
        """Each label's class; -1 for one that stands for a gap."""


@attrs.frozen
class _Draw:
    """The rows whose random number lies from ``start`` on, within their class's share."""

    start: float
    share: float
    kept_back: bool = False


@attrs.frozen(eq=False)
class _Pieces:
    reader: Reader
    pieces: Sequence[Any]
    sizes: dict[Any, int]
    seed: int
    back_share: float
    """The share of the rows that is kept back."""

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
        least = (_CLASS_ROWS / np.array([plan.sizes.get(label, 1) for label in labels]))[positions]
        places, others = rng.random((2, len(positions)))
        kept_back = (others < plan.back_share) & (least < 1)
        for part, draw in zip(parts, draws, strict=True):
            chosen = ((places - draw.start) % 1 < np.maximum(draw.share, least)) & ~kept_back
            part.append(reader.take(chunk, np.flatnonzero(kept_back if draw.kept_back else chosen)))
    return [reader.join(part) for part in parts]


@attrs.frozen(eq=False)
class _Grower:
    reader: Reader
    recipe: Recipe
    encoder: Encoder
    classes: Array
    seed: int

    def rows(self, chunk: Any) -> tuple[Table, Target]:
        """A chunk's labelled rows, less any of no weight."""
        labels, positions = self.reader.labels(chunk)
        codes = self.reader.codes(labels, self.classes)[positions].astype(np.int32)
        if (codes < 0).any():
            chunk, codes = self.reader.take(chunk, np.flatnonzero(codes >= 0)), codes[codes >= 0]
        target = Target(
            codes, self.classes, weights=self.reader.weights(chunk) if len(codes) else None
        )
        return rows_with_weight(
            self.reader.features(chunk, self.encoder.schema), target, self.recipe
        )

    def grow(self, chunk: Any, number: int) -> tuple[Member, ...]:
        context = Context(np.random.default_rng([self.seed, number, 1]))
        data = training_data(self.recipe, self.encoder, *self.rows(chunk), context)
        return grow_members(self.recipe, data, context).members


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
    share, most = (
        _FOR_A_STRATEGY if isinstance(recipe.rejection, LearnsOutOfFold) else _FOR_EXPECTATIONS
    )
    source = _Pieces(reader, pieces, dict(sizes), seed, min(share, most / n_rows))
    progress(0.15)
    sample_rows = min(_SAMPLE_ROWS, _rows_that_fit(memory, reader.width, reader.width), n_rows / 2)
    sample, kept_back = _compute(source.drawn([_Draw(0, sample_rows / n_rows), _Draw(0, 0, True)]))
    table, target = reader.learn(sample, n_rows)
    drawn, weights = np.bincount(target.codes), np.bincount(target.codes, target.weights)
    table, target = rows_with_weight(table, target, recipe)
    encoder = encoder_for(recipe, table, target)
    progress(0.3)

    grower = _Grower(reader, recipe, encoder, target.classes, seed)
    unseen, truth = grower.rows(kept_back)
    X, anomalies = encoder.encode_all(unseen)
    codes = reader.codes(list(sizes), target.classes)
    class_rows = np.bincount(codes + 1, list(sizes.values()), len(target.classes) + 1)[1:]
    return assemble_model(
        recipe=recipe,
        encoder=encoder,
        classes=target.classes,
        origin=Origin(target.name, class_rows.astype(np.int64), seed),
        class_weights=ClassWeights.of(
            recipe.class_weight, target.classes, class_rows * weights / drawn
        ),
        sample=(table, target),
        partitions=_grow_partitions(source, grower, lambda done: progress(0.3 + 0.7 * done)),
        data=training_data(recipe, encoder, table, target, Context(np.random.default_rng(seed))),
        held_out=lambda committee: HeldOut.of(X, committee.vote(X, anomalies), truth.codes),
    )


def _grow_partitions(
    source: _Pieces, grower: _Grower, progress: Progress
) -> list[tuple[Member, ...]]:
    (memory, n_workers), n_rows = _workers(), sum(source.sizes.values())
    most_rows = _rows_that_fit(memory, source.reader.width, grower.encoder.width)
    most_rows = min(most_rows, MAX_PARTITION_ROWS)
    count = min(max(math.ceil(n_rows / most_rows), 2), MAX_PARTITIONS)
    draws = [_Draw(number / count, min(1 / count, most_rows / n_rows)) for number in range(count)]
    shared = delayed(grower, traverse=False)
    grown: list[tuple[Member, ...]] = []
    for first in range(0, count, n_workers):  # only as many at once as workers can hold
        chunks = enumerate(source.drawn(draws[first : first + n_workers]), first)
        grown += _compute([delayed(_Grower.grow)(shared, chunk, at) for at, chunk in chunks])
        progress(len(grown) / count)
        # A worker must hold the whole model to predict, in several forms at once.
        affordable = np.cumsum([len(cloudpickle.dumps(each)) for each in grown]) <= memory / 10
        if not affordable.all():
            return grown[: max(1, int(affordable.sum()))]
    return grown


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
