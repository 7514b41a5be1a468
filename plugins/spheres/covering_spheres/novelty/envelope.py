"""Bounds outside which no row is covered."""

from typing import NamedTuple, Self

import attrs
import numpy as np

from covering_core import Array, Bools, Floats, kernel, require
from covering_spheres import tuning
from covering_spheres.units import FARTHEST

_JUST_UNCOVERED = 1.000001


def beyond_one(novelty: Floats, excess: Floats) -> Floats:
    """The novelty, raised above 1 for any row outside the envelope."""
    return np.where(excess > 0, np.maximum(novelty, _JUST_UNCOVERED + excess), novelty)


@attrs.frozen(eq=False, kw_only=True)
class Envelope:
    """The least and the greatest value that each column may have."""

    low: Floats  # (columns,)
    high: Floats  # (columns,)

    def excess(self, Z: Array) -> Floats:
        """How far each row is outside, in its worst column; zero inside."""
        excess = np.empty(len(Z))
        _excess(Z, self.low, self.high, excess)
        return excess

    def validate(self, n_columns: int) -> None:
        for bound in self.low, self.high:
            require(bound.shape == (n_columns,) and np.isfinite(bound).all(), "a bound a column")


class Ranges(NamedTuple):
    """Each column's range, less one wild value, from which envelopes of any width are made."""

    middle: Floats
    half: Floats
    """Half the width of the narrowest: the range, and its own length on both sides."""
    bounded: Bools
    """Columns by two: whether the low side, and the high one, of a well-filled column is closed."""
    fixed: Bools
    """The same of a constant column."""

    @classmethod
    def of(cls, Z: Array, tails: Bools, is_fixed: Bools) -> Self:
        extremes = np.full((4, Z.shape[1]), np.inf, np.float32)
        _two_extremes(Z, *extremes)
        least, low, most, high = extremes.astype(np.float64) * [[1], [1], [-1], [-1]]
        if len(Z) < tuning.MIN_ROWS_TO_TRIM:
            low, high = least, most
        wild = np.where(high > low, tuning.WILD_RANGES * (high - low), np.inf)
        low, high = (
            np.where(low - least > wild, low, least),
            np.where(most - high > wild, high, most),
        )
        n_filled = (Z != 0).sum(axis=0)  # zero is the median
        is_filled = (n_filled >= min(tuning.WELL_FILLED_ROWS, len(Z) / 2)) & (high > low)
        sides = tails & is_filled[:, None], tails & is_fixed[:, None]
        return cls((low + high) / 2, 1.5 * (high - low), *sides)

    def measure(self, Z: Array) -> tuple[Floats, Bools]:
        """The stretch that would hold each row, and whether it differs in a constant column."""
        offsets = Z - self.middle
        per_half = self.bounded / np.where(self.half > 0, self.half, 1)[:, None]
        reach = np.maximum(-offsets * per_half[:, 0], offsets * per_half[:, 1])
        varies = (offsets < 0) & self.fixed[:, 0] | (offsets > 0) & self.fixed[:, 1]
        return reach.max(axis=1), np.asarray(varies.any(axis=1))

    def envelope(self, stretch: float, *, fixed: bool) -> Envelope:
        """So many times as wide as the narrowest, and closed around the constants if ``fixed``."""
        half = np.where(
            (self.bounded | self.fixed & fixed).T,
            self.half * stretch * _JUST_UNCOVERED,
            4 * FARTHEST,
        )
        return Envelope(low=self.middle - half[0], high=self.middle + half[1])


@kernel()
def _excess(Z: Array, low: Floats, high: Floats, excess: Floats) -> None:
    for row in range(Z.shape[0]):
        n_outside = 0  # counting vectorises, and spares most rows the maximum, which does not
        for column in range(Z.shape[1]):
            n_outside += (Z[row, column] < low[column]) | (Z[row, column] > high[column])
        excess[row] = 0.0
        for column in range(Z.shape[1] if n_outside else 0):
            beyond = max(low[column] - Z[row, column], Z[row, column] - high[column])
            excess[row] = max(excess[row], beyond)


@kernel()
def _two_extremes(Z: Array, least: Array, low: Array, minus_most: Array, minus_high: Array) -> None:
    """Each column's ``least`` value and the next, ``low``; and the same of its negation."""
    for row in range(len(Z)):
        for column in range(Z.shape[1]):
            low[column] = min(low[column], max(least[column], Z[row, column]))
            least[column] = min(least[column], Z[row, column])
        for column in range(Z.shape[1]):
            minus_high[column] = min(minus_high[column], max(minus_most[column], -Z[row, column]))
            minus_most[column] = min(minus_most[column], -Z[row, column])
