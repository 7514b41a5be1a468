"""Steps 1 to 3 of the paper, one level at a time."""

import itertools

import numpy as np

from covering_core import Array, ClassCounts, Context, Floats, Ints, TrainingData
from covering_hsc import grid as kernels
from covering_hsc.grid import Cells, Grid, empty_slots
from covering_hsc.tree import CellTree


def grow(data: TrainingData, divisions: int, max_depth: int | None, context: Context) -> CellTree:
    """Divide every mixed cell of a level, then go on with the rows that are still mixed."""
    X, y, grid = data.X, data.y, Grid.of(divisions)
    n_columns, n_words = X.shape[1], grid.words(X.shape[1])
    rows = np.arange(len(X), dtype=np.int32)
    cell_of = np.zeros(len(X), np.int32)  # counted from the first cell of the current level
    divisible, first_cell, n_cells = np.ones(1, bool), 0, 1
    parents, keys = [np.full(1, -1, np.int32)], [np.zeros((1, n_words), np.int64)]
    lows, highs = [], []
    bounding = np.empty(0, np.int32)
    bounding_leaves = np.empty(0, np.int32)
    tallies: list[tuple[Array, Array, Array, Array]] = []  # cell, class, rows, one of those rows

    for depth in itertools.count(1):
        level = (depth - 1) % grid.levels + 1
        n_parents = int(divisible.sum())
        if level == 1:
            frame_of = np.cumsum(divisible, dtype=np.int32) - 1
            low = np.full((n_parents, n_columns), np.inf)
            high, extremes = -low, np.zeros((n_parents, n_columns, 2), np.int32)
            frames = cell_of if depth == 1 else frame_of[cell_of]
            kernels.bound_rows(X, rows, frames, low, high, extremes)
            lows.append(low)
            highs.append(high)
            new = np.setdiff1d(extremes, bounding)
            bounding, bounding_leaves = np.append(bounding, new), np.append(bounding_leaves, new)

        room = min(len(rows), n_parents * divisions ** min(n_columns, 32))
        cells = Cells(
            np.empty(room, np.int32), np.empty((room, n_words), np.int64), empty_slots(room)
        )
        census = np.empty((room, 3), np.int32)
        row_keys = _keys(X, rows, cell_of, (frame_of, low, high, level, grid), context)
        count = kernels.divide(y, rows, cell_of, row_keys, cells, census, np.empty(256, np.int32))
        parents.append(cells.parent[:count] + first_cell)
        keys.append(cells.keys[:count].copy())
        frame_of = frame_of[cells.parent[:count]]
        first_cell, n_cells = n_cells, n_cells + count
        places = np.minimum(np.searchsorted(rows, bounding), len(rows) - 1)
        moved = rows[places] == bounding
        bounding_leaves[moved] = cell_of[places[moved]] + first_cell

        pure = np.flatnonzero(census[:count, 1] >= 0)
        tallies.append((pure + first_cell, census[pure, 1], census[pure, 2], census[pure, 0]))
        divisible = np.zeros(count, bool)
        kept = kernels.keep_mixed(X, rows, cell_of, census, divisible)
        rows, cell_of = rows[:kept], cell_of[:kept]
        divisible &= depth != max_depth
        if divisible.sum() + len(pure) < count:
            ends = ~divisible[cell_of]
            ones = np.ones(ends.sum(), np.int32)
            tallies.append((cell_of[ends] + first_cell, y[rows[ends]], ones, rows[ends]))
            rows, cell_of = rows[~ends], cell_of[~ends]
        context.progress(1 - len(rows) / len(X))
        if not len(rows):
            break

    leaves, classes, sizes, witnesses = map(np.concatenate, zip(*tallies, strict=True))
    counts = ClassCounts.tally(leaves, classes, n_cells, data.n_classes, sizes)
    # A row that sets a frame's bound is needed anyway, so it can stand for its pure leaf too.
    needed = ~np.isin(leaves, bounding_leaves) | counts.is_mixed[leaves]
    return CellTree(
        counts,
        divisions,
        np.concatenate(parents),
        np.concatenate(keys),
        np.concatenate(lows),
        np.concatenate(highs),
        np.concatenate([witnesses[needed], bounding[~counts.is_mixed[bounding_leaves]]]),
    )


def _keys(
    X: Floats,
    rows: Ints,
    cell_of: Ints,
    cut: tuple[Ints, Floats, Floats, int, Grid],
    context: Context,
) -> Array:
    """The rows' keys, which unlike the cells themselves can be made on all threads."""
    keys = np.empty((len(rows), cut[-1].words(X.shape[1])), np.int64)
    step = max(1, (1 << 17) // X.shape[1])

    def fill(start: int) -> None:
        part, point = slice(start, start + step), np.empty(X.shape[1])
        kernels.key_rows(X, rows[part], cell_of[part], *cut, point, keys[part])

    context.map(fill, range(0, len(rows), step))
    return keys
