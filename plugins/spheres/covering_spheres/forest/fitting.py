"""Fitting a forest from start to end: grow the trees, blend them, then calibrate the whole."""

from typing import NamedTuple

import numpy as np

from covering_core import (
    Array,
    ClassCounts,
    Context,
    Floats,
    InputError,
    OutOfFold,
    TrainingData,
    require_memory,
)
from covering_spheres import tuning
from covering_spheres.calibration import HeldOutVotes, calibrate, fit_calibration
from covering_spheres.conflicts import count_conflicts
from covering_spheres.forest.bagged import BaggedTrees
from covering_spheres.forest.bagging import GrownTree, TrainingSet, grow_trees, total_gains
from covering_spheres.forest.balls import BROAD, COLUMN_MASK
from covering_spheres.forest.blending import Blend, best_tempering, blend_trees, temper
from covering_spheres.forest.voter import Forest
from covering_spheres.novelty.conformal import calibrate_novelty
from covering_spheres.units import Units


class BaggingResult(NamedTuple):
    """Trees, and their out-of-bag votes on the calibration rows."""

    trees: BaggedTrees
    votes: HeldOutVotes


def bag(
    data: TrainingData,
    units: Units,
    context: Context,
    *,
    max_rows: int,
    n_votes: int,
    n_trees: int | None = None,
) -> BaggingResult:
    """Grow the trees, and choose how they vote."""
    n_rows, n_columns = data.X.shape
    if n_columns > COLUMN_MASK:
        raise InputError(f"a forest takes up to {COLUMN_MASK:,} encoded columns, not {n_columns:,}")
    n_trees = n_trees or (
        tuning.SMALL_TABLE_TREES if n_rows < tuning.SMALL_TABLE_ROWS else tuning.TREES
    )
    n_bytes = n_trees * min(n_rows, max_rows) * tuning.BYTES_PER_TREE_ROW
    require_memory(n_bytes, "the forest", "use sphere-forest with fewer trees or tree_rows")
    training = TrainingSet.of(data, units, context, n_votes)
    trees = grow_trees(training, n_trees=n_trees, max_rows=max_rows, context=context)
    rows = training.calibration_rows
    blend = blend_trees([tree.votes for tree in trees], data.design.take(rows))
    rows = rows[blend.positions]
    tempering = best_tempering(blend.shares, data.design.take(rows))
    votes = HeldOutVotes(rows, temper(blend.shares, *tempering))
    return BaggingResult(_joined(trees, units, blend, *tempering), votes)


def fit_forest(
    data: TrainingData,
    context: Context,
    *,
    n_trees: int | None,
    max_rows: int,
    coverage: float,
    n_votes: int,
) -> tuple[Forest, OutOfFold]:
    """The forest, and its out-of-bag votes."""
    units = Units.of(data.X)
    trees, votes = bag(data, units, context, max_rows=max_rows, n_votes=n_votes, n_trees=n_trees)
    calibration, votes = fit_calibration(votes, data.design)
    novelty, out_of_fold = calibrate_novelty(
        data,
        votes,
        lambda X: calibrate(trees.probabilities(X), calibration),
        context,
        coverage=coverage,
        least_doubt=tuning.LEAST_BAGGED_DOUBT,
        n_votes=n_votes,
    )
    n_conflicts = count_conflicts(data, context.threads)
    forest = Forest(
        trees=trees, calibration=calibration, strangeness=novelty, n_conflicts=n_conflicts
    )
    return forest, out_of_fold


def _joined(
    trees: list[GrownTree], units: Units, blend: Blend, power: float, floor: float
) -> BaggedTrees:
    # The heavier family votes first, so that prediction can stop sooner.
    trees = sorted(trees, key=lambda tree: (tree.max_terms == BROAD) != (blend.broad_weight > 0.5))
    max_terms = np.array([tree.max_terms for tree in trees], np.int32)
    return BaggedTrees(
        units=units,
        node_starts=np.cumsum([0, *(len(tree.n_terms) for tree in trees)], dtype=np.int32),
        max_terms=max_terms,
        n_terms=np.concatenate([tree.n_terms for tree in trees]),
        squared_radii=np.concatenate([tree.squared_radii for tree in trees]),
        terms=np.concatenate([tree.terms for tree in trees]),
        counts=ClassCounts.joined([tree.counts for tree in trees]),
        shrinkage=blend.shrinkage,
        tree_weights=_tree_weights(max_terms == BROAD, blend.broad_weight),
        power=power,
        floor=floor,
        gains=total_gains(trees),
    )


def _tree_weights(is_broad: Array, broad_weight: float) -> Floats:
    """Each family's weight, shared equally among its trees. They sum to 1 even with one family."""
    n_broad, n_sharp = max(is_broad.sum(), 1), max((~is_broad).sum(), 1)
    weights = np.where(is_broad, broad_weight / n_broad, (1 - broad_weight) / n_sharp)
    return np.asarray(weights / weights.sum())
