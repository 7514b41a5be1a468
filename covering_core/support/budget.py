"""The confidence above which errors are provably few."""

import numpy as np

from covering_core.support.arrays import Bools, Floats

_CUTS = 64
"""The thresholds tried. Each more is another chance to pass by luck."""


def least_confidence(confidence: Floats, wrong: Bools, rate: float, level: float) -> float:
    """The lowest threshold at which these independent rows show, by an exact binomial test at
    ``level``, that at most ``rate`` of the rows that reach it are wrong; infinite if none does."""
    from scipy.special import bdtr

    ordered, of_errors = np.sort(confidence), np.sort(confidence[wrong])
    if not len(ordered):
        return np.inf
    cuts = np.unique(ordered[len(ordered) * np.arange(_CUTS) // _CUTS])
    n_rows, n_errors = (len(each) - np.searchsorted(each, cuts) for each in (ordered, of_errors))
    passed = cuts[bdtr(n_errors, n_rows, rate) <= 1 - level]
    return float(passed.min(initial=np.inf))
