"""Classes too rare for a sample of rows to hold."""

import numpy as np

from covering_core import Array, Floats
from covering_spheres import tuning


def oversampling_factors(sizes: Array, n_rows: int) -> Floats:
    """For classes of these sizes among so many rows, how many times each row should count."""
    least = min(
        tuning.LEAST_CLASS_SHARE * n_rows, tuning.MOST_OVERSAMPLED_ROWS, n_rows / len(sizes) / 10
    )
    return np.asarray(np.where(sizes > 0, np.maximum(least / np.maximum(sizes, 1e-300), 1), 1))
