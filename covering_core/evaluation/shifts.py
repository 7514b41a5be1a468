"""Tests of whether two samples, counted in the same bins, have one source."""

import numpy as np
import scipy  # which imports scipy.special only when it is used

from covering_core.support.arrays import Array

_LEAST_EXPECTED, _LEAST_VARIED = 8, 30
"""The rows of the smaller sample that a bin needs for chi-squared, and a rank test off the mode."""
_PEAK_ODDS = 100
"""A peak takes so small a part of a column's false alarms that the other tests keep theirs."""


def chance_of(counts: Array, gaps: Array, *, ordered: bool) -> float:
    """A p-value from counts by sample and bin: the least of several tests', times their number."""
    cells = np.column_stack([counts, gaps])
    if not cells.any(axis=1).all():
        return 1.0
    cells = cells[:, cells.any(axis=0)]
    chances = [_in_one_bin(cells), _in_all_bins(cells), *(_in_ranks(counts) if ordered else ())]
    return min(1.0, len(chances) * min(chances))


def chance_of_peak(peaks: Array, rows: Array) -> float:
    """A p-value for the second sample's commonest value, given the most that the first had of any.

    It allows for as many values as could be that common.
    """
    chance = scipy.special.betainc(peaks[1], peaks[0] + 1, rows[1] / rows.sum())
    return float(min(1.0, chance * rows.sum() / peaks.sum() * _PEAK_ODDS))


def _in_one_bin(cells: Array) -> float:
    """Exact, and so valid for a value that training never had."""
    rows, shares = cells.sum(axis=0), cells.sum(axis=1, keepdims=True) / cells.sum()
    return float(
        2 * len(rows) * scipy.special.betainc(rows - cells + 1e-300, cells + 1, 1 - shares).min()
    )


def _in_all_bins(cells: Array) -> float:
    shares = cells.sum(axis=1, keepdims=True) / cells.sum()
    small = cells.sum(axis=0) * shares.min() < _LEAST_EXPECTED
    cells = np.column_stack([cells[:, ~small], cells[:, small].sum(axis=1)])
    cells = cells[:, cells.sum(axis=0) * shares.min() >= _LEAST_EXPECTED]
    if cells.shape[1] < 2:
        return 1.0
    expected = cells.sum(axis=0) * shares
    return float(
        scipy.special.chdtrc(cells.shape[1] - 1, ((cells - expected) ** 2 / expected).sum())
    )


def _in_ranks(counts: Array) -> list[float]:
    """Wilcoxon's test of location and Mood's of spread."""
    pooled, sizes = counts.sum(axis=0), counts.sum(axis=1)
    total = max(int(sizes.sum()), 1)
    if (1 - pooled.max() / total) * sizes.min() < _LEAST_VARIED:
        return [1.0, 1.0]
    ranks, chances = (np.cumsum(pooled) - pooled / 2) / total - 0.5, []
    for scores in ranks, ranks**2:
        centred = scores - (pooled * scores).sum() / total
        variance = (pooled * centred**2).sum() / (total - 1) * sizes[0] / total * sizes[1]
        deviations = abs((counts[1] * centred).sum()) / np.sqrt(variance + 1e-12)
        chances.append(float(2 * scipy.special.ndtr(-deviations)))
    return chances


def widest_gap(counts: Array) -> tuple[int, int]:
    """The first and last bin of the range in which the samples' shares differ most.

    A single bin, or else a range that is open at one end, is preferred if it is nearly as telling.
    """
    gains = counts[1] / counts[1].sum() - counts[0] / counts[0].sum()
    running = np.cumsum([0, *gains])
    first, end = sorted((int(running.argmin()), int(running.argmax())))
    widest, cut = np.ptp(running), int(np.abs(running).argmax())
    if np.abs(gains).max() >= 0.8 * widest:
        return (int(np.abs(gains).argmax()),) * 2
    if abs(running[cut]) >= 0.7 * widest:
        return (0, cut - 1) if running[cut] > 0 else (cut, len(gains) - 1)
    return first, end - 1
