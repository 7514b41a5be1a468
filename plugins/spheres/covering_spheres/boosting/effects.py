"""Random effects: a shrunk score for each cell of a pair of discrete columns.

A tree needs two levels for each cell such as one month and one day, and cannot afford hundreds. So
once the first trees have taken the main trends, the pairs whose cells still differ by more than
chance each get a table, which is refitted between trees. Its ridge is the ratio of the noise to
the variance between its cells.
"""

import itertools
from typing import NamedTuple, Self

import numpy as np

from covering_core import Array, Ints, Role, kernel
from covering_spheres import tuning
from covering_spheres.boosting.binning import Bins
from covering_spheres.boosting.loss import HONEST, Fit, sum_derivatives, update_softmax
from covering_spheres.simd import (
    QUAD,
    WIDE,
    as_int,
    broadcast_wide,
    load_quad,
    load_wide,
    store,
    where_above,
)

_DISCRETE_ROLES = (Role.NUMBER, Role.FREQUENCY, Role.MONTH, Role.WEEKDAY, Role.HOUR)


class EffectGrid(NamedTuple):
    """A row's cell is the sum of the ``strides`` whose features are above their limits."""

    features: Ints
    limits: Array
    strides: Array

    @classmethod
    def of(cls, features: Array, limits: Array, strides: Array) -> Self:
        return cls(features.astype(np.int32), limits.astype(np.float32), strides.astype(np.float32))

    def crossed(self, other: "EffectGrid", other_size: int) -> "EffectGrid":
        return EffectGrid.of(
            *map(np.append, self._replace(strides=self.strides * other_size), other)
        )

    def cells(self, features: Array, start: int, n_rows: int) -> Array:
        cells = np.empty(n_rows, np.float32)
        find_cells(features, start, *self, cells)
        return cells


class Effect(NamedTuple):
    """A pair of columns that has earned a table."""

    grid: EffectGrid
    size: int
    ridge: float


class _Axis(NamedTuple):
    grid: EffectGrid
    size: int
    is_discrete: bool


@kernel()
def find_cells(
    features: Array, start: int, tested: Ints, limits: Array, strides: Array, cells: Array
) -> None:
    """Write the cell of each row from ``start`` on, in an ``EffectGrid``."""
    for row in range(0, len(cells), WIDE):
        total = broadcast_wide(0)
        for step in range(len(tested)):
            values = load_wide(features, tested[step] * features.shape[1] + start + row)
            total = where_above(values, limits[step], total + strides[step], total)
        store(cells, row, total)


