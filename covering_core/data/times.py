"""What follows from knowing each row's time: its stretch, and the columns that advance."""

import attrs
import numpy as np

from covering_core.data.schema import CATEGORY, TEXT
from covering_core.data.table import Table
from covering_core.support.arrays import Array, Floats, Ints, even_sample

_STRETCHES = 24
"""Several for each fold, and each long enough that its neighbours say little of it."""
_CUTS, _NEW_SHARE = (0.25, 0.5, 0.75), 0.05
"""A column advances if, after any of these shares of the rows, so many more than by chance have
values that no earlier row had."""
_SAMPLE_ROWS = 20_000


def stretches_of(times: Floats, blocks: Ints | None) -> Ints:
    """Each row's stretch, from 0. Rows of one time stay together; a block has its mean time."""
    if blocks is not None:
        ranks = np.unique(times, return_inverse=True)[1]
        times = np.bincount(blocks, ranks)[blocks] / np.bincount(blocks)[blocks]
    ordered = np.sort(times)
    starts = np.unique(ordered[len(times) * np.arange(_STRETCHES) // _STRETCHES])
    return np.searchsorted(starts[1:], times, "right").astype(np.int32)


def with_advancing_columns(table: Table, times: Floats) -> Table:
    """The table, in which each column that moves on with time is marked as one that may drift."""
    rows = np.arange(len(table))[even_sample(len(table), _SAMPLE_ROWS)]
    times, columns = times[rows], list(table.schema.columns)
    starts = np.unique(np.quantile(times, _CUTS, method="lower"))
    cuts = [late for late in (times > start for start in starts) if late.any()]
    by_chance = list(map(np.random.default_rng(0).permutation, cuts))
    for at, position in enumerate(table.schema.positions):
        cells, is_text = table.values[rows, at].astype(float), columns[position].kind == CATEGORY
        for late, shuffled in zip(cuts * (columns[position].kind != TEXT), by_chance, strict=False):
            found, usual = (_new_share(cells, each, is_text) for each in (late, shuffled))
            noise = np.sqrt(usual / late.sum()) + 2 / np.count_nonzero(~late)
            if found - usual > _NEW_SHARE + 3 * noise:
                columns[position] = attrs.evolve(columns[position], may_drift=True)
                break
    return attrs.evolve(table, schema=attrs.evolve(table.schema, columns=tuple(columns)))


def _new_share(cells: Floats, is_late: Array, is_text: bool) -> float:
    """Of the late rows, those with a text that no other row has, or a number beyond all others."""
    early, late = cells[~is_late], cells[is_late]
    if is_text:
        return float((~np.isin(late, early) & ~np.isnan(late)).mean())
    low, high = np.fmin.reduce(early, initial=np.inf), np.fmax.reduce(early, initial=-np.inf)
    return float(((late < low) | (late > high)).mean())
