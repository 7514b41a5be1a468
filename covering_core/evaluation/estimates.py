"""Figures with their uncertainty, by the delta method.

A figure's error is nearly a sum of one term for each row, its influence. The rows of a case, such
as a customer's, are summed first, and two models' terms on the same rows can be subtracted.
"""

from typing import NamedTuple

import numpy as np

from covering_core.support.arrays import Array, Floats

_Z = 1.96
"""For 95%."""


class Estimate(NamedTuple):
    """A figure on some rows."""

    value: float
    influence: Floats
    """By row."""
    weights: Floats
    """By row: how much of the figure rests on it."""
    is_share: bool = False

    @classmethod
    def mean(cls, values: Array, weights: Floats) -> "Estimate | None":
        """None if nothing has weight. Of booleans, it is a share."""
        if not weights.any():
            return None
        value = float(np.average(values, weights=weights))
        weights = weights / weights.sum()
        return cls(value, weights * (values - value), weights, values.dtype == bool)

    def with_next(self, other: "Estimate", count: int) -> "Estimate":
        """The mean of this mean of so many figures and of another figure."""
        value, influence, weights = (
            (count * np.asarray(own) + new) / (count + 1)
            for own, new in zip(self[:3], other, strict=False)
        )
        return Estimate(float(value), influence, weights, self.is_share)

    def less(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.influence - other.influence, self.weights)

    def interval(self, cases: Array) -> tuple[float, float]:
        """Wilson's for a share, which stays honest near 0 and 1; else the normal one."""
        variance, value = (np.bincount(cases, self.influence) ** 2).sum(), self.value
        if not self.is_share:
            return value - _Z * float(variance) ** 0.5, value + _Z * float(variance) ** 0.5
        spread = max(value * (1 - value), 0)
        # One over the independent rows that it is worth. With no spread, Kish's formula.
        per_row = (np.bincount(cases, self.weights) ** 2).sum()
        pull = _Z**2 * (variance / spread if spread > 1e-12 and variance > 1e-20 else per_row)
        middle, half = value + pull / 2, np.sqrt(pull * spread + pull**2 / 4)
        low, high = np.clip([middle - half, middle + half], 0, 1 + pull) / (1 + pull)
        return min(float(low), value), max(float(high), value)


def areas(is_positive: Array, scores: Floats, weights: Floats) -> tuple[Estimate, Estimate]:
    """ROC-AUC, with DeLong's influence; and average precision."""
    ranks = np.unique(-scores, return_inverse=True)[1]
    hits, others = (np.bincount(ranks, weights * each) for each in (is_positive, ~is_positive))
    own = weights / np.where(is_positive, hits.sum(), others.sum())
    above = (np.cumsum(hits) - hits / 2) / hits.sum()
    below = 1 - (np.cumsum(others) - others / 2) / others.sum()
    roc = float(hits @ below / hits.sum())
    placements = np.where(is_positive, below[ranks], above[ranks])

    reached = np.cumsum(hits + others)
    precision = np.cumsum(hits) / reached
    mean = float(hits @ precision / hits.sum())
    # A row also sways the precision of every positive row that is ranked no higher.
    gain, loss = (np.cumsum((hits * each / reached)[::-1])[::-1][ranks] for each in (1, precision))
    terms = is_positive * (precision[ranks] - mean + gain) - loss
    return (
        Estimate(roc, own * (placements - roc), own / 2, is_share=True),
        Estimate(mean, terms * weights / hits.sum(), own * is_positive, is_share=True),
    )
