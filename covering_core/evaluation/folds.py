"""Which rows train and which test."""

from collections.abc import Sequence

import numpy as np

from covering_core.interfaces.design import Design
from covering_core.support.arrays import Array
from covering_core.support.errors import InputError
from covering_core.support.messages import Setting

Fold = tuple[Array, Array]


def make_folds(design: Design, folds: int, repeats: int, seed: int) -> list[Fold]:
    """The design's folds, each tested after training on the others."""
    rng, count = np.random.default_rng(seed), len(np.unique(design.row_blocks))
    if count < folds:
        what = "rows" if design.blocks is None else "groups or distinct rows"
        raise InputError(f"{count} {what} cannot fill {folds} folds; lower ", Setting("folds"))
    return [
        (np.flatnonzero(drawn != fold), np.flatnonzero(drawn == fold))
        for drawn in (design.folds(folds, rng) for _ in range(repeats))
        for fold in range(folds)
    ]


def forward_folds(times: Array, cases: Array | None, folds: int) -> list[Fold]:
    """The later half of the rows in periods, each tested after training on all that is earlier.

    Rows of one time stay together, and a case that was trained on is not tested.
    """
    cuts = np.sort(times)[len(times) * (folds + np.arange(folds)) // (2 * folds)]
    later = times[times > times.min()].astype(np.float64)
    starts = np.unique(np.maximum(cuts, later.min(initial=np.inf)))
    found = []
    for start, end in zip(starts, [*starts[1:], np.inf], strict=True):
        train, test = (
            np.flatnonzero(times < start),
            np.flatnonzero((start <= times) & (times < end)),
        )
        test = test if cases is None else test[~np.isin(cases[test], cases[train])]
        if test.size:
            found.append((train, test))
    if not found:
        why = (
            "every later row, or its group, was seen before"
            if later.size
            else "all rows have one time"
        )
        raise InputError(f"no row is left to test on: {why}")
    return found


def without_class(folds: Sequence[Fold], codes: Array, code: int) -> list[Fold]:
    """The folds with one class removed from training alone."""
    folds = [(train[codes[train] != code], test) for train, test in folds]
    if not all(len(train) for train, _ in folds):
        raise InputError("holding out that class leaves no rows to fit on")
    return folds
