"""Which columns to try most often. A column pool holds more copies of the likelier columns."""

import numpy as np

from covering_core import Array, Ints, even_sample, kernel
from covering_spheres import tuning

_LEAST_MEAN_GAIN = 1e-9


def screening_weights(Z: Array, y: Ints, n_classes: int) -> Array:
    """Each column's weight by a chi-squared test of its histogram against the classes.

    A node sees too few rows to notice a faint signal among many columns of noise; this sees it.
    Where most columns pass, or there are too few rows to tell, the weights are equal.
    """
    n_rows, n_columns = Z.shape
    is_wide = n_columns > tuning.SCREEN_WIDE_COLUMNS
    min_rows = tuning.SCREEN_WIDE_MIN_ROWS if is_wide else tuning.SCREEN_MIN_ROWS
    if n_rows < min_rows or n_columns * tuning.SCREEN_BINS * n_classes > tuning.SCREEN_MAX_CELLS:
        return np.ones(n_columns)
    n_sampled = max(tuning.SCREEN_SAMPLE_ROWS, tuning.SCREEN_MAX_CELLS // n_columns)
    histograms = np.zeros((n_columns, tuning.SCREEN_BINS, n_classes), np.int32)
    _fill_histograms(Z, y, np.arange(n_rows)[even_sample(n_rows, n_sampled)], histograms)
    passed = _depends_on_class(histograms)
    weight = tuning.SCREEN_ODDS * (~passed).sum() / max(passed.sum(), 1)
    cap = max(tuning.SCREEN_WEIGHT_CAP, n_columns * tuning.SCREEN_WEIGHT_CAP_PER_COLUMN)
    return np.where(passed, np.clip(weight, 1, cap), 1.0)


def gain_weights(gains: Array, n_rows: int) -> Array:
    """Extra weight for the columns that earlier trees found useful. The median gain is chance."""
    relative = np.maximum(gains - np.median(gains), 0) / max(gains.mean(), _LEAST_MEAN_GAIN)
    capped = np.minimum(relative**tuning.GAIN_POWER, tuning.GAIN_CAP_PER_COLUMN * len(gains))
    trust = n_rows / (n_rows + tuning.GAIN_HALF_TRUST_ROWS)
    return np.asarray(capped * tuning.GAIN_WEIGHT * trust)


def column_pool(weights: Array) -> Ints:
    """Column numbers, each as many times as its weight."""
    return np.repeat(np.arange(len(weights), dtype=np.int32), np.rint(weights).astype(np.intp))


def _depends_on_class(histograms: Array) -> Array:
    """Which columns pass the test, given counts as columns by bins by classes."""
    by_bin = histograms.sum(axis=2, keepdims=True)
    by_class = histograms[:1].sum(axis=1, keepdims=True)
    expected = by_bin * (by_class / by_class.sum())
    chi_squared = ((histograms - expected) ** 2 / np.maximum(expected, 1)).sum(axis=(1, 2))
    freedom = ((by_bin > 0).sum(axis=(1, 2)) - 1) * ((by_class > 0).sum() - 1)
    margin = tuning.SCREEN_DEVIATIONS * np.sqrt(2 * freedom) + tuning.SCREEN_DEVIATIONS
    return np.asarray(chi_squared - freedom > margin)


@kernel()
def _fill_histograms(Z: Array, y: Ints, rows: Array, histograms: Ints) -> None:
    """The bins span one unit about each column's median, and the end bins take the tails."""
    n_bins = tuning.SCREEN_BINS
    for row in rows:
        for column in range(Z.shape[1]):
            position = min(max((Z[row, column] + 0.5) * n_bins, 0.0), n_bins - 1.0)
            histograms[column, int(position), y[row]] += 1
