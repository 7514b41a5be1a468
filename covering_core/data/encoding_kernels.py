"""The passes over every cell that encoding needs."""

from typing import NamedTuple

import numpy as np

from covering_core.data.dates import DAY
from covering_core.interfaces.training import Role
from covering_core.support.arrays import LARGEST, Array, Bools, Floats, Ints
from covering_core.support.compiling import kernel

_NUMBER, _MISSING, _INDICATOR = map(int, (Role.NUMBER, Role.MISSING, Role.INDICATOR))
_TIME, _MONTH, _WEEKDAY, _HOUR = map(int, (Role.TIME, Role.MONTH, Role.WEEKDAY, Role.HOUR))
_LARGEST_SINGLE = float(np.finfo(np.float32).max)
_TILE = 128
"""The rows that are expanded together, so that they stay in the first cache."""


class Plan(NamedTuple):
    """An encoder, as ``expand`` reads it."""

    fill: Floats
    high: Floats
    single: Bools
    starts: Ints
    """Each feature's first encoded column."""
    roles: Array
    arguments: Array
    """An encoder's ``details``, or else where a column's entries start in ``lookups``."""
    lookups: Floats
    offset: Floats
    scale: Floats
    value_starts: Array
    """Where each feature's entries start in ``anomalous``."""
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


@kernel(inline=True)
def _calendar(seconds: float, role: int) -> float:
    """The month from 1, the weekday from Monday as 0, or the hour."""
    days = np.floor(seconds / DAY)
    if role == _HOUR:
        return float(np.floor((seconds - days * DAY) / 3600))
    if role == _WEEKDAY:
        return float((int(days) + 3) % 7)
    # Years that start in March have their leap day last, and months on a line of 153 days in 5.
    of_era = (int(days) + 719_468) % 146_097
    year = (of_era - of_era // 1460 + of_era // 36_524 - of_era // 146_096) // 365
    of_year = of_era - (365 * year + year // 4 - year // 100)
    return float(((5 * of_year + 2) // 153 + 2) % 12 + 1)


@kernel(inline=True)
def _no_later(seconds: float, latest: float, period: int) -> float:
    """A later time, moved back by whole periods, or else to the latest."""
    if seconds <= latest or period == 0:
        return min(seconds, latest)
    return float(seconds - np.ceil((seconds - latest) / period) * period)


@kernel(inline=True)
def _write(
    plan: Plan, feature: int, column: int, cells: Floats, given: Floats, out: Floats
) -> None:
    """One encoded column of a tile, unscaled, from its feature's ``given`` and filled ``cells``."""
    role, argument = plan.roles[column], plan.arguments[column]
    if role == _NUMBER:
        single = plan.single[feature]
        for row in range(len(out)):
            out[row] = _rounded(cells[row], single)
    elif role == _INDICATOR:
        for row in range(len(out)):
            out[row] = cells[row] == argument
    elif role == _MISSING:
        for row in range(len(out)):
            out[row] = given[row] != given[row]
    elif role == _TIME:
        for row in range(len(out)):
            out[row] = _no_later(cells[row], plan.high[feature], argument * DAY)
    elif _MONTH <= role <= _HOUR:
        for row in range(len(out)):
            out[row] = _calendar(cells[row], role)
    else:
        for row in range(len(out)):
            out[row] = plan.lookups[np.uint64(argument + int(cells[row]))]


@kernel()
def expand(
    values: Floats,
    row_step: int,
    feature_step: int,
    plan: Plan,
    work: Floats,
    out: Floats,
    anomalies: Floats,
) -> bool:
    """Write each feature's encoded columns, and count each row's anomalies.

    ``values`` is flat, so that rows and columns may lie either way. Returns whether no cell was
    infinite.
    """
    given, cells, gaps, line, infinite = work[0], work[1], work[2], work[3], 0
    for first in range(0, len(out), _TILE):
        tile, counted = out[first : first + _TILE], anomalies[first : first + _TILE]
        for row in range(len(tile)):
            gaps[row] = 0
        for feature in range(len(plan.fill)):
            start, fill = first * row_step + feature * feature_step, plan.fill[feature]
            for row in range(len(tile)):
                given[row] = values[np.uint64(start + row * row_step)]
            for row in range(len(tile)):
                infinite += abs(given[row]) > LARGEST
                gaps[row] += given[row] != given[row]
                cells[row] = given[row] if given[row] == given[row] else fill
            for row in range(len(tile) if plan.anomalous_gaps[feature] else 0):
                counted[row] += given[row] != given[row]
            entries = plan.anomalous[plan.value_starts[feature] : plan.value_starts[feature + 1]]
            for row in range(len(tile) if len(entries) else 0):
                cells[row] = min(cells[row], len(entries) - 1)  # all unseen values are the last
                counted[row] += entries[np.uint64(cells[row])]
            for column in range(plan.starts[feature], plan.starts[feature + 1]):
                _write(plan, feature, column, cells, given, line[: len(tile)])
                offset, scale = plan.offset[column], plan.scale[column]
                for row in range(len(tile)):
                    line[row] = _scaled(line[row], offset, scale)
                for row in range(len(tile)):
                    tile[row, np.uint64(column)] = line[row]
        for row in range(len(tile) if plan.anomalous_blank else 0):
            counted[row] = max(counted[row], gaps[row] == len(plan.fill))
    return infinite == 0


def workspace() -> Floats:
    """The ``work`` of ``expand``."""
    return np.empty((4, _TILE))
