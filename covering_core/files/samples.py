"""The data sets behind ``sample:NAME``."""

import numpy as np

from covering_core.support.arrays import Array, Floats
from covering_core.support.errors import InputError
from covering_core.support.messages import listing

SAMPLES = ("breast-cancer", "digits", "iris", "spirals", "wine")


def spirals(n_rows: int, n_columns: int = 2, seed: int = 0) -> tuple[Floats, Array]:
    """Two interleaved bands of three turns, labelled 0 and 1. A third column twists them."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, n_rows, dtype=np.int8)
    X = np.empty((n_rows, n_columns))
    for start in range(0, n_rows, 1 << 18):
        block = X[start : start + (1 << 18)]
        turns = 0.25 + 2.75 * np.sqrt(rng.random(len(block)))
        radius = turns + rng.uniform(-0.15, 0.15, len(block))
        block[:, 2:] = rng.random((len(block), n_columns - 2))
        angle = np.pi * (2 * turns + y[start : start + len(block)] + block[:, 2:3].sum(axis=1))
        block[:, 0], block[:, 1] = radius * np.cos(angle), radius * np.sin(angle)
    return X, y


def load_sample(name: str) -> dict[str, Array]:
    """A sample's columns by name. The last, ``class``, is its target."""
    if name not in SAMPLES:
        raise InputError(f"there is no sample named {name!r}; choose from {listing(SAMPLES)}")
    if name == "spirals":
        X, y = spirals(2000)
        return {"x": X[:, 0], "y": X[:, 1], "class": np.array(["a", "b"])[y]}
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name.replace('-', '_')}")()
    columns = dict(zip(map(str, bunch.feature_names), bunch.data.T, strict=True))
    return {**columns, "class": bunch.target_names[bunch.target]}
