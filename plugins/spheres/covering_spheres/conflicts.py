"""Training rows that are equal, but for their labels."""

import numpy as np

from covering_core import ClassCounts, TrainingData, first_copies


def count_conflicts(data: TrainingData, threads: int) -> int:
    """The rows whose label is outnumbered among the rows that equal them."""
    firsts = first_copies(data.X, threads)
    torn = firsts[data.y != data.y[firsts]]
    if not torn.size:
        return 0
    rows = np.flatnonzero(np.isin(firsts, torn, kind="table"))
    return ClassCounts.tally(firsts[rows], data.y[rows], len(firsts), data.n_classes).outvoted
