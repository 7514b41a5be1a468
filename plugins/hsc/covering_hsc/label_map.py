"""A table of every cell of one level, which labels most rows with no search of the tree.

It exists only in a few columns. It gives a row no label unless that is surely the tree's own.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from covering_core import Array, Floats, Ints, kernel
from covering_hsc.geometry import Geometry
from covering_hsc.grid import Grid, quantise

EMPTY, UNKNOWN = -1, -2
"""In place of a class. A cell that is divided further has an unknown one."""
_MOST_CELLS = 1 << 21
_MOST_WINDOW_CELLS = 750
"""Around a row in an empty cell, looking at more would cost as much as a search."""


class LabelMap(NamedTuple):
    """The first frame, in cells of one size."""

    labels: Array
    """Flat, with the last axis running fastest."""
    counts: Array
    """The cells along each axis."""
    sizes: Floats
    low: Floats
    high: Floats
    """With ``low``, the frame, as the first of a list."""
    grid: Grid
    level: int
    widest_window: int
    slack: float
    """More than rounding can change a distance by."""

    @classmethod
    def of(cls, tree: Geometry, labels: Array) -> Self | None:
        """The finest map that is small enough, if any is."""
        low, high, grid, layout = tree.low[:1], tree.high[:1], tree.grid, tree.layout
        varies, extent = (high > low)[0], float(np.abs([low, high]).max())
        n_axes = max(1, int(varies.sum()))
        level = min(int(math.log(_MOST_CELLS, grid.divisions) / n_axes), layout.level[1:].max())
        if not level or extent > 1e150 or len(varies) > 32:
            return None
        table = np.full((1,) * len(varies), UNKNOWN, np.int16)
        for own in range(1, level + 1):
            table[table == UNKNOWN] = EMPTY
            for axis in np.flatnonzero(varies):
                table = table.repeat(grid.divisions, axis)
            cells = np.flatnonzero((layout.level == own) & (layout.frame == 0))
            corners, sizes = tree.extents(cells)
            places = (corners / sizes[:, None]).astype(np.intp)
            flat = np.ravel_multi_index(tuple(places.T), table.shape, mode="clip")
            table.put(flat, np.where(labels[cells] < 0, UNKNOWN, labels[cells]))
        counts, widest = np.array(table.shape), int(_MOST_WINDOW_CELLS ** (1 / n_axes))
        sizes, slack = (high - low)[0] / counts, max(1e-11 * extent, 1e-150)
        return cls(table.ravel(), counts, sizes, low, high, grid, int(level), min(widest, 9), slack)

    def look_up(self, X: Floats) -> Ints:
        """The class of each row's cell, or else of the nearest; or ``UNKNOWN``."""
        found = np.empty(len(X), np.int32)
        _look_up(X, self, np.empty(X.shape[1]), found)
        first, end, cell = np.empty((3, X.shape[1]), np.int64)
        _look_around(X, np.flatnonzero(found == EMPTY), self, first, end, cell, found)
        return found


@kernel()
def _look_up(X: Floats, chart: LabelMap, point: Floats, found: Ints) -> None:
    """The reads of the table are a pass of their own, so that their waits for memory overlap."""
    per_step = chart.grid.cells_per_step[chart.level]
    for row in range(len(X)):
        inside, place = quantise(X, row, chart.low, chart.high, 0, chart.grid, point), 0
        for axis in range(len(point)):
            place = place * chart.counts[axis] + int((point[axis] + 0.5) * per_step)
        found[row] = place if inside else -1
    for row in range(len(X)):
        found[row] = chart.labels[found[row]] if found[row] >= 0 else EMPTY


@kernel(inline=True)
def _place_window(x: Floats, width: int, chart: LabelMap, first: Array, end: Array) -> float:
    """Put a window of cells around a row. Returns the least distance to any cell beyond it."""
    beyond = np.inf
    for axis in range(len(x)):
        count, size, offset = chart.counts[axis], chart.sizes[axis], x[axis] - chart.low[0, axis]
        start = offset / size - (width - 1) / 2 if count > 1 else 0.0
        first[axis] = int(max(min(start, count - width), 0.0))
        end[axis] = min(first[axis] + width, count)
        beyond = min(beyond, offset - first[axis] * size if first[axis] else np.inf)
        beyond = min(beyond, end[axis] * size - offset if end[axis] < count else np.inf)
    return beyond


@kernel(inline=True)
def _nearest_in_window(
    x: Floats, chart: LabelMap, first: Array, end: Array, cell: Array
) -> tuple[int, float, float]:
    """The nearest cell's class, and the squared distances to it and to any other class."""
    label, least, rival = UNKNOWN, np.inf, np.inf
    for axis in range(len(x)):
        cell[axis] = first[axis]
    while cell[0] < end[0]:
        place, squares = 0, 0.0
        for axis in range(len(x)):
            place = place * chart.counts[axis] + cell[axis]
            past = x[axis] - chart.low[0, axis] - cell[axis] * chart.sizes[axis]
            squares += max(max(-past, past - chart.sizes[axis]), 0.0) ** 2
        own = chart.labels[place]
        squares = squares if own != EMPTY else np.inf
        rival = min(rival, max(least, squares)) if own != label else rival
        label, least = own if squares < least else label, min(least, squares)
        axis = len(x) - 1
        cell[axis] += 1
        while axis and cell[axis] == end[axis]:
            cell[axis], axis = first[axis], axis - 1
            cell[axis] += 1
    return label, least, rival


@kernel()
def _look_around(
    X: Floats, rows: Array, chart: LabelMap, first: Array, end: Array, cell: Array, found: Ints
) -> None:
    """Widen a window around each of these rows, until it surely holds the nearest cell."""
    for row in rows:
        found[row] = UNKNOWN
        for width in range(2, chart.widest_window + 1):
            beyond = _place_window(X[row], width, chart, first, end)
            label, least, rival = _nearest_in_window(X[row], chart, first, end, cell)
            reach = np.sqrt(least) * (1 + 1e-9) + chart.slack
            if reach < beyond:
                found[row] = label if reach < np.sqrt(rival) else UNKNOWN
                break
