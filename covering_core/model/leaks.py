"""Columns that give the label away, as one does that was filled in after the outcome was known."""

import numpy as np

from covering_core.data.dataset import Dataset
from covering_core.data.schema import CATEGORY, TEXT
from covering_core.model.expectations import Leak
from covering_core.support.arrays import Array, Floats, even_sample

_POOL_ROWS, _ROWS, _LEAST_ROWS = 100_000, 4000, 10
_RANGES = 32
_LEAST_SKILL = 0.85
"""Of the way from guessing to a perfect score, which a column must surely go by itself."""


def find_leaks(rows: Dataset, features: Array) -> tuple[Leak, ...]:
    """Among these features. Prose is meant to tell the label, and so is a table's only column."""
    columns, pool = rows.table.schema.features, np.arange(len(rows))
    pool = pool[even_sample(len(rows), _POOL_ROWS)]
    if rows.design.cases is not None:  # a row of each, or they would vouch for each other
        pool = pool[np.sort(np.unique(rows.design.cases[pool], return_index=True)[1])]
    codes = rows.design.y[pool]
    classes = np.flatnonzero(np.bincount(codes) >= _LEAST_ROWS)
    if len(classes) < 2 or len(columns) < 2:
        return ()
    most = max(_ROWS // len(classes), _LEAST_ROWS)
    parts = [(own := pool[codes == code])[even_sample(len(own), most)] for code in classes]
    sizes, drawn = np.array(list(map(len, parts))), np.concatenate(parts)
    y, chance, found = np.arange(len(parts)).repeat(sizes), 1 / len(parts), []
    for at in (at for at in features.tolist() if columns[at].kind != TEXT):
        cells = np.minimum(rows.table.values[drawn, at], columns[at].greatest)
        bins = cells if columns[at].kind == CATEGORY else _ranges(cells, _RANGES + 4 * len(parts))
        right = np.bincount(y, _told_by_others(bins, y, sizes))
        recalls = (right + 1) / (sizes + 2)
        error = np.sqrt((recalls * (1 - recalls) / sizes).sum()) * chance
        if recalls.mean() - 2 * error >= chance + _LEAST_SKILL * (1 - chance):
            found.append(Leak(column=columns[at].name, right=float((right / sizes).mean())))
    return tuple(found)


def _ranges(cells: Floats, count: int) -> Array:
    """Quantiles and the ranges between them are bins, and so are the gaps."""
    ordered = np.sort(cells)
    edges = np.unique(ordered[len(cells) * np.arange(1, count + 1) // count - 1])
    return np.asarray(np.searchsorted(edges, cells) + np.searchsorted(edges, cells, "right"))


def _told_by_others(bins: Array, y: Array, sizes: Array) -> Array:
    """Whether each row's class is the densest in its bin, with the row itself left out."""
    bins = np.unique(bins, return_inverse=True)[1]
    counts = np.bincount(bins * len(sizes) + y, minlength=(bins.max() + 1) * len(sizes))
    densities = counts.reshape(-1, len(sizes)) / sizes
    second = np.partition(densities, -2, axis=1)[:, -2]
    return np.asarray(densities[bins, y] - 1 / sizes[y] > second[bins])
