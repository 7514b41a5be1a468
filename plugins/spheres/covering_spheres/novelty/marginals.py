"""Each column on its own: where a value ranks, and how far into a tail it is."""

from typing import Self

import attrs
import numpy as np

from covering_core import Array, kernel, require
from covering_spheres import tuning
from covering_spheres.simd import LANES, load, mask_at_most, popcount

_LOWER_SHARES = [0, *2.0 ** np.array([-12, -10, -8, -7, -6, -5, -4]), *np.linspace(0.11, 0.475, 8)]
SHARES = np.array([*_LOWER_SHARES, *(1 - share for share in reversed(_LOWER_SHARES))], np.float32)
"""The share of the rows below each knot: closer together in the tails."""
KNOTS = 2 * LANES
_USUAL = 4, KNOTS - 5
"""The knots that bound all but about a percent at each end."""


@attrs.frozen(eq=False, kw_only=True)
class Marginals:
    """Quantiles of each column."""

    knots: Array
    """(columns, KNOTS) Rising."""
    tails: Array
    """(columns, 2) Whether a low value, and whether a high one, can be strange."""
    n_rows: int
    beyond_range: float = tuning.BEYOND_RANGE

    @classmethod
    def of(cls, Z: Array, tails: Array) -> Self:
        ordered = np.array(Z.T, order="C")
        ordered.sort(axis=1)
        places = np.rint(SHARES * (len(Z) - 1)).astype(np.intp)
        return cls(knots=ordered.take(places, axis=1), tails=tails, n_rows=len(Z))

    def measure(self, Z: Array) -> tuple[Array, Array]:
        """Each cell's rank, from 0 to 1; and each row's surprise at its rarest cell."""
        ranks, rarest = np.empty_like(Z), np.empty(len(Z))
        _measure(Z, self.knots, self.tails, 1 / self.n_rows, self.beyond_range, ranks, rarest)
        return ranks, -np.log(rarest)

    def usual(self, z: Array) -> Array:
        """A row with each value that is in a tail moved to where that tail begins."""
        low, high = np.where(self.tails, self.knots[:, _USUAL], [-np.inf, np.inf]).T
        return np.asarray(z.clip(low, high))

    def validate(self, n_columns: int) -> None:
        knots, tails = self.knots, self.tails
        require(knots.dtype == np.float32 and knots.shape == (n_columns, KNOTS), "knots")
        require(np.isfinite(knots).all() and (knots[:, 1:] >= knots[:, :-1]).all(), "rising knots")
        require(tails.dtype == bool and tails.shape == (n_columns, 2) and self.n_rows > 0, "tails")
        require(0 <= self.beyond_range < 1e6, "a fall past the range")


@kernel(inline=True)
def _share_before(knot: int) -> np.float32:
    """Between the last knot that a run of equal values excludes, and the first that it holds."""
    return (SHARES[max(knot - 1, 0)] + SHARES[min(knot, KNOTS - 1)]) * np.float32(0.5)  # type: ignore[no-any-return]


@kernel()
def _measure(
    Z: Array, knots: Array, tails: Array, one_row: float, fall: float, ranks: Array, rarest: Array
) -> None:
    """``rarest`` is the least share of rows as far out in a column; less, past them all."""
    for row in range(len(Z)):
        least = 1.0
        for column in range(Z.shape[1]):
            value, own = Z[row, column], knots[column]
            lower, upper = load(own, 0), load(own, LANES)
            n_at_most = popcount(mask_at_most(lower, value) | mask_at_most(upper, value) << LANES)
            n_below = KNOTS - popcount(
                mask_at_most(value, lower) | mask_at_most(value, upper) << LANES
            )
            below, at_most = _share_before(n_below), _share_before(n_at_most)
            if n_below == n_at_most and 0 < n_below < KNOTS:
                along = (value - own[n_below - 1]) / (own[n_below] - own[n_below - 1])
                below = at_most = SHARES[n_below - 1] + along * (
                    SHARES[n_below] - SHARES[n_below - 1]
                )
            ranks[row, column] = (below + at_most) * np.float32(0.5)
            low, high = tails[column, 0], tails[column, 1]
            share = (
                min(float(at_most) if low else 1.0, 1.0 - float(below) if high else 1.0) + one_row
            )
            beyond = max((own[0] - value) * low, (value - own[KNOTS - 1]) * high)
            least = min(least, share / (1 + fall * beyond) if beyond > 0 else share)
        rarest[row] = least
