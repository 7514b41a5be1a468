"""The passes over every cell that encoding needs."""

import numpy as np

from covering_core.support.arrays import LARGEST, Floats, Ints
from covering_core.support.compiling import kernel


@kernel()
def widen_ranges(values: Floats, low: Floats, high: Floats) -> None:
    """Widen each column's range to take in its values, passing over missing ones."""
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value = values[row, column]
            low[column] = value if value < low[column] else low[column]
            high[column] = value if value > high[column] else high[column]


@kernel(inline=True)
def _scaled(value: float, offset: float, scale: float) -> float:
    shifted = value - offset
    scaled = shifted / scale if abs(shifted) <= LARGEST else value / scale - offset / scale
    return min(max(scaled, -LARGEST), LARGEST) + 0.0  # adding zero turns -0.0 into 0.0


@kernel()
def scale_cells(values: Floats, offset: Floats, scale: Floats, out: Floats) -> bool:
    """Scale a flat run of cells, with ``offset`` and ``scale`` repeating along it.

    Returns whether every cell was finite. Long repeats let narrow tables be vectorised too.
    """
    odd = 0
    for start in range(0, len(values), len(offset)):
        run, scaled = values[start : start + len(offset)], out[start : start + len(offset)]
        for at in range(len(run)):
            odd += not abs(run[at]) <= LARGEST
            scaled[at] = _scaled(run[at], offset[at], scale[at])
    return odd == 0


@kernel()
def spread_categories(scaled: Floats, starts: Ints, is_text: Ints, out: Floats) -> None:
    """Copy numbers, and turn each category's code into its indicator; -1 sets none."""
    for row in range(scaled.shape[0]):
        for column in range(scaled.shape[1]):
            value = scaled[row, column]
            if not is_text[column]:
                out[row, starts[column]] = value
                continue
            for at in range(starts[column], starts[column + 1]):
                out[row, at] = np.float64(at - starts[column] == value)
