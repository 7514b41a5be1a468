"""Bounds outside which no row is covered."""

from typing import Self

import attrs
import numpy as np

from covering_core import Array, Floats, Ints, kernel, require
from covering_spheres import tuning

_JUST_UNCOVERED = 1.000001


def beyond_one(novelty: Floats, excess: Floats) -> Floats:
    """The novelty, raised above 1 for any row outside the envelope."""
    return np.where(excess > 0, np.maximum(novelty, _JUST_UNCOVERED + excess), novelty)


@attrs.frozen(eq=False, kw_only=True)
class Envelope:
    """Each column's range, widened on both sides by its own length."""

    low: Floats
    high: Floats

    @classmethod
    def around(cls, low: Floats, high: Floats) -> Self:
        return cls(low=low - (high - low), high=high + (high - low))

    def stretched(self, factor: float, bounded: Array, unbounded: float) -> Self:
        """So many times as wide, and open on each side of a column that is not ``bounded``."""
        middle, half = (self.low + self.high) / 2, (self.high - self.low) / 2 * factor
        low, high = np.where(bounded.T, [middle - half, middle + half], [[-unbounded], [unbounded]])
        return type(self)(low=np.ascontiguousarray(low), high=np.ascontiguousarray(high))

    def excess(self, Z: Array) -> Floats:
        """How far each row is outside, in its worst column; zero inside."""
        excess = np.empty(len(Z))
        _excess(Z, self.low, self.high, excess)
        return excess

    def validate(self, n_columns: int) -> None:
        for bound in self.low, self.high:
            require(bound.shape == (n_columns,) and np.isfinite(bound).all(), "a bound a column")


def envelopes(Z: Array, rows: Ints) -> tuple[Envelope, Envelope]:
    """The envelope of these distinct rows, and the one that each would have had without itself.

    One wild value does not stretch it.
    """
    extremes = np.full((4, Z.shape[1]), np.inf, np.float32)
    _two_extremes(Z, rows, *extremes)
    least, low, most, high = extremes.astype(np.float64) * [[1], [1], [-1], [-1]]
    if len(rows) < tuning.MIN_ROWS_TO_TRIM:
        low, high = least, most
    wild = np.where(high > low, tuning.WILD_RANGES * (high - low), np.inf)
    tame = np.where(low - least > wild, low, least), np.where(most - high > wild, high, most)
    return Envelope.around(*tame), Envelope.around(low, high)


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
def _two_extremes(
    Z: Array, rows: Ints, least: Array, low: Array, minus_most: Array, minus_high: Array
) -> None:
    """Each column's ``least`` value and the next, ``low``; and the same of its negation."""
    for row in rows:
        for column in range(Z.shape[1]):
            low[column] = min(low[column], max(least[column], Z[row, column]))
            least[column] = min(least[column], Z[row, column])
        for column in range(Z.shape[1]):
            minus_high[column] = min(minus_high[column], max(minus_most[column], -Z[row, column]))
            minus_most[column] = min(minus_most[column], -Z[row, column])
