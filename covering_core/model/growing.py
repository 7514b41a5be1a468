"""Growing a voter on each view of a table."""

import functools
import threading
from typing import NamedTuple

import numpy as np

from covering_core.data.dataset import Dataset
from covering_core.encoding.anomalies import anomalous_if_new
from covering_core.encoding.planning import cross_fit, fit_encoder
from covering_core.encoding.table_encoder import TableEncoder
from covering_core.interfaces.capabilities import OutOfFold, VotesOutOfFold
from covering_core.interfaces.cover import Cover
from covering_core.interfaces.rejection import LearnsOutOfFold
from covering_core.interfaces.splitter import Splitter, View
from covering_core.interfaces.training import LOOKED_UP, Context, TrainingData
from covering_core.interfaces.voter import Member
from covering_core.model.monotone import encoded_directions
from covering_core.parts.contracts import broken, call, checked, require_declared
from covering_core.parts.recipe import Recipe
from covering_core.support.arrays import Array
from covering_core.support.duplicates import first_copies
from covering_core.support.errors import OptionError
from covering_core.support.limits import require_memory
from covering_core.support.messages import Setting

FEW_VOTES, MANY_VOTES = 2000, 50_000
"""The out-of-fold votes that are enough for prediction sets, and for a strategy to learn from."""


class Grown(NamedTuple):
    """The voters of all views."""

    members: tuple[Member, ...]
    out_of_fold: OutOfFold | None = None
    """The cover's own, if it has such votes and there is no splitter."""


def votes_wanted(recipe: Recipe) -> int:
    """How many out-of-fold votes are enough."""
    return MANY_VOTES if isinstance(recipe.rejection, LearnsOutOfFold) else FEW_VOTES


def encoder_for(recipe: Recipe, rows: Dataset, threads: int = 1) -> TableEncoder:
    """The rows' encoder. For a tree of regions, it merges no rows that differ in their labels."""
    table, y, exact = rows.table, rows.design.y, recipe.cover.needs_exact_encoding
    if exact and (drifting := [c.name for c in table.schema.features if c.may_drift]):
        raise OptionError(
            f"the cover {recipe.cover.name!r} fences rows in every column, so it cannot heed ",
            Setting("may_drift"),
            f"; leave {drifting[0]!r} out instead",
        )
    coverage = recipe.cover.target_coverage
    fit = functools.partial(
        fit_encoder, rows, recipe.scaling, threads, exact=exact, coverage=coverage
    )
    encoder = fit()
    if not (exact and any(each.role in LOOKED_UP for each in encoder.outputs)):
        return encoder
    copies = first_copies(encoder.encode_all(table.recoded(encoder.schema), threads).X)
    torn = np.flatnonzero(np.isin(copies, copies[y != y[copies]]))
    if np.array_equal(table.values[torn], table.values[copies[torn]], equal_nan=True):
        return encoder
    return fit(one_to_one=True)


def training_data(
    recipe: Recipe, encoder: TableEncoder, rows: Dataset, context: Context
) -> TrainingData:
    """Encode rows for the parts, if there is room for them and for their working copies."""
    require_memory(
        len(rows) * (16 * encoder.width + 32),
        f"fitting {len(rows):,} rows of {encoder.width:,} encoded columns",
        "use fewer rows or columns, or fit with Dask",
    )
    rows, design = rows.recoded(encoder.schema), rows.design
    X, anomalies = encoder.encode_all(rows.table, context.threads)
    if not recipe.cover.needs_exact_encoding:
        cross_fit(encoder, rows, X, context.rng)
    return TrainingData(
        X,
        design.y,
        len(rows.classes),
        encoder.sources,
        np.array([output.role for output in encoder.outputs], np.int32),
        weights=design.weights,
        groups=design.blocks,
        may_drift=np.array([c.may_drift for c in encoder.schema.features])[encoder.sources],
        monotone=encoded_directions(encoder),
        cases=design.cases,
        anomalous=(anomalies > 0) | anomalous_if_new(encoder, rows),
    )


def grow_members(recipe: Recipe, data: TrainingData, context: Context) -> Grown:
    """Grow a voter on each view."""
    views = _views(recipe.splitter, data, context) if recipe.splitter else [View()]
    n_votes = 0 if recipe.splitter else votes_wanted(recipe)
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
            grown = _grow_member(recipe.cover, data, views[number], own, n_votes)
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
    cover: Cover, data: TrainingData, view: View, context: Context, n_votes: int
) -> tuple[Member, OutOfFold | None]:
    columns = np.arange(data.X.shape[1], dtype=np.int32)
    if view.columns is not None:
        columns = columns[np.isin(data.sources, view.columns)]
        data = data.with_columns(columns)
    if view.rows is not None:
        data = data.with_rows(view.rows)
    votes = None
    if n_votes and isinstance(cover, VotesOutOfFold):
        voter, votes = call(cover, cover.grow_and_vote, data, context, n_votes)
    else:
        voter = call(cover, cover.grow, data, context)
    require_declared(cover, "grow", voter, cover.state_class())
    return Member(voter, columns), votes
