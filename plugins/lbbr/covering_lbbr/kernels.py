"""Binning rows, and weighing classes by their bins."""

import numpy as np

from covering_core import Floats, Ints, kernel


@kernel()
def find_bins(
    X: Floats, columns: Ints, starts: Ints, low: Floats, width: Floats, bins: Ints
) -> None:
    """Each row's bin in each input column, numbered through all columns; -1 for no category.

    A ``width`` of zero marks a text column, whose bins are its indicators.
    """
    for row in range(len(X)):
        for source in range(len(low)):
            column, n_bins = columns[source], starts[source + 1] - starts[source]
            if width[source] > 0:
                # The nudge keeps a value on an edge in the upper bin, however scaling rounded it.
                place = (X[row, column] / 2 - low[source] / 2) / width[source] * 2 + 1e-9
                bins[row, source] = starts[source] + int(min(max(place, 0.0), n_bins - 1.0))
                continue
            bins[row, source] = -1
            for category in range(n_bins):
                if X[row, column + category] > 0.5:
                    bins[row, source] = starts[source] + category


@kernel()
def count_classes(bins: Ints, y: Ints, counts: Ints) -> None:
    """Add each row to its bins."""
    for row in range(bins.shape[0]):
        for source in range(bins.shape[1]):
            if bins[row, source] >= 0:
                counts[bins[row, source], y[row]] += 1


@kernel()
def add_evidence(bins: Ints, evidence: Floats, totals: Floats) -> None:
    """Add up the log likelihoods of each row's bins."""
    for row in range(bins.shape[0]):
        for source in range(bins.shape[1]):
            found = bins[row, source]
            if found >= 0:
                for label in range(totals.shape[1]):
                    totals[row, label] += evidence[found, label]


@kernel()
def count_local_area(bins: Ints, training_bins: Ints, y: Ints, totals: Floats) -> None:
    """Equation 2: count the training rows that share a bin with each row in any column."""
    for row in range(bins.shape[0]):
        for other in range(len(y)):
            shared = 0
            for source in range(bins.shape[1]):
                shared += bins[row, source] == training_bins[other, source]
            totals[row, y[other]] += np.float64(shared > 0)
