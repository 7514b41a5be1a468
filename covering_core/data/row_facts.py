"""What a user may say of each row besides its label: its weight, its group and its time."""

import numpy as np

from covering_core.data.categories import find_categories
from covering_core.data.cells import Cells
from covering_core.data.inference import Hints, type_table
from covering_core.data.reading import Conventions
from covering_core.data.schema import DATE, NUMBER
from covering_core.data.table import Place, RawTable, row_number
from covering_core.data.texts import folded
from covering_core.support.arrays import Array, Floats, Ints
from covering_core.support.errors import InputError
from covering_core.support.messages import Setting, no_notices

_KINDS = {"weight": (NUMBER,), "time": (NUMBER, DATE)}


def checked_weights(values: Array, n_rows: int, place: Place = row_number) -> Floats:
    """A weight for each row, of zero or more."""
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
    return weights


def rows_with_weight(weights: Floats) -> Array:
    """The rows to keep. The others go before anything is learned, so that they leave no trace."""
    if not weights.any():
        raise InputError("every weight is zero, which leaves no row to fit on")
    return np.flatnonzero(weights)


def measurements(raw: RawTable, role: str, conventions: Conventions) -> Floats:
    """A table's one column as the rows' weights or times."""
    with no_notices():
        table = type_table(raw, Hints(keep_identifiers=True, conventions=conventions)).table
    name, values = raw.names[0], np.array(table.values[:, 0], np.float64)
    if table.schema.features[0].kind not in _KINDS[role]:
        wanted = " or ".join(f"{kind}s" for kind in _KINDS[role])
        raise InputError(Setting(role), f" takes a column of {wanted}, which {name!r} is not")
    if (gaps := np.flatnonzero(~np.isfinite(values))).size:
        raise InputError(f"{table.place(int(gaps[0]))} has no {role} in {name!r}; fill it in")
    return values


def group_codes(cells: Cells, n_rows: int, place: Place = row_number) -> Ints:
    """Each row's group, from 0. Spellings that differ as a typist's do are one group."""
    if len(cells) != n_rows:
        raise InputError(f"there are {n_rows:,} rows, but {len(cells):,} have a group")
    codes, names = find_categories(cells, "groups", verbatim=True)
    if (missing := np.flatnonzero(np.isnan(codes))).size:
        raise InputError(f"{place(int(missing[0]))} has no group; every row needs one")
    groups = np.unique(list(map(folded, names)), return_inverse=True)[1]
    if not groups.any():
        raise InputError("all rows are in one group, so none could be held out")
    return groups.astype(np.int32)[codes.astype(np.intp)]
