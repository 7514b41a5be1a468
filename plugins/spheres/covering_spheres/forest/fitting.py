"""Fitting a forest from start to end: grow the trees, blend them, then calibrate the whole."""

from typing import NamedTuple

import attrs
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
from covering_spheres.copies import count_conflicts, with_copies_grouped
from covering_spheres.forest import calibration
from covering_spheres.forest.bagged import BaggedTrees
from covering_spheres.forest.bagging import BaggedTree, TrainingSet, grow_trees, total_gains
from covering_spheres.forest.balls import BROAD, COLUMN_MASK
from covering_spheres.forest.calibration import Blend
from covering_spheres.forest.voter import Forest
from covering_spheres.neighbours import NeighbourIndex, rows_to_index
from covering_spheres.novelty.conformal import HeldOutVotes, calibrate_novelty
from covering_spheres.units import Units


class Bagged(NamedTuple):
    """Trees, and their out-of-bag votes on the calibration rows."""

    trees: BaggedTrees
    rows: Array
    shares: Array
    training: TrainingSet

    @property
    def probabilities(self) -> Floats:
        return calibration.temper(self.shares, self.trees.power, self.trees.floor)


def bag(
    data: TrainingData, units: Units, context: Context, *, max_rows: int, n_trees: int | None = None
) -> Bagged:
    """Grow the trees, and choose how they vote."""
    n_rows, n_columns = data.X.shape
    if n_columns > COLUMN_MASK:
        raise InputError(f"a forest takes up to {COLUMN_MASK:,} encoded columns, not {n_columns:,}")
    n_trees = n_trees or (
        tuning.SMALL_TABLE_TREES if n_rows < tuning.SMALL_TABLE_ROWS else tuning.TREES
    )
    n_bytes = n_trees * min(n_rows, max_rows) * tuning.BYTES_PER_TREE_ROW
    require_memory(n_bytes, "the forest", "use sphere-forest with fewer trees or tree_rows")
    training = TrainingSet.of(data, units, context)
    trees = grow_trees(training, n_trees=n_trees, max_rows=max_rows, context=context)
    blend = calibration.blend_trees(
        [tree.votes for tree in trees], data.y[training.calibration_rows]
    )
    rows = training.calibration_rows[blend.positions]
    tempering = calibration.best_tempering(blend.shares, data.y[rows])
    return Bagged(_joined(trees, units, blend, *tempering), rows, blend.shares, training)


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
    bagged = bag(data, units, context, max_rows=max_rows, n_trees=n_trees)
    bagged, neighbours, weight = _with_neighbours(bagged, context)
    firsts = bagged.training.first_copies
    data = with_copies_grouped(data, firsts)
    # A copy has its first's vote, and counts again, as it will among new rows.
    places = np.full(len(firsts), -1)
    places[bagged.rows] = np.arange(len(bagged.rows))
    rows = np.flatnonzero(places[firsts] >= 0)
    rows = context.rng.choice(rows, min(len(rows), 2 * len(bagged.rows)), replace=False)
    probabilities = bagged.probabilities[places[firsts[rows]]]
    votes = HeldOutVotes(rows, probabilities, tuning.LEAST_BAGGED_DOUBT)
    novelty, out_of_fold = calibrate_novelty(data, units, votes, coverage, context, n_votes)
    forest = Forest(
        trees=bagged.trees,
        neighbour_weight=weight,
        neighbours=neighbours,
        strangeness=novelty,
        n_conflicts=count_conflicts(firsts, data),
    )
    _ = forest.trees.predictor  # laid out now, so that the first prediction is as quick as any
    return forest, out_of_fold


def _with_neighbours(
    bagged: Bagged, context: Context
) -> tuple[Bagged, NeighbourIndex | None, float]:
    """Give the nearest training row a weight, and keep such rows, if that improves the votes."""
    training, trees = bagged.training, bagged.trees
    Z, y = training.Z, training.y[bagged.rows]
    affordable = int(trees.terms.size * tuning.INDEX_SIZE_RATIO) // Z.shape[1]
    n_wanted = min(tuning.MAX_INDEX_ROWS, max(affordable, tuning.MIN_INDEX_ROWS))
    indexed = rows_to_index(training.distinct_rows, training.y, n_wanted, context)
    index, order = NeighbourIndex.of(Z[indexed], training.y[indexed], context)
    places = np.full(len(Z), -1, np.int32)
    places[indexed[order]] = np.arange(len(order))
    parts = np.array_split(bagged.rows, context.threads)
    labels = np.concatenate(
        context.map(lambda rows: index.search(Z[rows], places[rows]).labels, parts)
    )
    weight = calibration.best_neighbour_weight(bagged.shares, labels, y) if len(order) > 1 else 0.0
    if not weight:
        return bagged, None, 0.0
    shares = calibration.with_neighbours(bagged.shares, labels, weight)
    power, floor = calibration.best_tempering(shares, y)
    trees = attrs.evolve(
        trees, tree_weights=trees.tree_weights * (1 - weight), power=power, floor=floor
    )
    return bagged._replace(trees=trees, shares=shares), index, weight


def _joined(
    trees: list[BaggedTree], units: Units, blend: Blend, power: float, floor: float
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
