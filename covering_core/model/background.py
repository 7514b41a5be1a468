"""Made-up rows that are like the training rows, and are nobody's."""

import attrs
import numpy as np

from covering_core.data.dataset import Dataset
from covering_core.data.schema import CATEGORY
from covering_core.encoding.table_encoder import TableEncoder
from covering_core.interfaces.design import Design
from covering_core.support.arrays import Array, Bools, Floats
from covering_core.support.duplicates import first_copies

_POOL_ROWS, _DONORS, _NEARNESS_COLUMNS = 768, 10, 64
_LEAST_CASES = 3
"""Of independent rows, that a number or a whole row must rest on."""


def background_rows(rows: Dataset, encoder: TableEncoder, leading: Array, count: int) -> Floats:
    """Up to so many, in no order.

    Each takes its cells from several cases that are alike in the ``leading`` features, so that the
    cells still go together. No seed sways them, or shares and importances would vary with it.
    """
    rng = np.random.default_rng(0)
    drawn = rng.choice(len(rows), min(len(rows), 10 * _POOL_ROWS), replace=False)
    drawn = drawn[rows.design.take(drawn).sample(_POOL_ROWS)]
    drawn = drawn[np.argsort(rows.design.y[drawn], kind="stable")]
    pool = rows.take(drawn)
    pool = attrs.evolve(pool, design=attrs.evolve(pool.design, cases=rows.design.row_cases[drawn]))
    values = _blurred(pool)
    columns = np.flatnonzero(np.isin(encoder.sources, leading))[:_NEARNESS_COLUMNS]
    near = _donors(encoder.encode_all(pool.table).X[:, columns], pool.design, count)
    features = np.arange(values.shape[1])
    turns = np.argsort(rng.random(near.shape), axis=1)[:, features % near.shape[1]]
    made = rng.permutation(values[np.take_along_axis(near, turns, axis=1), features])
    made = made[~_are_somebody(made, rows)]
    fill = np.r_[encoder.fill, np.zeros(len(features) - len(encoder.fill))][None]
    return np.ascontiguousarray(made if len(made) else fill, np.float64)


def _blurred(pool: Dataset) -> Floats:
    """The cells, with each number that few cases have as the mean of it and its two neighbours."""
    values = pool.table.as_known().astype(np.float64)
    for cells, column in zip(values.T, pool.table.schema.features, strict=True):
        if column.kind != CATEGORY:
            distinct, codes = np.unique(cells, return_inverse=True)
            numbers = distinct[~np.isnan(distinct)]
            if len(numbers) >= _LEAST_CASES:
                means = np.convolve(numbers / _LEAST_CASES, np.ones(_LEAST_CASES), "valid")
                around = means.take(np.arange(len(distinct)) - 1, mode="clip")
                is_rare = pool.design.holders(codes, len(distinct)) < _LEAST_CASES
                cells[:] = np.where(is_rare & ~np.isnan(distinct), around, distinct)[codes]
    return values


def _donors(points: Floats, design: Design, count: int) -> Array:
    """For so many evenly spread points, the nearest point of each of the nearest few cases."""
    points, y, cases = points.clip(-1e100, 1e100), design.y, design.row_cases
    low, high = np.sort(points, axis=0)[[len(y) // 100, -1 - len(y) // 100]]
    points = points.clip(low, high)
    # Small whole numbers multiply exactly, so that no library's order of adding changes the file.
    points = np.rint(255 * (points - low) / np.where(high > low, high - low, 1)).astype(np.float32)
    anchors = len(y) * (2 * np.arange(count) + 1) // (2 * count)
    distances = (points**2).sum(axis=1) - 2 * np.einsum("ac,pc->ap", points[anchors], points)
    keys = distances.astype(np.int64) * len(y) + np.arange(len(y))
    keys += (y[anchors, None] != y) * 2**40  # a donor of another class is a last resort
    order = np.argsort(cases, kind="stable")
    by_case = np.minimum.reduceat(keys[:, order], np.unique(cases[order], True)[1], axis=1)
    return np.asarray(np.sort(by_case, axis=1)[:, :_DONORS] % len(y))


def _are_somebody(made: Floats, rows: Dataset) -> Bools:
    """Which of these happen to equal a training row that too few cases have."""
    table, real, open_rows = rows.table, np.arange(len(rows)), np.arange(len(made))
    variety = (np.diff(np.sort(made, axis=0), axis=0) > 0).sum(axis=0)
    for at in np.argsort(-variety, kind="stable").tolist():  # the first rules most rows out
        cells = np.minimum(table.values[real, at], table.schema.features[at].greatest)
        own, cells = (np.nan_to_num(each, nan=np.inf) for each in (made[open_rows, at], cells))
        real, open_rows = real[np.isin(cells, own)], open_rows[np.isin(own, cells)]
        if not real.size:
            return np.zeros(len(made), bool)
    firsts = first_copies(np.add(np.vstack([made, table.take(real).as_known()]), 0.0, order="C"))
    holders = rows.design.take(real).holders(firsts[len(made) :], len(firsts))[firsts[: len(made)]]
    return np.asarray((holders > 0) & (holders < _LEAST_CASES))
