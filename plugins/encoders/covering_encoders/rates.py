"""Target encoding: a text column of many values as how often each value goes with a class.

A value's rate is shrunk toward the overall rate, by as many rows as the spread within values is
times the spread between them.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from covering_core import Array, Bools, Design, Floats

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


class Batches(NamedTuple):
    """The rows of one value in one block, which tell of that value only together."""

    places: Array | slice
    """Each row's batch."""
    values: Array
    weights: Array

    @classmethod
    def of(cls, codes: Array, design: Design) -> Self:
        if design.blocks is None:
            return cls(slice(None), codes, design.row_weights)
        n_values = codes.max() + 1
        keys, places = np.unique(design.blocks * np.int64(n_values) + codes, return_inverse=True)
        return cls(places, keys % n_values, np.bincount(places, design.row_weights))

    def tally(self, hits: Array, n_values: int) -> "Tally":
        """Given each row's weight, or zero if it is not in the set of classes."""
        hits = hits if isinstance(self.places, slice) else np.bincount(self.places, hits)
        residuals, squares = hits - hits.sum() / self.weights.sum() * self.weights, self.weights**2
        summed = self.weights, hits, residuals**2, squares, squares**2
        return Tally(*(np.bincount(self.values, each, n_values) for each in summed))


class Tally(NamedTuple):
    """For each value, sums over its batches."""

    rows: Array
    """Their weights."""
    hits: Array
    """The weights of the rows in a set of classes."""
    squared_residuals: Array
    squares: Array
    """With ``fourth_powers``, of the weights."""
    fourth_powers: Array

    @property
    def overall(self) -> float:
        return float(self.hits.sum() / self.rows.sum())

    def _over_pairs(self, sums: Floats, squares: Floats, power: int = 1) -> float:
        """A product, summed over each value's pairs of batches and divided by its weight."""
        return float(((sums**2 - squares) / np.where(self.rows, self.rows, 1) ** power).sum())

    def _likeness(self) -> float:
        return self._over_pairs(self.hits - self.overall * self.rows, self.squared_residuals)

    def evidence(self) -> float:
        """By how many standard errors a value's batches are more alike than by chance."""
        pairs = self._over_pairs(self.squares, self.fourth_powers, 2)
        error = self.squared_residuals.sum() / self.squares.sum() * math.sqrt(2 * max(pairs, 0))
        return self._likeness() / error if error > 1e-9 else 0.0

    def shrinkage(self) -> float:
        """In rows."""
        pairs = max(self._over_pairs(self.rows, self.squares), 1)
        between = max(self._likeness() / pairs, 1e-12)
        within = (self.squared_residuals.sum() - between * self.squares.sum()) / self.rows.sum()
        return float(min(max(within / between, _LEAST_SHRINKAGE), _MOST_SHRINKAGE))

    def rates(self) -> Floats:
        """Each value's shrunk rate; the overall rate for one with no rows."""
        weight = self.shrinkage()
        return np.asarray((self.hits + weight * self.overall) / (self.rows + weight))

    def out_of_fold_rates(
        self, codes: Array, hits: Floats, weights: Floats, folds: Array
    ) -> Floats:
        """Each row's rate from the other folds, so that it knows nothing of its own label."""
        cells, weight = codes * (int(folds.max()) + 1) + folds, self.shrinkage()
        own_hits, own_rows = (np.bincount(cells, each).take(cells) for each in (hits, weights))
        others = self.hits.take(codes) - own_hits + weight * self.overall
        return np.asarray(others / (self.rows.take(codes) - own_rows + weight))
