"""Measuring a recipe by cross-validation, or a model on a test table."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np

from covering_core.data.dataset import Dataset
from covering_core.data.labels import Target
from covering_core.data.table import Table
from covering_core.evaluation.folds import Fold
from covering_core.evaluation.scores import Scored, scored_rows
from covering_core.interfaces.capabilities import HasRegions
from covering_core.interfaces.rejection import Budget, Costs
from covering_core.interfaces.tree import depths_of
from covering_core.model.fitted import REJECTED, Model, Verdicts
from covering_core.model.fitting import fit_model
from covering_core.model.notices import leak_warnings
from covering_core.model.out_of_fold import as_independent
from covering_core.parts.recipe import Recipe
from covering_core.support.arrays import Array, Bools, Floats, even_sample
from covering_core.support.threads import Progress

_RECALL_ROWS = 5000


class Candidates(NamedTuple):
    """The scored rows as an error budget would see them: as many as they are worth."""

    confidence: Floats
    wrong: Bools
    covered: Bools


@attrs.frozen(eq=False)
class Trial:
    """One model's verdicts on rows whose classes are known."""

    rows: Array
    """Their numbers in the table."""
    truth: Array
    weights: Floats
    verdicts: Verdicts
    scored: Scored
    """For a rejected row, the probabilities are the vote's."""
    candidates: Candidates
    forced: Array
    """Where there are costs: the codes, if every row had to get a label."""
    budget: Budget | None
    costs: Costs | None
    leaks: list[str]
    has_regions: bool
    regions: float | None
    height: float | None
    views: int
    training_recall: float | None = None
    fit_seconds: float | None = None
    decide_seconds: float | None = None
    member_votes: Array | None = None
    """For two classes, each member's class for each row or -1: alone, and with the strategy."""


def has_regions(model: Model) -> bool:
    return isinstance(model.committee.members[0].tree, HasRegions)


def tree_size(model: Model) -> tuple[float | None, float | None]:
    """The mean number of regions and height of the views' voters, or else of the model's rules."""
    trees = [each.tree for each in model.committee.members if isinstance(each.tree, HasRegions)]
    if model.surrogate and not trees:
        return float(len(model.surrogate.rules)), float(max(map(len, model.surrogate.rules)))
    heights = [float(depths_of(tree.parents()).max()) for tree in trees]
    return mean_of([len(tree.counts) for tree in trees]), mean_of(heights)


def try_model(
    model: Model, table: Table, target: Target, threads: int, *, by_member: bool = False
) -> Trial:
    """Decide a table. A class past the model's is one that it never saw."""
    started = time.perf_counter()
    verdicts = model.decide(table, threads)
    seconds, votes = time.perf_counter() - started, None
    if by_member and len(model.classes) == 2 and len(model.committee.members) > 1:
        block, committee = model.encoder.encode_all(table), model.committee
        cast = (committee.vote_of(member, member.view(block.X)) for member in committee.members)
        alone = np.array([np.where(v.covered, v.weights.argmax(axis=1), -1) for v in cast], np.int8)
        shares, answered = model.fall_back(block, np.arange(len(table)))
        fallback = np.where(answered, shares.argmax(axis=1), -1).astype(np.int8)
        votes = np.array([alone, np.where(alone < 0, fallback, alone)])
    trial = trial_of(model, table, target, verdicts, threads)
    return attrs.evolve(trial, decide_seconds=seconds, member_votes=votes)


def trial_of(model: Model, table: Table, target: Target, verdicts: Verdicts, threads: int) -> Trial:
    """The same, of a table that has been decided."""
    rows = scored_rows(len(table), len(model.classes))
    some, rejected = table.take(rows), np.flatnonzero(verdicts.status[rows] == REJECTED)
    shares = model.probabilities(some, threads)
    shares[rejected] = model.votes(some.take(rejected), threads)
    labels = model.labels_of(shares)
    confidence = shares[np.arange(len(shares)), labels]
    weights = np.ones(len(table)) if target.weights is None else target.weights
    wrong, covered = labels != target.codes[rows], verdicts.covered[rows]
    design = Dataset.of(some, attrs.evolve(target.take(rows), times=None)).design
    worth = as_independent(design, confidence * covered, wrong)
    numbers, forced = np.arange(len(table)), verdicts.codes.copy()
    if model.costs and (referred := np.flatnonzero(forced < 0)).size:
        forced[referred] = model.labels_of(model.votes(table.take(referred), threads))
    return Trial(
        numbers,
        target.codes,
        weights,
        verdicts,
        Scored(target.codes[rows], shares, weights[rows], numbers[rows]),
        Candidates(confidence[worth], wrong[worth], covered[worth]),
        forced,
        model.budget,
        model.costs,
        leak_warnings(model),
        has_regions(model),
        *tree_size(model),
        len(model.committee.members),
    )


def cross_validate(
    table: Table,
    target: Target,
    recipe: Recipe,
    folds: Sequence[Fold],
    seed: int = 0,
    threads: int = 1,
    progress: Progress = lambda done: None,
    *,
    by_member: bool = False,
    recall: bool = True,
) -> list[Trial]:
    """Fit and try a model on each fold. Encoding too is learned from the training rows alone."""
    trials: list[Trial] = []
    for train, test in folds:
        started = time.perf_counter()
        model = fit_model(
            table.take(train),
            target.take(train),
            recipe,
            seed + len(trials),
            threads,
            lambda done: progress((len(trials) + done) / len(folds)),
        )
        seconds = time.perf_counter() - started
        recalled, schema = None, model.encoder.schema
        if recall:
            seen = train[even_sample(len(train), _RECALL_ROWS)]
            codes = np.append(np.arange(len(target.classes)), -1)
            found, known = (
                model.predict(table.take(seen).recoded(schema), codes, threads),
                target.take(seen),
            )
            recalled = mean_of(found == known.codes, known.weights)
        new = table.take(test).recoded(schema)
        trial = try_model(model, new, target.take(test), threads, by_member=by_member)
        scored = trial.scored._replace(rows=test[trial.scored.rows])
        trials.append(
            attrs.evolve(
                trial, rows=test, scored=scored, training_recall=recalled, fit_seconds=seconds
            )
        )
    return trials


def combined_coverage(
    table: Table, target: Target, recipe: Recipe, seed: int, threads: int, progress: Progress
) -> float | None:
    """The share of new rows that all views together cover, by a trial fit without an eighth."""
    design = Dataset.of(table, target, threads).design
    kept_back = design.folds(max(8, len(table) // 5000), np.random.default_rng(seed)) == 0
    test, train = np.flatnonzero(kept_back), np.flatnonzero(~kept_back)
    if not train.size:
        return None
    trial = fit_model(table.take(train), target.take(train), recipe, seed, threads, progress)
    verdicts = trial.decide(table.take(test).recoded(trial.encoder.schema), threads)
    return mean_of(verdicts.covered, design.row_weights[test])


def mean_of(
    values: Floats | Array | Sequence[float | None], weights: Floats | None = None
) -> float | None:
    """None where there are no values, or they are unknown."""
    if not len(values) or values[0] is None:
        return None
    return float(np.average(np.asarray(values), weights=weights))
