"""Which rows train and which test."""

import warnings
from collections.abc import Sequence

import numpy as np

from covering_core.data.labels import Target
from covering_core.support.arrays import Array
from covering_core.support.errors import InputError
from covering_core.support.messages import Setting

Fold = tuple[Array, Array]


def make_folds(target: Target, folds: int, repeats: int, seed: int) -> list[Fold]:
    """By whole groups, if there are any; else stratified, where a class has a row for each fold."""
    from sklearn.model_selection import GroupKFold, RepeatedKFold, RepeatedStratifiedKFold

    codes, groups = target.codes, target.groups
    count, what = (len(codes), "rows") if groups is None else (len(np.unique(groups)), "groups")
    if count < folds:
        raise InputError(f"{count} {what} cannot fill {folds} folds; lower ", Setting("folds"))
    if groups is not None:
        maker = GroupKFold(folds, shuffle=True, random_state=np.random.RandomState(seed))
        return [fold for _ in range(repeats) for fold in maker.split(codes, groups=groups)]
    maker = RepeatedStratifiedKFold if np.bincount(codes).max() >= folds else RepeatedKFold
    with warnings.catch_warnings(action="ignore"):  # of classes with fewer rows than folds
        return list(maker(n_splits=folds, n_repeats=repeats, random_state=seed).split(codes, codes))


def forward_folds(times: Array, groups: Array | None, folds: int) -> list[Fold]:
    """The later half of the rows in periods, each tested after training on all that is earlier.

    Rows of one time stay together, and a group that was trained on is not tested.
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
        test = test if groups is None else test[~np.isin(groups[test], groups[train])]
        if test.size:
            found.append((train, test))
    if not found:
        why = "every later row's group was seen before" if later.size else "all rows have one time"
        raise InputError(f"no row is left to test on: {why}")
    return found


def without_class(folds: Sequence[Fold], codes: Array, code: int) -> list[Fold]:
    """The folds with one class removed from training alone."""
    folds = [(train[codes[train] != code], test) for train, test in folds]
    if not all(len(train) for train, _ in folds):
        raise InputError("holding out that class leaves no rows to fit on")
    return folds
