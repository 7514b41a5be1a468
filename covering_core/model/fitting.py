"""From a table and a recipe to a model."""

import functools
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from covering_core.data.encoding import Encoder
from covering_core.data.labels import Target
from covering_core.data.profile import Profile
from covering_core.data.table import Table
from covering_core.interfaces.part import State
from covering_core.interfaces.rejection import LearnsOutOfFold
from covering_core.interfaces.training import Context, TrainingData
from covering_core.interfaces.voter import Member
from covering_core.model.class_weights import ClassWeights, choose
from covering_core.model.committee import Committee
from covering_core.model.digesting import digest_of
from covering_core.model.expectations import Expectations, fingerprint, true_shares
from covering_core.model.fitted import Model, Origin
from covering_core.model.growing import FEW_VOTES, grow_on_table
from covering_core.model.out_of_fold import HeldOut, held_out_votes
from covering_core.parts.contracts import call, require_declared
from covering_core.parts.recipe import Recipe
from covering_core.support.arrays import Array, even_sample
from covering_core.support.errors import InputError, OptionError
from covering_core.support.limits import MAX_ROWS, refuse_past
from covering_core.support.threads import Progress, row_blocks, run_each


def fit_model(
    table: Table,
    target: Target,
    recipe: Recipe,
    seed: int = 0,
    threads: int = 1,
    progress: Progress = lambda done: None,
) -> Model:
    """Fit a model on one machine. The same seed gives the same one at any number of threads."""
    if len(table) != len(target.codes):
        raise InputError(f"X has {len(table):,} rows, but y has {len(target.codes):,} labels")
    refuse_past(len(table), MAX_ROWS, "rows", "fit on a sample, or with Dask")
    table, target = rows_with_weight(table, target, recipe)
    class_rows = _class_rows(target, threads)
    sizes = class_rows
    if target.weights is not None:
        sizes = np.bincount(target.codes, target.weights, len(class_rows))
    class_weights = ClassWeights.of(recipe.class_weight, target.classes, sizes)
    context = Context(np.random.default_rng(seed), threads, progress)
    encoder, data, grown = grow_on_table(recipe, table, target, context)
    return assemble_model(
        recipe=recipe,
        encoder=encoder,
        classes=target.classes,
        origin=Origin(target.name, class_rows, seed),
        class_weights=class_weights,
        sample=(table, target),
        threads=threads,
        partitions=[grown.members],
        data=data,
        held_out=lambda committee: held_out_votes(recipe, table, target, data, grown, context),
    )


def _class_rows(target: Target, threads: int) -> Array:
    """In blocks, since ``bincount`` first copies all its input to a wider type."""
    count = functools.partial(np.bincount, minlength=len(target.classes))
    blocks = [target.codes[rows] for rows in row_blocks(len(target.codes), 1)]
    return np.asarray(np.sum(run_each(count, blocks, threads), axis=0))


def rows_with_weight(table: Table, target: Target, recipe: Recipe) -> tuple[Table, Target]:
    """The rows that weigh anything. Weights that are all equal are no weights."""
    weights = target.weights
    if weights is None:
        return table, target
    if not recipe.cover.takes_weights:
        raise OptionError(f"the cover {recipe.cover.name!r} cannot use sample weights")
    if not weights.any():
        raise InputError("every weight is zero, which leaves no row to fit on")
    if not weights.all():
        table, target = table.take(np.flatnonzero(weights)), target.take(np.flatnonzero(weights))
    return table, target if np.ptp(weights[weights > 0]) else attrs.evolve(target, weights=None)


def assemble_model(
    *,
    recipe: Recipe,
    encoder: Encoder,
    classes: Array,
    origin: Origin,
    class_weights: ClassWeights | None = None,
    sample: tuple[Table, Target] | None = None,
    threads: int = 1,
    partitions: Sequence[tuple[Member, ...]],
    data: TrainingData,
    held_out: Callable[[Committee], HeldOut | None],
) -> Model:
    """Join grown voters into a committee, and fit the strategy: on one machine and on Dask.

    The strategy learns from ``data``, or from ``held_out`` if it asks for out-of-fold votes.
    The profile and the digest come from ``sample``.
    """
    committee, strategy = Committee.of(recipe, partitions, len(classes)), recipe.rejection
    state: State | None
    votes, expectations = held_out(committee), Expectations()
    if votes is not None and len(votes.y):
        rows, some = votes.rows, even_sample(len(votes.y), 5 * FEW_VOTES)
        shares = true_shares(rows.weights[some], votes.y[some])
        expectations = Expectations(coverage=float(rows.covered.mean()), true_shares=shares)
    if isinstance(strategy, LearnsOutOfFold):
        assert votes is not None
        rows = attrs.evolve(votes.rows, labels=choose(votes.rows.weights, class_weights))
        state = call(strategy, strategy.fit_out_of_fold, rows, votes.y)
    else:
        state = call(strategy, strategy.fit, data, committee.members)
    require_declared(strategy, "fit", state, strategy.state_class() or type(None))
    model = Model(recipe, encoder, classes, committee, state, origin, class_weights, expectations)
    return _described(model, *sample, threads) if sample else model


def _described(model: Model, table: Table, target: Target, threads: int) -> Model:
    """With what it keeps of these rows, to watch new ones and to explain itself."""
    profile = Profile.of(table, target.groups, model.origin.seed)
    expectations = attrs.evolve(model.expectations, profile=profile, fingerprint=fingerprint(table))
    digest = digest_of(model, table, target, threads) if model.is_ensemble else None
    return attrs.evolve(model, expectations=expectations, digest=digest)
