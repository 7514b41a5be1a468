"""A table of counts, such as a GROUP BY gives, as the independent rows that it stands for."""

import attrs
import numpy as np

from covering_core.data.copies import find_copies
from covering_core.data.labels import Target
from covering_core.data.table import Table
from covering_core.interfaces.design import LEAST_HOLDERS
from covering_core.support.arrays import Array, even_sample
from covering_core.support.duplicates import first_copies

_MOST_ROWS, _PROBE_ROWS = 50_000, 4096


def counts_as_rows(table: Table, target: Target) -> tuple[Table, Target, Array | slice]:
    """Each row repeated by its weight, if the weights are counts; past a limit, fewer and heavier.
    And which row each was.

    They are if they are whole, no two rows are alike in cells and label, and the rows so repeated
    would be equal by chance. A heavy row that is one of a kind stays one row.
    """
    counts, probe = target.weights, table.values[even_sample(len(table), _PROBE_ROWS)]
    if counts is None or target.groups is not None or (counts % 1).any() or counts.max() == 1:
        return table, target, slice(None)
    steps = np.diff(np.sort(probe.astype(float) / 2, axis=0), axis=0)
    if (steps > 0).sum(axis=0).max() >= 0.9 * len(steps):
        return table, target, slice(None)  # a column of measurements
    twins = first_copies(np.ascontiguousarray(np.c_[table.values, target.codes], np.float64))
    if (twins != np.arange(len(twins))).any():
        return table, target, slice(None)
    scaled = np.maximum(np.ceil(counts * (_MOST_ROWS / counts.sum())), LEAST_HOLDERS)
    repeats = np.minimum(counts, scaled).astype(np.intp)
    rows = np.arange(len(table)).repeat(repeats)
    if find_copies(table.values[rows], target.codes[rows]):
        return table, target, slice(None)
    return table.take(rows), attrs.evolve(target, weights=counts / repeats).take(rows), rows
