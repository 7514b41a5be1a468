"""Fitting a forest from start to end: grow the trees, blend them, then calibrate the whole."""

from functools import partial

import attrs
import numpy as np

from covering_core import (
    Array,
    ClassCounts,
    Context,
    Floats,
    InputError,
    OutOfFold,
    Role,
    TrainingData,
    Vote,
    require_memory,
)
from covering_spheres import tuning
from covering_spheres.forest import SphereForest, calibration
from covering_spheres.forest.bagging import BaggedTree, TrainingSet, grow_trees, total_gains
from covering_spheres.forest.balls import BROAD, COLUMN_MASK
from covering_spheres.forest.calibration import Blend
from covering_spheres.forest.voter import Forest
from covering_spheres.neighbours import NeighbourIndex, rows_to_index
from covering_spheres.novelty import (
    Envelope,
    conformal_threshold,
    envelopes,
    nonconformity,
    novelty_of,
)


@attrs.frozen(eq=False, kw_only=True)
class _Calibrated:
    """The fields of a ``Forest`` that follow the blend, and the votes that they give."""

    neighbour_weight: float
    power: float
    floor: float
    envelope: Envelope
    novelty_threshold: float
    out_of_bag: OutOfFold


def fit_forest(
    data: TrainingData, options: SphereForest, context: Context
) -> tuple[Forest, OutOfFold]:
    """The forest, and its out-of-bag votes on the calibration rows."""
    n_rows, n_columns = data.X.shape
    if n_columns > COLUMN_MASK:
        raise InputError(
            f"sphere-forest takes up to {COLUMN_MASK:,} encoded columns, not {n_columns:,}"
        )
    is_small = n_rows < tuning.SMALL_TABLE_ROWS
    n_trees = options.trees or (tuning.SMALL_TABLE_TREES if is_small else tuning.TREES)
    n_bytes = n_trees * min(n_rows, options.tree_rows) * tuning.BYTES_PER_TREE_ROW
    require_memory(n_bytes, "sphere-forest", "lower trees or tree_rows")

    training = TrainingSet.of(data, context)
    trees = grow_trees(training, n_trees=n_trees, max_rows=options.tree_rows, context=context)
    blend = calibration.blend_trees(
        [tree.votes for tree in trees], data.y[training.calibration_rows]
    )
    index = _index_neighbours(training, trees, np.flatnonzero(data.roles == Role.TIME), context)
    calibrated = _calibrate(training, blend, index, options.coverage, context)
    forest = _assemble(training, trees, blend, index, calibrated)
    _ = forest.predictor  # laid out now, so that the first prediction is as quick as any
    return forest, calibrated.out_of_bag


def _index_neighbours(
    training: TrainingSet, trees: list[BaggedTree], ignored: Array, context: Context
) -> NeighbourIndex:
    Z, y, model_size = training.Z, training.y, sum(tree.terms.size for tree in trees)
    rows = rows_to_index(training.distinct_rows, y, model_size, Z.shape[1], context)
    return NeighbourIndex.of(Z[rows], y[rows], ignored, context)


def _calibrate(
    training: TrainingSet, blend: Blend, index: NeighbourIndex, coverage: float, context: Context
) -> _Calibrated:
    """Treat each calibration row as new: unknown to its trees, the index and the envelope."""
    rows = training.calibration_rows[blend.positions]
    Z, y = training.Z[rows], training.y[rows]
    search = partial(index.search, leave_one_out=True)
    found = context.map(search, np.array_split(Z, context.threads))
    distances, labels, _ = map(np.concatenate, zip(*found, strict=True))

    neighbour_weight = calibration.best_neighbour_weight(blend.shares, labels, y)
    shares = calibration.with_neighbours(blend.shares, labels, neighbour_weight)
    power, floor = calibration.best_tempering(shares, y)

    envelope, leave_one_out_envelope = envelopes(training.Z, training.distinct_rows)
    scores, excess = nonconformity(distances, shares), leave_one_out_envelope.excess(Z)
    threshold = conformal_threshold(scores, excess, coverage)
    novelty = novelty_of(scores, excess, threshold)

    probabilities = calibration.temper(shares, power, floor)
    vote = Vote(weights=probabilities, covered=novelty <= 1, novelty=novelty)
    return _Calibrated(
        neighbour_weight=neighbour_weight,
        power=power,
        floor=floor,
        envelope=envelope,
        novelty_threshold=threshold,
        out_of_bag=OutOfFold(rows=rows, vote=vote),
    )


def _assemble(
    training: TrainingSet,
    trees: list[BaggedTree],
    blend: Blend,
    index: NeighbourIndex,
    calibrated: _Calibrated,
) -> Forest:
    # The heavier family votes first, so that prediction can stop sooner.
    trees = sorted(trees, key=lambda tree: (tree.max_terms == BROAD) != (blend.broad_weight > 0.5))
    max_terms = np.array([tree.max_terms for tree in trees], np.int32)
    tree_weights = _tree_weights(max_terms == BROAD, blend.broad_weight)
    return Forest(
        units=training.units,
        node_starts=np.cumsum([0, *(len(tree.n_terms) for tree in trees)], dtype=np.int32),
        max_terms=max_terms,
        n_terms=np.concatenate([tree.n_terms for tree in trees]),
        squared_radii=np.concatenate([tree.squared_radii for tree in trees]),
        terms=np.concatenate([tree.terms for tree in trees]),
        counts=ClassCounts.joined([tree.counts for tree in trees]),
        shrinkage=blend.shrinkage,
        tree_weights=tree_weights * (1 - calibrated.neighbour_weight),
        neighbour_weight=calibrated.neighbour_weight,
        power=calibrated.power,
        floor=calibrated.floor,
        neighbours=index,
        envelope=calibrated.envelope,
        novelty_threshold=calibrated.novelty_threshold,
        gains=total_gains(trees),
        n_conflicts=training.count_conflicts(),
    )


def _tree_weights(is_broad: Array, broad_weight: float) -> Floats:
    """Each family's weight, shared equally among its trees. They sum to 1 even with one family."""
    n_broad, n_sharp = max(is_broad.sum(), 1), max((~is_broad).sum(), 1)
    weights = np.where(is_broad, broad_weight / n_broad, (1 - broad_weight) / n_sharp)
    return np.asarray(weights / weights.sum())
