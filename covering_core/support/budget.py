"""The confidence above which errors are provably few."""

import numpy as np

from covering_core.support.arrays import Bools, Floats

_CUTS = 128


def least_confidence(
    confidence: Floats, wrong: Bools, rate: float, level: float, doubts: Floats | None = None
) -> float:
    """The lowest threshold at which these independent rows show, by exact binomial tests at
    ``level``, that at most ``rate`` of the rows that reach it are wrong; infinite if none does.

    This is fixed-sequence testing, which keeps the level however many tests are made: from the
    threshold that the confidences alone make likeliest to pass, down to the first that fails.
    ``doubts`` are the rows' own chances of an error, if those are not ``1 - confidence``.
    """
    from scipy.special import bdtr, ndtr, ndtri

    ordered, of_errors = np.sort(confidence), np.sort(confidence[wrong])
    if not len(ordered):
        return np.inf
    cuts = np.unique(ordered[len(ordered) * np.arange(_CUTS) // _CUTS])[::-1]
    n_rows, n_errors = (len(each) - np.searchsorted(each, cuts) for each in (ordered, of_errors))
    doubts = 1 - ordered if doubts is None else doubts[np.argsort(confidence, kind="stable")]
    expected = np.cumsum(doubts[::-1])[n_rows - 1]
    # The root of a count has the same spread whatever its mean.
    first = int((np.sqrt(rate * n_rows) - np.sqrt(expected.clip(0) + 1)).argmax())
    chances = bdtr(n_errors, n_rows, rate)[first:]
    # Under cross-validation each row's label sways the others' confidence, and theirs its own. That
    # can double the variance of the errors among the most confident.
    passed = np.logical_and.accumulate(chances <= 1 - level) & (
        chances[0] <= ndtr(-ndtri(level) * 2**0.5)
    )
    return float(cuts[first:][passed].min(initial=np.inf))
