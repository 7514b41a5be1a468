"""Which new values and gaps leave a row uncovered, whatever the cover says of it.

New rows will break these rules about as often as training rows would have, each had it been left
out (Good and Turing). Where a coverage is promised, a rule applies only if it costs little of it,
and the cover is told of those training rows, so that it allows for the cost.
"""

from typing import NamedTuple

import numpy as np

from covering_core.data.dataset import Dataset
from covering_core.data.rare_values import FEW_VALUES, entries_of, spare_holders
from covering_core.encoding.table_encoder import TableEncoder
from covering_core.interfaces.design import Design
from covering_core.support.arrays import Array, Bools

_RARELY_NEW = 0.005
"""The share of rows that one column of many values may cost."""
_TEXT_SHARE, _GAP_SHARE = 0.25, 0.1
"""Of the rows that may be uncovered: for all text columns together, and for each rule on gaps."""
_COSTS = np.array([1, 1, 1 / 4, 1 / 12, 0])
"""Of a row, by its value's spare holders from -1. A few count, or small tables pass by luck."""


class Anomalies(NamedTuple):
    """The fields of an ``TableEncoder`` that hold the rules."""

    anomalous: Bools
    anomalous_gaps: Bools
    anomalous_blank: bool


def find_anomalies(
    rows: Dataset, entries: dict[int, Array], gaps: Array, coverage: float | None
) -> Anomalies:
    """Given each text feature's ``entries`` by row, and each feature's number of ``gaps``."""
    design, features = rows.design, rows.table.schema.features
    weights, flags, costs = design.row_weights, {}, {}
    for at, own in entries.items():
        spare, column = spare_holders(own, features[at], design), features[at]
        shares = np.bincount(own, weights, len(spare)) / weights.sum()
        is_few = not column.pooled and np.count_nonzero(shares) <= FEW_VALUES
        is_closed = is_few or shares[spare <= 0].sum() < _RARELY_NEW
        flags[at] = (spare < 0) & (is_closed and not column.may_drift)
        costs[at] = shares @ _COSTS.take(spare + 1, mode="clip") * flags[at].any()
    on_gaps, on_blank = False, True
    if coverage is not None:
        cheapest = sorted(costs, key=costs.__getitem__)
        for at, total in zip(cheapest, np.cumsum([costs[at] for at in cheapest]), strict=True):
            flags[at] &= total <= _TEXT_SHARE * (1 - coverage)
        cells = np.isnan(rows.table.values[:, gaps > 0])
        on_gaps, on_blank = (
            bool(np.average(each, weights=weights) <= _GAP_SHARE * (1 - coverage))
            for each in (_lone_gaps(cells, design), cells.all(axis=1) & gaps.all())
        )
    steady = np.array([not column.may_drift for column in features])
    text_flags = np.concatenate([np.empty(0, bool), *flags.values()])
    return Anomalies(text_flags, (gaps == 0) & steady & on_gaps, on_blank)


def anomalous_if_new(encoder: TableEncoder, rows: Dataset) -> Bools:
    """The training rows that break no rule only because they were learned from."""
    table, found = rows.table, np.zeros(len(rows), bool)
    for at in np.flatnonzero(encoder.entries).tolist():
        if encoder.anomalous_entries(at)[-1]:
            column = table.schema.features[at]
            entries = entries_of(table.values[:, at], column, encoder.fill[at])
            found |= spare_holders(entries, column, rows.design)[entries] == 0
    if encoder.anomalous_gaps.any():
        found |= _lone_gaps(np.isnan(table.values[:, ~encoder.anomalous_gaps]), rows.design)
    return found


def _lone_gaps(gaps: Bools, design: Design) -> Bools:
    """Given which cells are missing: the rows with a gap in a column that others all fill."""
    found = np.zeros(len(gaps), bool)
    for column in gaps.T:
        if column.any() and not np.ptp(design.row_cases[column]):
            found |= column
    return found
