"""Aiming a ball along Fisher's discriminant between the anchor's class and the rival's.

The direction ``d`` solves ``(scatter + ridge * I) d = gap``, in the node's own units.
"""

from typing import Any, TypeAlias

import numpy as np

from covering_core import Array, kernel
from covering_spheres import tuning
from covering_spheres.forest.balls import BROAD
from covering_spheres.forest.sample import SAMPLE_ROWS, Sample, cache_column, dot, local_scale
from covering_spheres.forest.splitting import Split
from covering_spheres.simd import LANES, add_square, load, popcount, store

f32 = np.float32
TINY = f32(1e-30)
"""Starts a sum that will be divided by."""

Fisher: TypeAlias = Any
FISHER = np.dtype(
    [
        ("with_anchor", f32, SAMPLE_ROWS),  # by row: 1 if it is of the anchor's class
        ("with_rival", f32, SAMPLE_ROWS),
        ("residuals", f32, (BROAD, SAMPLE_ROWS)),  # by term and row: from the class mean
        ("scatter", f32, (BROAD, BROAD)),  # within the classes; only the upper triangle
    ]
)


@kernel(inline=True)
def _measure_classes(cells: Array, sample: Sample, split: Split, fisher: Fisher) -> int:
    """Find the gap between the two class means, and the scatter. Returns the rows in both."""
    n_rows, with_anchor, with_rival = sample.n_rows, fisher.with_anchor, fisher.with_rival
    anchor_class, rival_class = sample.classes[split.anchor], sample.classes[split.rival]
    n_anchor = popcount(sample.members[anchor_class])
    n_rival = popcount(sample.members[rival_class])
    for at in range(SAMPLE_ROWS if n_rows > LANES else LANES):
        with_anchor[at] = (sample.classes[at] == anchor_class) & (at < n_rows)
        with_rival[at] = (sample.classes[at] == rival_class) & (at < n_rows)
    for term in range(split.n_terms):
        slot = cache_column(cells, split.columns[term], sample)
        values, residuals = sample.values[slot], fisher.residuals[term]
        anchor_mean = dot(values, with_anchor, n_rows) / f32(n_anchor)
        rival_mean = dot(values, with_rival, n_rows) / f32(n_rival)
        scale = split.scales[term] = local_scale(slot, sample)
        split.origin[term], split.gap[term] = anchor_mean, anchor_mean - rival_mean
        for at in range(0, n_rows, LANES):
            residual = (load(values, at) - anchor_mean) * load(with_anchor, at)
            residual += (load(values, at) - rival_mean) * load(with_rival, at)
            store(residuals, at, residual * scale)
        for other in range(term + 1):
            fisher.scatter[other, term] = dot(residuals, fisher.residuals[other], n_rows)
    return n_anchor + n_rival  # type: ignore[no-any-return]


@kernel(inline=True)
def _solve(matrix: Array, ridge: np.float32, vector: Array, size: int) -> None:
    """Solve in place, by Gaussian elimination on the upper triangle of a symmetric matrix."""
    for pivot in range(size):
        inverse = matrix[pivot, pivot] = f32(1) / (matrix[pivot, pivot] + ridge)
        for row in range(pivot + 1, size):
            factor = matrix[pivot, row] * inverse
            vector[row] -= factor * vector[pivot]
            for column in range(row, size):
                matrix[row, column] -= factor * matrix[pivot, column]
    for row in range(size - 1, -1, -1):
        for column in range(row + 1, size):
            vector[row] -= matrix[row, column] * vector[column]
        vector[row] *= matrix[row, row]


@kernel()
def aim_along_discriminant(cells: Array, sample: Sample, split: Split, fisher: Fisher) -> None:
    """Put the centre on the discriminant through the midpoint of the two class means."""
    n_terms, direction = split.n_terms, split.direction
    n_rows = _measure_classes(cells, sample, split, fisher)

    trace = gap_squared = TINY
    for term in range(n_terms):
        direction[term] = split.gap[term] * split.scales[term]
        gap_squared = add_square(gap_squared, direction[term])
        trace += fisher.scatter[term, term]
    relative_ridge = f32(tuning.RIDGE + tuning.RIDGE_ROWS / n_rows)
    ridge = trace / f32(n_terms) * relative_ridge + f32(tuning.MIN_RIDGE)
    _solve(fisher.scatter, ridge, direction, n_terms)

    solved_squared = TINY
    for term in range(n_terms - 1, -1, -1):
        solved_squared = add_square(solved_squared, direction[term])
    for term in range(n_terms):
        direction[term] *= np.sqrt(gap_squared / solved_squared) / split.scales[term]
