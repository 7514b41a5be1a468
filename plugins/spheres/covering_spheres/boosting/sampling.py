"""The rows and columns on which one tree's splits are chosen.

The residuals of all outputs are *sketched* onto three directions, so that with a hessian they fill
one quad, however many classes there are. Rows are then drawn by the size of their residuals and
weighted back, which is minimal variance sampling.
"""

from typing import NamedTuple

import numpy as np

from covering_core import Array, Ints, kernel
from covering_spheres import tuning
from covering_spheres.boosting.loss import HONEST, Fit, derivatives
from covering_spheres.simd import LANES, QUAD, as_int, broadcast, reduce_sum, sqrt, store

f32 = np.float32
DIRECTIONS = QUAD - 1
HESSIAN, IMPORTANCE = DIRECTIONS, DIRECTIONS + 1
SKETCH_ROWS = IMPORTANCE + 1
_GATHER_ROWS = 512
"""The rows whose bins are gathered together, so that the writes stay in the first cache."""
FIXED_POINT = 256
"""Coarse bins are found in whole numbers, by multiplying and then dividing by this."""


class Sample(NamedTuple):
    """A tree's rows."""

    rows: Ints
    """Counted from the start of the window."""
    quads: Array
    """By sampled row: its weighted sketch and hessian."""
    cells: Array
    """By sampled row and candidate: its coarse bin."""


class SplitSample(NamedTuple):
    """The features and balls that a tree may split on, in whole quads."""

    features: Ints
    """A feature, or the complement of a ball's number."""
    shifts: Array
    multipliers: Array
    """A coarse bin is ``(bin + shift) * multiplier // FIXED_POINT``. Both repeat, for vectors."""
    jitter: Array
    """By level and candidate: a random factor on the gain; zero for padding."""


@kernel()
def draw_rows(
    fit: Fit,
    start: int,
    projection: Array,
    n_wanted: float,
    luck: Array,
    sketch: Array,
    sample: Sample,
) -> int:
    """Sketch a window of rows, and draw about ``n_wanted`` of them. Returns their number.

    ``projection`` has a row for each direction, and then the weights of the outputs' hessians.
    """
    n_rows, total = sketch.shape[1], broadcast(0)
    for row in range(0, n_rows, LANES):
        first = second = third = hessians = broadcast(0)
        for output in range(projection.shape[1]):
            residual, hessian = derivatives(fit, as_int(HONEST), output, start + row)
            first += residual * projection[0, output]
            second += residual * projection[1, output]
            third += residual * projection[2, output]
            hessians += hessian * projection[HESSIAN, output]
        squares = first * first + second * second + third * third
        importance = sqrt(squares + hessians * hessians * f32(tuning.HESSIAN_IMPORTANCE))
        for line, values in enumerate((first, second, third, hessians, importance)):
            store(sketch, line * n_rows + row, values)
        total += importance
    certain, n_drawn = f32(reduce_sum(total) / n_wanted), np.uint64(0)
    for row in range(n_rows):
        sample.rows[n_drawn] = row
        n_drawn += np.uint64(sketch[IMPORTANCE, row] > luck[row] * certain)
    for at in range(as_int(n_drawn)):
        drawn = np.uint64(sample.rows[at])
        weight = max(f32(1), certain / sketch[IMPORTANCE, drawn])
        for line in range(QUAD):
            sample.quads[at, line] = sketch[line, drawn] * weight
    return as_int(n_drawn)


@kernel()
def gather_cells(
    codes: Array,
    start: int,
    ball_codes: Array,
    n_drawn: int,
    candidates: SplitSample,
    sample: Sample,
) -> None:
    """Write the sampled rows' coarse bins, a row at a time as the histograms read them."""
    width, cells = len(candidates.features), sample.cells
    for first in range(0, n_drawn, _GATHER_ROWS):
        rows, out = sample.rows[first : min(first + _GATHER_ROWS, n_drawn)], cells[first * width :]
        for place in range(0, width, 2):  # two at once share the reading of the row numbers
            one, other = candidates.features[place], candidates.features[place + 1]
            ones = codes[one, start:] if one >= 0 else ball_codes[~one, 0:]
            others = codes[other, start:] if other >= 0 else ball_codes[~other, 0:]
            for at in range(len(rows)):
                row, cell = np.uint64(rows[at]), np.uint64(at * width + place)
                out[cell], out[cell + np.uint64(1)] = ones[row], others[row]
    shifts, multipliers = candidates.shifts, candidates.multipliers
    for first in range(0, n_drawn * width, len(shifts)):
        run = cells[first : min(first + len(shifts), n_drawn * width)]
        for at in range(len(run)):
            run[at] = np.uint16((run[at] + shifts[at]) * multipliers[at]) // np.uint16(FIXED_POINT)
