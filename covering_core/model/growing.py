"""Growing a voter on each view of a table."""

import threading
from typing import NamedTuple

import attrs
import numpy as np

from covering_core.data.encoding import Encoder
from covering_core.data.labels import Target
from covering_core.data.table import Table
from covering_core.interfaces.capabilities import OutOfFold, VotesOutOfFold
from covering_core.interfaces.cover import Cover
from covering_core.interfaces.rejection import LearnsOutOfFold
from covering_core.interfaces.splitter import Splitter, View
from covering_core.interfaces.training import Context, TrainingData
from covering_core.interfaces.voter import Member
from covering_core.parts.contracts import broken, call, checked, require_declared
from covering_core.parts.recipe import Recipe
from covering_core.support.arrays import Array
from covering_core.support.limits import require_memory


class Grown(NamedTuple):
    """The voters of all views."""

    members: tuple[Member, ...]
    out_of_fold: OutOfFold | None = None
    """The cover's own, if it has such votes, the strategy wants them, and there is one view."""


def grow_on_table(
    recipe: Recipe, table: Table, target: Target, context: Context
) -> tuple[Encoder, TrainingData, Grown]:
    """Learn a table's encoding, and grow on the encoded rows."""
    encoder = Encoder.fit(table, recipe.scaling, context.threads)
    data = training_data(encoder, table, target, context.threads)
    return encoder, data, grow_members(recipe, data, context)


def training_data(encoder: Encoder, table: Table, target: Target, threads: int) -> TrainingData:
    """Encode a table for the parts, if there is room for it and for their working copies."""
    widest = encoder.names[int(np.argmax(np.diff(encoder.starts)))]
    require_memory(
        len(table) * (16 * encoder.width + 32),
        f"fitting {len(table):,} rows of {encoder.width:,} encoded columns",
        f"leave out text columns with many values (the widest is {widest!r}), or use fewer rows"
        if encoder.width > 2 * len(encoder.names)
        else "use fewer rows or columns, or fit with Dask",
    )
    X = encoder.encode_all(table, threads).X
    is_category = encoder.is_text[encoder.sources]
    return TrainingData(X, target.codes, len(target.classes), encoder.sources, is_category)


def grow_members(recipe: Recipe, data: TrainingData, context: Context) -> Grown:
    """Grow a voter on each view."""
    views = _views(recipe.splitter, data, context) if recipe.splitter else [View()]
    with_votes = isinstance(recipe.rejection, LearnsOutOfFold) and not recipe.splitter
    generators = context.rng.spawn(len(views))
    done, stopped = np.zeros(len(views)), threading.Event()

    def grow(number: int) -> tuple[Member, OutOfFold | None]:
        def progress(share: float) -> None:
            if stopped.is_set():
                raise KeyboardInterrupt
            done[number] = share
            context.progress(float(done.mean()))

        own = Context(generators[number], max(1, context.threads // len(views)), progress)
        try:
            grown = _grow_member(recipe.cover, data, views[number], own, with_votes)
        except KeyboardInterrupt:
            stopped.set()
            raise
        progress(1.0)
        return grown

    members, votes = zip(*context.map(grow, range(len(views))), strict=True)
    return Grown(members, votes[0])


def _views(splitter: Splitter, data: TrainingData, context: Context) -> list[View]:
    def split() -> list[View]:
        return list(splitter.split(data, context))

    views = call(splitter, split)
    if not views or not all(isinstance(view, View) for view in views):
        raise broken(splitter, "split must yield at least one View, and nothing else")
    if not 0 <= splitter.quorum <= 1:
        raise broken(splitter, f"its quorum must be from 0 to 1, got {splitter.quorum}")

    def numbers(what: str, given: Array | None, count: int) -> Array | None:
        if given is None:
            return None
        values = np.asarray(given)
        return checked(splitter, f"a view's {what}", values, "iu", (values.size or 1,), (0, count))

    n_inputs = data.n_inputs
    return [
        View(numbers("rows", view.rows, len(data.X)), numbers("columns", view.columns, n_inputs))
        for view in views
    ]


def _grow_member(
    cover: Cover, data: TrainingData, view: View, context: Context, with_votes: bool
) -> tuple[Member, OutOfFold | None]:
    columns = np.arange(data.X.shape[1], dtype=np.int32)
    if view.columns is not None:
        columns = columns[np.isin(data.sources, view.columns)]
        data = attrs.evolve(
            data,
            X=data.X.take(columns, axis=1),
            sources=data.sources[columns],
            is_category=data.is_category[columns],
        )
    if view.rows is not None:
        data = attrs.evolve(data, X=data.X.take(view.rows, axis=0), y=data.y[view.rows])
    votes = None
    if with_votes and isinstance(cover, VotesOutOfFold):
        voter, votes = call(cover, cover.grow_and_vote, data, context)
    else:
        voter = call(cover, cover.grow, data, context)
    require_declared(cover, "grow", voter, cover.state_class())
    return Member(voter, columns), votes
