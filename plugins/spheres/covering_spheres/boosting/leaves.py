"""Giving a tree's leaves their values, by a Newton step on all of a booster's rows."""

from typing import NamedTuple, Self

import numpy as np

from covering_core import Array, kernel
from covering_spheres import tuning
from covering_spheres.boosting.isotonic import has_direction, put_in_order
from covering_spheres.boosting.leaf_numbers import as_leaves, as_numbers, look_up
from covering_spheres.boosting.loss import FINAL, Fit, sum_derivatives, update_softmax
from covering_spheres.boosting.trees import DEPTH, LEAVES, Trees, lay_out, leaves_of
from covering_spheres.simd import QUAD, WIDE, aligned_zeros, load_wide, store

_UPDATE_ROWS = 1024
"""The rows whose softmax is taken while they are still in the first cache."""


class LeafWorkspace(NamedTuple):
    """What fitting leaves works in. Node ``2**level + leaf`` is that leaf of a tree cut short."""

    leaves: Array
    """By row."""
    sums: Array
    """By node: a quad of derivatives."""
    steps: Array
    """By node."""
    values: Array
    """By set of scores, output and leaf."""
    scratch: Array
    directions: Array
    """By level: the sign that its answer must have in the scores, or zero for any."""
    pulls: Array
    """By level and leaf, for ``put_in_order``; and last each leaf's weight."""

    @classmethod
    def of(cls, n_rows: int, n_outputs: int) -> Self:
        return cls(
            leaves=aligned_zeros(n_rows),
            sums=aligned_zeros(2 * LEAVES, QUAD),
            steps=np.zeros(2 * LEAVES),
            values=aligned_zeros(2, n_outputs, LEAVES),
            scratch=aligned_zeros(WIDE),
            directions=np.zeros(DEPTH, np.int32),
            pulls=np.zeros((DEPTH + 1, LEAVES)),
        )


@kernel(inline=True)
def _newton_steps(which: int, depth: int, rate: float, work: LeafWorkspace, values: Array) -> None:
    """Each node's step is ridged toward a share of its parent's, which a small leaf follows."""
    sums, steps, ridge = work.sums, work.steps, tuning.LEAF_RIDGE
    for level in range(depth + 1):
        size = 1 << level
        for leaf in range(size):
            parent = steps[size // 2 + (leaf & (size // 2 - 1))] if level else 0.0
            residual, hessian = sums[size + leaf, 2 * which], sums[size + leaf, 2 * which + 1]
            steps[size + leaf] = (residual + ridge * tuning.PARENT_SHARE * parent) / (
                hessian + ridge
            )
    if has_direction(work.directions):
        weights = work.pulls[DEPTH]
        for leaf in range(1 << depth):
            weights[leaf] = sums[(1 << depth) + leaf, 2 * which + 1] + ridge
        put_in_order(
            steps[1 << depth : 2 << depth], weights, work.directions[:depth], work.pulls[:DEPTH]
        )
    for leaf in range(1 << depth):
        step = rate * steps[(1 << depth) + leaf]
        values[leaf] = min(max(step, -tuning.MAX_STEP), tuning.MAX_STEP)


@kernel()
def fit_leaves(
    features: Array,
    start: int,
    trees: Trees,
    tree: int,
    depth: int,
    rate: float,
    fit: Fit,
    work: LeafWorkspace,
) -> None:
    """Set the values of a tree whose splits are chosen, and add them to the scores."""
    (_, outputs, n_rows), leaves, sums = fit.scores.shape, work.leaves, work.sums
    for row in range(0, n_rows, WIDE):
        store(leaves, row, as_numbers(leaves_of(features, start + row, trees, tree)))
    for output in range(outputs):
        sums[:] = 0
        sum_derivatives(fit, output, leaves, work.scratch, sums[1 << depth :])
        for level in range(depth - 1, -1, -1):
            for node in range(1 << level, 2 << level):
                for part in range(QUAD):
                    sums[node, part] = (
                        sums[node + (1 << level), part] + sums[node + (2 << level), part]
                    )
        for which in range(2):
            _newton_steps(which, depth, rate, work, work.values[which, output])
        for leaf in range(1 << depth):
            trees.values[tree, output, leaf] = work.values[FINAL, output, leaf]
    lay_out(work.values)
    for first in range(0, n_rows, _UPDATE_ROWS):
        stop = min(first + _UPDATE_ROWS, n_rows)
        for line in range(2 * outputs):
            for row in range(first, stop, WIDE):
                at = line * n_rows + row
                steps = look_up(work.values, line * LEAVES, as_leaves(load_wide(leaves, row)))
                store(fit.scores, at, load_wide(fit.scores, at) + steps)
        update_softmax(fit, first, stop)