def _axes(bins: Bins, sources: Ints, roles: Ints) -> list[_Axis]:
    """The columns as axes: text by its values, few numbers by theirs, and many by a few bins."""
    axes = []
    indicators = np.flatnonzero((roles == Role.INDICATOR) & (bins.sizes > 1))
    for group in np.split(indicators, np.flatnonzero(np.diff(sources[indicators])) + 1):
        if len(group) > 1:
            grid = EffectGrid.of(group, bins.edges[group, 0], np.arange(len(group)))
            axes.append(_Axis(grid, len(group), is_discrete=True))
    for feature in np.flatnonzero(np.isin(roles, _DISCRETE_ROLES) & (bins.sizes > 1)):
        limits = bins.edges[feature, : bins.sizes[feature] - 1]
        is_discrete = len(limits) < tuning.MAX_AXIS_VALUES
        if not is_discrete:
            limits = limits[len(limits) * np.arange(1, tuning.AXIS_BINS) // tuning.AXIS_BINS]
        grid = EffectGrid.of(np.full(len(limits), feature), limits, np.ones(len(limits)))
        axes.append(_Axis(grid, len(limits) + 1, is_discrete))
    return sorted(axes, key=lambda axis: -axis.size)[: tuning.MAX_AXES]


def choose_effects(
    features: Array, bins: Bins, sources: Ints, roles: Ints, fit: Fit
) -> list[Effect]:
    """The pairs, and single columns, whose cells differ in the first booster's residuals."""
    n_rows = min(len(fit.y), tuning.EFFECT_SEARCH_ROWS)
    axes = [
        *_axes(bins, sources, roles),
        _Axis(EffectGrid.of(*np.empty((3, 0))), 1, is_discrete=False),
    ]
    pairs = [
        (one, other)
        for (one, a), (other, b) in itertools.combinations(enumerate(axes), 2)
        if (a.is_discrete or b.is_discrete)
        and tuning.MIN_CELLS <= a.size * b.size <= tuning.MAX_CELLS
    ]
    codes = [axis.grid.cells(features, 0, n_rows).astype(np.uint8) for axis in axes if pairs]
    quads, sums = _least_certain_output(fit, n_rows), np.empty((tuning.MAX_CELLS, QUAD), np.float32)

    def evidence(one: int, other: int) -> tuple[float, float]:
        own = sums[: axes[one].size * axes[other].size]
        return _evidence(codes[one], codes[other], axes[other].size, quads, own)

    effects: list[Effect] = []
    for score, (one, other) in sorted(((evidence(*pair)[0], pair) for pair in pairs), reverse=True):
        if score < tuning.EFFECT_EVIDENCE or len(effects) == tuning.MAX_EFFECTS:
            break
        score, variance = evidence(one, other)  # again, less what the earlier effects explain
        if score >= tuning.EFFECT_EVIDENCE:
            a, b = axes[one], axes[other]
            effects.append(Effect(a.grid.crossed(b.grid, b.size), a.size * b.size, 1 / variance))
            own = sums.take(codes[one].astype(np.intp) * b.size + codes[other], axis=0)
            quads[:, 0] -= quads[:, 2] * own[:, 0] / (own[:, 2] + np.float32(1 / variance))
            quads[:, 1] = quads[:, 0] ** 2
    return effects


def _least_certain_output(fit: Fit, n_rows: int) -> Array:
    """By row: that output's residual, its square, its hessian, and that one's square."""
    probabilities, weights = fit.probabilities[HONEST, :, :n_rows], fit.weights[HONEST, :n_rows]
    hessians = probabilities * (1 - probabilities) * weights
    output = int(hessians.sum(axis=1).argmax())
    residuals = (
        (fit.y[:n_rows] == output + (len(hessians) == 1)) - probabilities[output]
    ) * weights
    return np.stack([residuals, residuals**2, hessians[output], hessians[output] ** 2], axis=1)


@kernel()
def _evidence(
    one: Array, other: Array, other_size: int, quads: Array, sums: Array
) -> tuple[float, float]:
    """By how many standard errors the rows of a cell are more alike than chance makes them, and
    the variance between cells that this implies."""
    sums[:] = 0
    for row in range(len(one)):
        at = QUAD * (one[row] * other_size + other[row])
        store(sums, at, load_quad(sums, at) + load_quad(quads, QUAD * row))
    likeness, by_chance, per_variance = 0.0, 1e-9, 1e-9
    for cell in range(len(sums)):
        weight = 1 / (sums[cell, 2] + tuning.EFFECT_SEARCH_RIDGE)
        pairs = max(sums[cell, 2] ** 2 - sums[cell, 3], 0)
        likeness += (sums[cell, 0] ** 2 - sums[cell, 1]) * weight
        by_chance, per_variance = by_chance + 2 * pairs * weight**2, per_variance + pairs * weight
    return likeness / np.sqrt(by_chance), likeness / per_variance


@kernel()
def refit_effect(
    cells: Array, ridge: float, scratch: Array, sums: Array, table: Array, fit: Fit
) -> None:
    """Take a damped Newton step on a table, which is by set of scores, output and cell."""
    for output in range(table.shape[1]):
        sums[:] = 0
        sum_derivatives(fit, output, cells, scratch, sums)
        for which in range(2):
            values, scores = table[which, output], fit.scores[which, output]
            for cell in range(len(values)):
                pull = sums[cell, 2 * which] - ridge * values[cell]
                step = tuning.EFFECT_RATE * pull / (sums[cell, 2 * which + 1] + ridge)
                sums[cell, 2 * which] = min(max(step, -tuning.MAX_STEP), tuning.MAX_STEP)
                values[cell] += sums[cell, 2 * which]
            for row in range(len(cells)):
                scores[row] += sums[np.uint64(cells[row]), 2 * which]
    update_softmax(fit, as_int(0), len(cells))
