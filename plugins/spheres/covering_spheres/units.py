"""The forest's own float32 units, and the envelope outside which no row is covered."""

from typing import Self

import attrs
import numpy as np

from covering_core import Array, Floats, Ints, even_sample, kernel, require, robust_scaling

_FARTHEST, _FINEST = 1e12, 1e-20
"""Within these, squares and reciprocals stay finite in float32."""


@attrs.frozen(eq=False)
class Units:
    """Each column from its median, in spans of its bulk, whatever scaling the model has."""

    offset: Floats
    scale: Floats

    @classmethod
    def of(cls, X: Floats) -> Self:
        offset, scale = robust_scaling(X[even_sample(len(X), 2048)])
        return cls(offset, np.maximum(scale, 1e-300))

    def convert(self, X: Floats, out: Array | None = None) -> Array:
        out = np.empty(X.shape, np.float32) if out is None else out
        _convert(X, self.offset, self.scale, out)
        return out

    def validate(self, n_columns: int) -> None:
        require(self.offset.shape == self.scale.shape == (n_columns,), "units for each column")
        require(
            np.isfinite([self.offset, self.scale]).all() and (self.scale > 0).all(), "finite units"
        )


@attrs.frozen(eq=False)
class Envelope:
    """Each column's range, widened on both sides by its own length."""

    low: Floats
    high: Floats

    @classmethod
    def around(cls, low: Floats, high: Floats) -> Self:
        return cls(low - (high - low), high + (high - low))

    def excess(self, Z: Array) -> Floats:
        """How far each row is outside, in its worst column; zero inside."""
        excess = np.empty(len(Z))
        _excess(Z, self.low, self.high, excess)
        return excess


def envelopes(Z: Array, rows: Ints) -> tuple[Envelope, Envelope]:
    """The envelope of these distinct rows, and the one that each would have had without itself.

    One wild value does not stretch it.
    """
    ends = np.full((4, Z.shape[1]), np.inf, np.float32)
    _two_extremes(Z, rows, *ends)
    least, low, most, high = ends.astype(np.float64) * [[1], [1], [-1], [-1]]
    if len(rows) < 4:
        low, high = least, most
    wild = np.where(high > low, 10 * (high - low), np.inf)
    tame = np.where(low - least > wild, low, least), np.where(most - high > wild, high, most)
    return Envelope.around(*tame), Envelope.around(low, high)


@kernel()
def _convert(X: Floats, offset: Floats, scale: Floats, Z: Array) -> None:
    for row in range(X.shape[0]):
        for column in range(X.shape[1]):
            value = (X[row, column] / 2 - offset[column] / 2) / scale[column] * 2
            Z[row, column] = min(max(value, -_FARTHEST), _FARTHEST) if abs(value) > _FINEST else 0.0


@kernel()
def _excess(Z: Array, low: Floats, high: Floats, excess: Floats) -> None:
    for row in range(Z.shape[0]):
        outside = 0
        for column in range(Z.shape[1]):
            outside += (Z[row, column] < low[column]) | (Z[row, column] > high[column])
        excess[row] = 0.0
        for column in range(Z.shape[1] if outside else 0):
            excess[row] = max(
                excess[row], max(low[column] - Z[row, column], Z[row, column] - high[column])
            )


@kernel()
def _two_extremes(
    Z: Array, rows: Ints, least: Array, low: Array, minus_most: Array, minus_high: Array
) -> None:
    for row in rows:
        for column in range(Z.shape[1]):
            low[column] = min(low[column], max(least[column], Z[row, column]))
            least[column] = min(least[column], Z[row, column])
        for column in range(Z.shape[1]):
            minus_high[column] = min(minus_high[column], max(minus_most[column], -Z[row, column]))
            minus_most[column] = min(minus_most[column], -Z[row, column])
