"""The pass over a column of dates."""

import numpy as np

from covering_core import Array, Floats, kernel

_DAY = 86_400


@kernel()
def write_parts(seconds: Floats, latest: float, period: float, parts: Array, out: Floats) -> None:
    """Each time, no later than ``latest``; and then each of these ``parts`` of its calendar."""
    for row in range(len(seconds)):
        time, days = seconds[row], np.floor(seconds[row] / _DAY)
        is_moved = time > latest and period > 0
        out[row, 0] = (
            time - np.ceil((time - latest) / period) * period if is_moved else min(time, latest)
        )
        for at in range(len(parts)):
            if parts[at] == 0:
                out[row, at + 1] = month_of(int(days))
            elif parts[at] == 1:
                out[row, at + 1] = (int(days) + 3) % 7
            else:
                out[row, at + 1] = np.floor((time - days * _DAY) / 3600)


@kernel(inline=True)
def month_of(days: int) -> int:
    """Years that start in March have their leap day last, and months on a line of 153 days in 5."""
    of_era = (days + 719_468) % 146_097
    year = (of_era - of_era // 1460 + of_era // 36_524 - of_era // 146_096) // 365
    of_year = of_era - (365 * year + year // 4 - year // 100)
    return ((5 * of_year + 2) // 153 + 2) % 12 + 1
