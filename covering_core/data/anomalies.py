"""Which new values and gaps leave a row uncovered, whatever the cover says of it.

These rules sit outside a cover's calibration. So where a coverage is promised, they apply only as
far as the training rows show that they will cost it about a point: the share of new rows with an
unseen value is near the share of training rows with a value of their own (Good and Turing).
"""

import numpy as np

from covering_core.data.labels import Target
from covering_core.data.table import Table
from covering_core.support.arrays import Array, Bools

MOST_INDICATORS = 8
"""A text column of up to this many values gets a 0/1 column for each."""
_RARELY_NEW = 0.005
"""The share of rows that one column of many values may cost, or all gaps together."""
_ALL_TEXT = 0.01
_COSTS = np.array([0, 1, 1 / 4, 1 / 12, 0])
"""Of a row whose value so many share. Two and three count, or small tables would pass by luck."""
_FEWEST_ROWS = 20
"""Fewer rows can calibrate no coverage."""


def anomalous_entries(
    table: Table, codes: dict[int, Array], target: Target, *, calibrated: bool
) -> Bools:
    """For the entries of each text feature in turn, given its rows' ``codes``."""
    features, n_rows = table.schema.features, len(table)
    is_limited, flags, costs = calibrated and n_rows >= _FEWEST_ROWS, {}, {}
    for at, own in codes.items():
        rows = np.bincount(own, minlength=len(features[at].categories) + 1)
        holders = holders_of(own, rows, target.groups)
        lonely = rows[holders == 1].sum()
        is_closed = np.count_nonzero(rows) <= MOST_INDICATORS or lonely < _RARELY_NEW * n_rows
        flags[at] = (rows == 0) & (is_closed and not features[at].may_drift)
        costs[at] = (rows * _COSTS.take(holders, mode="clip")).sum() * flags[at].any()
    cheapest = sorted(costs, key=costs.__getitem__)
    for at, total in zip(cheapest, np.cumsum([costs[at] for at in cheapest]), strict=True):
        flags[at] &= not is_limited or total <= max(_ALL_TEXT * n_rows, 1)
    return np.concatenate([np.empty(0, bool), *flags.values()])


def anomalous_gaps(table: Table, gaps: Array, target: Target, *, calibrated: bool) -> Bools:
    """The features that had none of these ``gaps``, unless gaps strike columns at random."""
    group_rows = 1 if target.groups is None else len(table) / len(np.unique(target.groups))
    seldom_new = gaps[gaps <= group_rows].sum() <= _RARELY_NEW * len(table)
    steady = np.array([not column.may_drift for column in table.schema.features])
    return np.asarray((gaps == 0) & steady & (calibrated and seldom_new))


def holders_of(codes: Array, rows: Array, groups: Array | None) -> Array:
    """For each value, which so many ``rows`` have, the number of groups that have it."""
    if groups is None:
        return rows
    pairs = np.unique(groups.astype(np.int64) * len(rows) + codes)
    return np.bincount(pairs % len(rows), minlength=len(rows))
