"""Whose rows a ball rests on."""

import numpy as np

from covering_core import Design, Ints
from covering_spheres import tuning


def cases_for_balls(design: Design) -> Ints:
    """Each row's case; or its own number, if there are too few cases for any ball."""
    cases = design.row_cases
    if design.cases is not None and np.count_nonzero(np.bincount(cases)) < tuning.BALL_ROWS:
        return np.arange(len(cases), dtype=np.int32)
    return cases
