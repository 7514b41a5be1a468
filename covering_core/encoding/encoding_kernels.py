"""The passes over every cell that encoding needs."""

from typing import NamedTuple

import numpy as np

from covering_core.support.arrays import LARGEST, Array, Bools, Floats, Ints
from covering_core.support.compiling import kernel

TILE = 128
"""The rows that are expanded together, so that they stay in the first cache."""
_LARGEST_SINGLE = float(np.finfo(np.float32).max)


class Plan(NamedTuple):
    """A ``TableEncoder``, as ``expand`` reads it."""

    fill: Floats
    single: Bools
    is_identity: Bools
    flags_gaps: Bools
    starts: Ints
    offset: Floats
    scale: Floats
    entry_starts: Array
    """Where each feature's entries start in ``anomalous``."""
    table_starts: Array
    tables: Floats
    """For each feature of categories, from its start: its scaled outputs by its entries."""
    anomalous: Bools
    anomalous_gaps: Bools
    anomalous_blank: bool


@kernel()
def survey(values: Floats, low: Floats, high: Floats, gaps: Array) -> None:
    """Widen each column's range to take in its values, and count its missing ones."""
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value = values[row, column]
            low[column] = value if value < low[column] else low[column]
            high[column] = value if value > high[column] else high[column]
            gaps[column] += value != value


@kernel(inline=True)
def _scaled(value: float, offset: float, scale: float) -> float:
    # Halving is exact, and keeps the difference of two huge values finite.
    factor = 1.0 if abs(value - offset) <= LARGEST else 0.5
    scaled = (value * factor - offset * factor) / (scale * factor)
    return min(max(scaled, -LARGEST), LARGEST) + 0.0  # adding zero turns -0.0 into 0.0


@kernel(inline=True)
def _rounded(value: float, single: bool) -> float:
    return float(np.float32(value)) if single & (abs(value) <= _LARGEST_SINGLE) else value


@kernel()
def scale_cells(values: Floats, single: Bools, offset: Floats, scale: Floats, out: Floats) -> bool:
    """Round and scale a flat run of cells, with the three arrays between repeating along it.

    Returns whether every cell was finite. Long repeats let narrow tables be vectorised too.
    """
    odd = 0
    for start in range(0, len(values), len(offset)):
        run, scaled = values[start : start + len(offset)], out[start : start + len(offset)]
        for at in range(len(run)):
            odd += not abs(run[at]) <= LARGEST
            scaled[at] = _scaled(_rounded(run[at], single[at]), offset[at], scale[at])
    return odd == 0


@kernel()
def expand(
    values: Floats, steps: tuple[int, int], plan: Plan, work: Floats, out: Floats, anomalies: Floats
) -> bool:
    """Write the numbers, look-ups and flags of gaps, and count each row's anomalies.

    ``values`` is flat, with these ``steps`` between rows and between features. Returns whether no
    cell was infinite.
    """
    given, cells, gaps, infinite = work[0], work[1], work[2], 0
    for first in range(0, len(out), TILE):
        tile, counted = out[first : first + TILE], anomalies[first : first + TILE]
        for row in range(len(tile)):
            gaps[row] = 0
        for feature in range(len(plan.fill)):
            start, fill = first * steps[0] + feature * steps[1], plan.fill[feature]
            column, end = plan.starts[feature], plan.starts[feature + 1]
            for row in range(len(tile)):
                given[row] = values[np.uint64(start + row * steps[0])]
            for row in range(len(tile)):
                infinite += abs(given[row]) > LARGEST
                gaps[row] += given[row] != given[row]
                cells[row] = given[row] if given[row] == given[row] else fill
            for row in range(len(tile) if plan.anomalous_gaps[feature] else 0):
                counted[row] += given[row] != given[row]
            for row in range(len(tile) if plan.flags_gaps[feature] else 0):
                tile[row, np.uint64(end - 1)] = given[row] != given[row]
            if plan.is_identity[feature]:
                single, offset, scale = (
                    plan.single[feature],
                    plan.offset[column],
                    plan.scale[column],
                )
                for row in range(len(tile)):
                    cells[row] = _scaled(_rounded(cells[row], single), offset, scale)
                for row in range(len(tile)):
                    tile[row, np.uint64(column)] = cells[row]
            entries = plan.anomalous[plan.entry_starts[feature] : plan.entry_starts[feature + 1]]
            for row in range(len(tile) if len(entries) else 0):
                cells[row] = min(cells[row], len(entries) - 1)  # all unseen values are the last
                counted[row] += entries[np.uint64(cells[row])]
            for output in range(end - column if len(entries) else 0):
                table = plan.tables[plan.table_starts[feature] + output * len(entries) :]
                for row in range(len(tile)):
                    tile[row, np.uint64(column + output)] = table[np.uint64(np.int64(cells[row]))]
        for row in range(len(tile) if plan.anomalous_blank else 0):
            counted[row] = max(counted[row], gaps[row] == len(plan.fill))
    return infinite == 0
