"""From a table and a recipe to a model."""

import functools
from collections.abc import Sequence

import attrs
import numpy as np

from covering_core.data.aggregated import counts_as_rows
from covering_core.data.dataset import Dataset
from covering_core.data.labels import Target
from covering_core.data.profile import Profile
from covering_core.data.table import Table
from covering_core.data.times import with_advancing_columns
from covering_core.encoding.table_encoder import TableEncoder
from covering_core.interfaces.part import State
from covering_core.interfaces.rejection import LearnsOutOfFold
from covering_core.interfaces.training import Context, TrainingData
from covering_core.interfaces.voter import Member
from covering_core.model.class_weights import ClassWeights, choose
from covering_core.model.committee import Committee
from covering_core.model.expectations import (
    Answers,
    Expectations,
    fingerprint,
    is_guessing,
    true_shares,
)
from covering_core.model.fitted import Model, Origin
from covering_core.model.growing import (
    FEW_VOTES,
    encoder_for,
    grow_members,
    training_data,
)
from covering_core.model.leaks import find_leaks
from covering_core.model.monotone import require_monotone
from covering_core.model.out_of_fold import HeldOut, held_out_votes
from covering_core.model.summarising import fit_surrogate, leading_features
from covering_core.parts.contracts import call, require_declared
from covering_core.parts.recipe import Recipe
from covering_core.support.arrays import Array, even_sample
from covering_core.support.errors import InputError, OptionError
from covering_core.support.limits import MAX_ROWS, refuse_past
from covering_core.support.threads import Progress, row_blocks, run_each

_SUSPECTS = 5
"""A column that gives the label away is among the few that a cover relies on most."""
_CHECKED_ROWS = 1000
"""Sets must hold the class of so many training rows as often as that of held-out ones. Those had
other voters, and where many rows get one vote, a hair's difference would leave them all out."""


def fit_model(
    table: Table,
    target: Target,
    recipe: Recipe,
    seed: int = 0,
    threads: int = 1,
    progress: Progress = lambda done: None,
) -> Model:
    """Fit a model on one machine. The same seed gives the same one at any number of threads."""
    rows = dataset_for(recipe, table, target, threads)
    class_rows = sizes = _class_rows(target, threads)
    if target.weights is not None:
        sizes = np.bincount(rows.design.y, rows.design.weights, len(class_rows))
    class_weights = ClassWeights.of(recipe.class_weight, target.classes, sizes)
    context = Context(np.random.default_rng(seed), threads, progress)
    encoder = encoder_for(recipe, rows, threads)
    rows = rows.recoded(encoder.schema)
    data = training_data(recipe, encoder, rows, context)
    grown = grow_members(recipe, data, context)
    has_votes = grown.out_of_fold is not None or isinstance(recipe.rejection, LearnsOutOfFold)
    return assemble_model(
        recipe=recipe,
        encoder=encoder,
        classes=target.classes,
        origin=Origin(target.name, class_rows, sizes / sizes.sum(), seed),
        class_weights=class_weights,
        sample=rows,
        threads=threads,
        partitions=[grown.members],
        data=data,
        votes=held_out_votes(recipe, rows, data, grown, context) if has_votes else None,
    )


def dataset_for(recipe: Recipe, table: Table, target: Target, threads: int = 1) -> Dataset:
    """The rows as a fit of this recipe sees them, if it can use what is said of them."""
    if len(table) != len(target.codes):
        raise InputError(f"X has {len(table):,} rows, but y has {len(target.codes):,} labels")
    refuse_past(len(table), MAX_ROWS, "rows", "fit on a sample, or with Dask")
    if target.weights is not None and not recipe.cover.takes_weights:
        raise OptionError(f"the cover {recipe.cover.name!r} cannot use sample weights")
    require_monotone(recipe, table.schema, len(target.classes))
    if target.times is not None and not recipe.cover.needs_exact_encoding:
        table = with_advancing_columns(table, target.times)
    return Dataset.of(*counts_as_rows(table, target)[:2], threads)


def _class_rows(target: Target, threads: int) -> Array:
    """In blocks, since ``bincount`` first copies all its input to a wider type."""
    count = functools.partial(np.bincount, minlength=len(target.classes))
    blocks = [target.codes[rows] for rows in row_blocks(len(target.codes), 1)]
    return np.asarray(np.sum(run_each(count, blocks, threads), axis=0))


def assemble_model(
    *,
    recipe: Recipe,
    encoder: TableEncoder,
    classes: Array,
    origin: Origin,
    class_weights: ClassWeights | None = None,
    sample: Dataset | None = None,
    threads: int = 1,
    partitions: Sequence[tuple[Member, ...]],
    data: TrainingData,
    votes: HeldOut | None,
) -> Model:
    """Join grown voters into a committee, and fit the strategy: on one machine and on Dask.

    The strategy learns from ``data``, or from ``votes`` if it asks for those.
    The profile and the surrogate come from ``sample``.
    """
    committee, strategy = Committee.of(recipe, partitions, len(classes)), recipe.rejection
    state: State | None
    expectations = Expectations()
    if votes is not None and len(votes.y):
        rows, some = votes.rows, even_sample(len(votes.y), 5 * FEW_VOTES)
        shares = true_shares(rows.weights[some], votes.y[some])
        # The votes are of the first partition, and any other that judges covers more.
        coverage = float(rows.covered.mean()) if committee.judging == 1 else None
        expectations = Expectations(
            coverage=coverage,
            true_shares=shares,
            is_guessing=is_guessing(rows.weights, votes.y, origin.prior),
        )
    if isinstance(strategy, LearnsOutOfFold):
        assert votes is not None
        rows = attrs.evolve(
            votes.rows,
            labels=choose(votes.rows.weights, class_weights),
            classes=classes.tolist(),
            class_weights=class_weights.weights if class_weights else None,
        )
        state = call(strategy, strategy.fit_out_of_fold, rows, votes.y)
    else:
        state = call(strategy, strategy.fit, data, committee.members)
    require_declared(strategy, "fit", state, strategy.state_class() or type(None))
    model = Model(recipe, encoder, classes, committee, state, origin, class_weights, expectations)
    if votes is not None and len(votes.y):
        answers = Answers.of(model.answers_to(votes.rows), votes.rows.covered, votes.rows.weights)
        model = attrs.evolve(model, expectations=attrs.evolve(expectations, answers=answers))
    return _described(model, sample, data.X, threads) if sample else model


def _described(model: Model, rows: Dataset, X: Array, threads: int) -> Model:
    """With what it keeps of these rows, to watch new ones and to explain itself."""
    mark, encoder = fingerprint(rows.table), model.encoder
    leaks = find_leaks(rows, leading_features(model, _SUSPECTS, len(encoder.names)))
    rows = attrs.evolve(rows, table=encoder.widened(rows.table, X))
    profile = Profile.of(rows, encoder.single, model.origin.seed)
    expectations = attrs.evolve(model.expectations, profile=profile, fingerprint=mark, leaks=leaks)
    if (shares := expectations.true_shares) is not None:
        some = rows.take(rows.design.sample(_CHECKED_ROWS))
        own = true_shares(model.votes(some.table, threads), some.design.y)
        shares = np.minimum(
            shares, own[len(own) * (np.arange(len(shares)) + 1) // (len(shares) + 1)]
        )
        expectations = attrs.evolve(expectations, true_shares=shares)
    surrogate = None if model.committee.lone_tree else fit_surrogate(model, rows, threads)
    return attrs.evolve(model, expectations=expectations, surrogate=surrogate)
