"""Training rows that repeat."""

import attrs
import numpy as np

from covering_core import ClassCounts, Ints, TrainingData
from covering_spheres import tuning


def count_conflicts(firsts: Ints, data: TrainingData) -> int:
    """The rows whose label is outnumbered among their own copies, given each row's first copy."""
    torn = firsts[data.y != data.y[firsts]]
    if not torn.size:
        return 0
    rows = np.flatnonzero(np.isin(firsts, torn, kind="table"))
    return ClassCounts.tally(firsts[rows], data.y[rows], len(firsts), data.n_classes).outvoted


def with_copies_grouped(data: TrainingData, firsts: Ints) -> TrainingData:
    """Where a table was multiplied, make each row's copies a group, or they would vouch for it.

    Rows that repeat by nature leave some single, or else repeat often. New rows will repeat as
    they do, so those copies are left apart.
    """
    sizes = np.bincount(firsts)
    few_singles = (sizes == 1).sum() < tuning.FEWEST_SINGLES * len(firsts)
    few_copies = np.count_nonzero(sizes) * tuning.MOST_COPIES >= len(firsts)
    return (
        attrs.evolve(data, groups=firsts)
        if data.groups is None and few_singles and few_copies
        else data
    )
