"""Growing all the trees, each on its own rows, and taking their out-of-bag votes."""

from collections.abc import Iterable
from typing import Self

import attrs
import numpy as np

from covering_core import Array, ClassCounts, Context, Design, Floats, Ints, TrainingData
from covering_spheres import tuning
from covering_spheres.cases import cases_for_balls
from covering_spheres.forest.balls import BROAD, SHARP
from covering_spheres.forest.blending import TreeVotes
from covering_spheres.forest.columns import column_pool, gain_weights, screening_weights
from covering_spheres.forest.descent import Block, landed_leaves
from covering_spheres.forest.grower import SplitSettings, Tree, grow_tree
from covering_spheres.forest.sample import TreeData
from covering_spheres.forest.shrinkage import can_shrink, shrunk_shares
from covering_spheres.rare_classes import oversampling_factors
from covering_spheres.units import Units

_SHRINKAGES = np.array(tuning.SHRINKAGES, np.float32)


@attrs.frozen(eq=False, kw_only=True)
class TrainingSet:
    """The training rows in the forest's units."""

    Z: Array
    design: Design
    n_classes: int
    class_sizes: Array
    cases: Ints
    calibration_rows: Array
    """A sample, which trees vote on out of bag."""

    @classmethod
    def of(cls, data: TrainingData, units: Units, context: Context, n_votes: int) -> Self:
        n_rows, sizes = len(data.y), np.bincount(data.y, minlength=data.n_classes)
        for_rarest = tuning.CALIBRATION_CLASS_ROWS * n_rows // sizes[sizes > 0].min()
        affordable = max(tuning.CALIBRATION_CELLS // data.n_classes, tuning.SEARCH_ROWS)
        n_voted = min(n_rows, max(tuning.CALIBRATION_ROWS, n_votes, for_rarest), affordable)
        return cls(
            Z=units.convert_in_parallel(data.X, context),
            design=data.design,
            n_classes=data.n_classes,
            class_sizes=sizes,
            cases=cases_for_balls(data.design),
            calibration_rows=context.rng.choice(n_rows, n_voted, replace=False),
        )

    @property
    def y(self) -> Ints:
        return self.design.y

    @property
    def weights(self) -> Floats | None:
        return self.design.weights


@attrs.frozen(eq=False, kw_only=True)
class GrownTree:
    """A tree as ``BaggedTrees`` stores it, under the same names, and its out-of-bag votes."""

    max_terms: int
    n_terms: Array
    squared_radii: Array
    terms: Array
    counts: ClassCounts
    gains: Array
    votes: TreeVotes


@attrs.frozen(eq=False, kw_only=True)
class _Plan:
    """What is settled about a tree beforehand, so that threads cannot change the forest."""

    max_terms: int
    n_trials: int
    max_rows: int
    folds: Array
    """Each row's fold."""
    out_of_bag_fold: int
    rng: np.random.Generator


def grow_trees(
    training: TrainingSet, *, n_trees: int, max_rows: int, context: Context
) -> list[GrownTree]:
    """Grow the trees. Among many columns, the later ones favour those that proved useful."""
    n_rows, n_columns = training.Z.shape
    plans = _plan_trees(training, n_trees, max_rows, context.rng)
    screened = screening_weights(training.Z, training.y, training.n_classes)
    n_finished = iter(range(1, n_trees + 1))

    def pool_after(trees: Iterable[Tree | GrownTree]) -> Ints:
        return column_pool(screened + gain_weights(total_gains(trees), n_rows))

    def grow_all(plans: list[_Plan], pool: Ints) -> list[GrownTree]:
        def grow_one(plan: _Plan) -> GrownTree:
            tree = _bagged(_grow(training, plan, pool), training, plan)
            context.progress(next(n_finished) / n_trees)
            return tree

        return context.map(grow_one, plans)

    pool = column_pool(screened)
    if n_columns > tuning.SCOUT_COLUMNS:
        pool = pool_after(_grow_scouts(training, pool, context))
    n_early = tuning.REWEIGHT_AFTER_TREES if n_columns > tuning.REWEIGHT_COLUMNS else n_trees
    early = grow_all(plans[:n_early], pool)
    return early + grow_all(plans[n_early:], pool_after(early))


def total_gains(trees: Iterable[Tree | GrownTree]) -> Array:
    """Each column's gain, over these trees."""
    return np.asarray(np.sum([tree.gains for tree in trees], axis=0))


def _plan_trees(
    training: TrainingSet, n_trees: int, max_rows: int, rng: np.random.Generator
) -> list[_Plan]:
    """Rounds of broad and of sharp trees in turn, each round on folds of its own."""
    plans = []
    for number, own_rng in enumerate(rng.spawn(n_trees)):
        round_number, fold = divmod(number, tuning.FOLDS)
        if fold == 0:
            folds = training.design.folds(tuning.FOLDS, rng)
        is_sharp = round_number % 2
        plan = _Plan(
            max_terms=SHARP if is_sharp else BROAD,
            n_trials=tuning.SHARP_TRIALS if is_sharp else tuning.BROAD_TRIALS,
            max_rows=max_rows,
            folds=folds,
            out_of_bag_fold=fold,
            rng=own_rng,
        )
        plans.append(plan)
    return plans


def _grow_scouts(training: TrainingSet, pool: Ints, context: Context) -> list[Tree]:
    """Small trees that try many columns of a wide table, only to find the useful ones."""
    n_rows, n_columns = training.Z.shape
    one_fold = np.zeros(n_rows, np.uint8)
    plans = [
        _Plan(
            max_terms=SHARP,
            n_trials=min(n_columns, tuning.SCOUT_MAX_TRIALS),
            max_rows=tuning.SCOUT_ROWS,
            folds=one_fold,
            out_of_bag_fold=1,  # which is empty
            rng=rng,
        )
        for rng in context.rng.spawn(tuning.SCOUT_TREES)
    ]
    return context.map(lambda plan: _grow(training, plan, pool), plans)


def _grow(training: TrainingSet, plan: _Plan, pool: Ints) -> Tree:
    table = TreeData(
        cells=training.Z.ravel(), n_columns=training.Z.shape[1], y=training.y, cases=training.cases
    )
    settings = SplitSettings(max_terms=plan.max_terms, n_trials=plan.n_trials, column_pool=pool)
    return grow_tree(table, _in_bag_rows(training, plan), training.n_classes, settings, plan.rng)


def _in_bag_rows(training: TrainingSet, plan: _Plan) -> Ints:
    """The rows of the other folds, or about ``max_rows`` of them, spread evenly over the table.

    Any weights set the chances. A class that would be nearly missed is taken whole, and repeated.
    """
    n_rows, n_folds = len(plan.folds), tuning.FOLDS
    n_drawn = min(n_rows, plan.max_rows * n_folds // (n_folds - 1))
    rows = np.arange(n_rows)
    if n_drawn < n_rows or training.weights is not None:
        places = (np.arange(n_drawn) + plan.rng.random(n_drawn)) / n_drawn
        if training.weights is None:
            rows = (places * n_rows).astype(np.intp)
        else:
            running = np.cumsum(training.weights)
            rows = np.minimum(
                np.searchsorted(running, places * running[-1], side="right"), n_rows - 1
            )
    is_oversampled = oversampling_factors(training.class_sizes * n_drawn / n_rows, n_drawn) > 2
    if is_oversampled.any():
        repeats = (
            tuning.OVERSAMPLED_BAG_SHARE
            * n_drawn
            / is_oversampled.sum()
            / np.maximum(training.class_sizes, 1)
        )
        rare = np.flatnonzero(is_oversampled[training.y])
        copies = rare.repeat(np.maximum(repeats, 1).astype(np.intp)[training.y[rare]])
        rows = np.append(rows[~is_oversampled[training.y[rows]]], copies)
    in_bag = rows[plan.folds[rows] != plan.out_of_bag_fold]
    return (in_bag if in_bag.size else rows).astype(np.int32)


def _bagged(tree: Tree, training: TrainingSet, plan: _Plan) -> GrownTree:
    n_terms, squared_radii, terms = tree.compact()
    return GrownTree(
        max_terms=tree.max_terms,
        n_terms=n_terms,
        squared_radii=squared_radii,
        terms=terms,
        counts=tree.counts,
        gains=tree.gains,
        votes=_out_of_bag_votes(tree, training, plan),
    )


def _out_of_bag_votes(tree: Tree, training: TrainingSet, plan: _Plan) -> TreeVotes:
    """The tree's votes at every shrinkage, or only unshrunk where there are many classes."""
    positions = np.flatnonzero(plan.folds[training.calibration_rows] == plan.out_of_bag_fold)
    block = Block.of(training.Z[training.calibration_rows[positions]])
    leaves = landed_leaves(tree.packed(), block, len(positions))
    counts = tree.counts
    if can_shrink(counts.n_classes):
        shares = shrunk_shares(
            tree.links, counts.starts, counts.classes, counts.counts, _SHRINKAGES
        )
        shares = shares[:, leaves, : counts.n_classes]
    else:
        shares = counts.dense(leaves)[None].astype(np.float32)
        shares /= shares.sum(axis=2, keepdims=True)
    return TreeVotes(is_broad=tree.max_terms == BROAD, positions=positions, shares=shares)
