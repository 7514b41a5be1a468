"""Which columns to try most often. A deck is column numbers, with more copies of likelier ones."""

import numpy as np

from covering_core import Array, Ints, even_sample, kernel

_BINS, _FEWEST_ROWS, _MOST_CELLS = 16, 2000, 1 << 22
_SIGNIFICANT = 4.0
_ODDS = 5
"""Of drawing a column that is known to tell classes apart, against one that is not."""


def screen(Z: Array, y: Ints, n_classes: int) -> Array:
    """Each column's weight by a chi-squared test of its bins against the classes.

    A node sees too few rows to notice a faint signal among many columns of noise; this sees it.
    Where most columns pass, or there are too few rows to tell, the weights are equal.
    """
    n_rows, width = Z.shape
    if n_rows < (100 if width > 100 else _FEWEST_ROWS) or width * _BINS * n_classes > _MOST_CELLS:
        return np.ones(width)
    counts = np.zeros((width, _BINS, n_classes), np.int32)
    _count(Z, y, np.arange(n_rows)[even_sample(n_rows, max(8192, _MOST_CELLS // width))], counts)
    by_bin, by_class = counts.sum(axis=2, keepdims=True), counts[:1].sum(axis=1, keepdims=True)
    expected = by_bin * (by_class / by_class.sum())
    chi_squared = ((counts - expected) ** 2 / np.maximum(expected, 1)).sum(axis=(1, 2))
    freedom = ((by_bin > 0).sum(axis=(1, 2)) - 1) * ((by_class > 0).sum() - 1)
    passed = chi_squared - freedom > _SIGNIFICANT * np.sqrt(2 * freedom) + _SIGNIFICANT
    # Columns that matter only together fail the test, so the cap leaves them a fair chance.
    favour = np.clip(_ODDS * (~passed).sum() / max(passed.sum(), 1), 1, max(8, width / 2))
    return np.where(passed, favour, 1.0)


def deck_of(weights: Array, gains: Array | None = None, n_rows: int = 0) -> Ints:
    """A deck by these weights, with extra copies of the columns that earlier trees found useful.

    The median gain is taken to be chance. On few rows the rest is mostly noise too, so it counts
    for less. A cap keeps the best few columns from crowding out the other useful ones.
    """
    if gains is not None:
        useful = np.maximum(gains - np.median(gains), 0) / max(gains.mean(), 1e-9)
        trust = n_rows / (n_rows + _FEWEST_ROWS)
        weights = weights + np.minimum(useful**1.5, 0.08 * len(gains)) * 5 * trust
    return np.repeat(np.arange(len(weights), dtype=np.int32), np.rint(weights).astype(np.intp))


@kernel()
def _count(Z: Array, y: Ints, rows: Array, counts: Ints) -> None:
    for row in rows:
        for column in range(Z.shape[1]):
            place = min(max((Z[row, column] + 0.5) * _BINS, 0.0), _BINS - 1.0)
            counts[column, int(place), y[row]] += 1
