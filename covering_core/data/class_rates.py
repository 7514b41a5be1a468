"""A text column of many values as a few numbers: how often each value goes with a class.

A value's rate is shrunk toward the overall rate, by as many rows as the spread within values is
times the spread between them.
"""

import math
from typing import NamedTuple

import numpy as np

from covering_core.support.arrays import Array, Bools, Floats

FOLDS = 8
_MOST_OWN_RATES = 8
_LEAST_SHRINKAGE, _MOST_SHRINKAGE = 1.0, 100.0


def class_sets(n_classes: int) -> Bools:
    """Rates by classes: the classes that each rate counts.

    Few classes get a rate each. Many share a rate for each bit of their number, which still gives
    every class its own pattern.
    """
    if n_classes <= _MOST_OWN_RATES:
        return np.eye(n_classes, dtype=bool)[1 if n_classes <= 2 else 0 :]
    bits = np.arange((n_classes - 1).bit_length())
    return np.asarray((np.arange(n_classes) >> bits[:, None]) % 2 == 1)


class Tally(NamedTuple):
    """For each value, its rows, and those of them that are in a set of classes."""

    rows: Array
    hits: Array

    @property
    def overall(self) -> float:
        return float(self.hits.sum() / self.rows.sum())

    def _likeness(self) -> Floats:
        """For each value, the sum over pairs of its rows of the product of their residuals."""
        rate = self.overall
        squares = self.hits * (1 - rate) ** 2 + (self.rows - self.hits) * rate**2
        return np.asarray((self.hits - rate * self.rows) ** 2 - squares)

    def evidence(self) -> float:
        """By how many standard errors rows of one value are more alike than chance makes them."""
        rate, rows = self.overall, np.maximum(self.rows, 1)
        error = rate * (1 - rate) * math.sqrt(2 * ((rows - 1) / rows).sum())
        return float((self._likeness() / rows).sum() / error) if error else 0.0

    def shrinkage(self) -> float:
        rows = np.maximum(self.rows, 1)
        between = max((self._likeness() / rows).sum() / max((rows - 1).sum(), 1), 1e-12)
        within = self.overall * (1 - self.overall) - between
        return float(min(max(within / between, _LEAST_SHRINKAGE), _MOST_SHRINKAGE))

    def rates(self) -> Floats:
        """Each value's shrunk rate; the overall rate for one with no rows."""
        weight = self.shrinkage()
        return np.asarray((self.hits + weight * self.overall) / (self.rows + weight))


def tally(codes: Array, hits: Bools, n_values: int) -> Tally:
    """Count each value's rows and hits."""
    counts = np.bincount(2 * codes + hits, minlength=2 * n_values).reshape(-1, 2)
    return Tally(counts.sum(axis=1), counts[:, 1])


def out_of_fold_rates(codes: Array, hits: Bools, folds: Array, n_values: int) -> Floats:
    """Each row's rate from the rows of the other folds, so that it knows nothing of its label."""
    cells = codes * FOLDS + folds
    rows, held = (each.reshape(-1, FOLDS) for each in tally(cells, hits, n_values * FOLDS))
    whole = Tally(rows.sum(axis=1), held.sum(axis=1))
    weight = whole.shrinkage()
    others = whole.hits[:, None] - held + weight * whole.overall
    return np.asarray((others / (whole.rows[:, None] - rows + weight)).take(cells))
