"""Plain Shapley values, for the tests and the benchmarks to compare with."""

import math

import numpy as np


def mixed(row, background, kept):
    """For each row of ``kept`` in turn, the background with those columns taken from ``row``."""
    rows = background.iloc[np.tile(np.arange(len(background)), len(kept))].reset_index(drop=True)
    for name, chosen in zip(background, np.repeat(kept, len(background), axis=0).T, strict=True):
        rows[name] = rows[name].mask(chosen, row[name])
    return rows


def exact_shapley(clf, row, code, background):
    """By every subset of the columns."""
    width = background.shape[1]
    numbers = np.arange(2**width)
    kept = (numbers[:, None] >> np.arange(width) & 1).astype(bool)
    worth = clf.predict_proba(mixed(row, background, kept))[:, code].reshape(len(kept), -1).mean(1)
    weights = np.array([1 / (width * math.comb(width - 1, size)) for size in range(width)])
    return [
        (weights[kept[without].sum(axis=1)] * (worth[without + 2**at] - worth[without])).sum()
        for at, without in enumerate(numbers[~column] for column in kept.T)
    ]
