"""The forest in numpy that an exporter can trace: all trees take each step down together."""

import numpy as np

from covering_core import Array, Floats, depths_of, gather
from covering_spheres.forest.bagged import BaggedTrees
from covering_spheres.forest.balls import CENTRE, SCALE, columns_of
from covering_spheres.forest.blending import temper
from covering_spheres.forest.shrinkage import can_shrink


def trace_forest(trees: BaggedTrees, X: Floats) -> Floats:
    """The probabilities."""
    Z, has_ball = trees.units.trace(X), trees.n_terms > 0
    family = trees.max_terms.repeat(np.diff(trees.node_starts))
    weights = trees.tree_weights.repeat(np.diff(trees.node_starts)).astype(np.float32)
    parts = []
    for most in np.unique(trees.max_terms[trees.tree_weights > 0]).tolist():
        balls, leaves = (np.flatnonzero((family == most) & own) for own in (has_ball, ~has_ball))
        values = _leaf_shares(trees, leaves) * weights[leaves, None]
        parts.append(gather(values, _descend(trees, Z, balls, leaves, most)).sum(axis=1))
    return temper(sum(parts[1:], parts[0]), trees.power, trees.floor)


def _descend(trees: BaggedTrees, Z: Array, balls: Array, leaves: Array, most: int) -> Array:
    """Rows by the trees of one family: the place among these leaves at which each row lands.

    Their nodes are numbered anew, with the leaves last. A leaf is its own child.
    """
    nodes, parents = np.r_[balls, leaves], trees.parents
    numbers = np.empty(len(parents), np.int64)
    numbers[nodes] = np.arange(len(nodes))
    children = np.r_[np.sort(nodes[parents[nodes] >= 0]), leaves.repeat(2)]
    children = numbers[children].reshape(-1, 2).T.ravel()
    used = np.arange(most) < trees.n_terms[balls, None]
    firsts = (np.cumsum(trees.n_terms, dtype=np.int64) - trees.n_terms)[balls, None]
    terms = np.zeros((len(balls) + 1, most, 2), np.float32)
    terms[:-1][used] = trees.terms[(firsts + np.arange(most))[used]]
    radii = np.append(trees.squared_radii[np.cumsum(trees.n_terms > 0)[balls] - 1], np.float32(0))
    roots = numbers[np.sort(nodes[parents[nodes] < 0])]
    at: Array = (0 * Z[:, :1]).astype(np.int64) + roots
    tables = columns_of(terms[..., SCALE]).astype(np.int64), terms[..., CENTRE], terms[..., SCALE]
    once: list[Array] = [np.asarray(each, like=Z) for each in (*tables, radii, children)]
    columns, centres, scales, radii, children = once
    for _ in range(depths_of(parents)[nodes].max() - 1):
        ball = np.minimum(at, len(balls))
        cells = np.take_along_axis(Z, columns[ball].reshape(-1, len(roots) * most), axis=1)
        gaps = (cells.reshape(-1, len(roots), most) - centres[ball]) * scales[ball]
        at = children[at + (np.vecdot(gaps, gaps) > radii[ball]) * len(nodes)]
    landed: Array = at - len(balls)
    return landed


def _leaf_shares(trees: BaggedTrees, leaves: Array) -> Array:
    found, n_classes = trees.predictor, trees.counts.n_classes
    if can_shrink(n_classes):
        places = found.value_rows[leaves, None] * n_classes + np.arange(n_classes)
        return np.asarray(found.leaf_values[places])
    return np.asarray(trees.counts.dense(leaves) / trees.counts.support[leaves, None], np.float32)
