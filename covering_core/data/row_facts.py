"""What a user may say of each row besides its label: its weight and its group."""

import numpy as np

from covering_core.data.categories import find_categories
from covering_core.data.cells import Cells
from covering_core.data.table import Place, row_number
from covering_core.support.arrays import Array, Floats, Ints
from covering_core.support.errors import InputError


def checked_weights(values: Array, n_rows: int, place: Place = row_number) -> Floats:
    """A weight for each row, scaled so that the greatest is 1."""
    try:
        weights = np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the weights must be numbers ({error})") from None
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise InputError(f"there are {n_rows:,} rows, but the weights have shape {weights.shape}")
    if (bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))).size:
        found = "no weight" if np.isnan(weights[bad[0]]) else f"the weight {weights[bad[0]]:g}"
        raise InputError(f"{place(int(bad[0]))} has {found}; give a finite one of zero or more")
    if not weights.any():
        raise InputError("every weight is zero, which leaves no row to fit on")
    return np.asarray(weights / weights.max())


def group_codes(cells: Cells, n_rows: int, place: Place = row_number) -> Ints:
    """Each row's group, from 0."""
    if len(cells) != n_rows:
        raise InputError(f"there are {n_rows:,} rows, but {len(cells):,} have a group")
    codes, names = find_categories(cells, "groups", verbatim=True)
    if (missing := np.flatnonzero(np.isnan(codes))).size:
        raise InputError(f"{place(int(missing[0]))} has no group; every row needs one")
    if len(names) < 2:
        raise InputError("all rows are in one group, so none could be held out")
    return codes.astype(np.int32)
