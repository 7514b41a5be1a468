"""The integer grid, and the kernels that place rows in its cells.

A *frame* is a box cut into ``divisions ** levels`` steps an axis, about all that a float can
count. A row is quantised to those steps once, and its cell at each level is read off their
digits. Should a cell at the last level still mix classes, it gets a frame of its own rows, so
any two different rows can be parted. A cell is found by its parent and its *key*: its digit on
every axis, packed into as many words as that takes.
"""

import math
from typing import NamedTuple

import numpy as np

from covering_core import Array, Bools, Floats, Ints, kernel


class Grid(NamedTuple):
    """How frames are cut."""

    divisions: int
    levels: int
    steps: float
    digit_bits: int
    digits_per_word: int
    cells_per_step: Floats
    """At each level of a frame, from 0."""

    @classmethod
    def of(cls, divisions: int) -> "Grid":
        levels = int(47 / math.log2(divisions))
        digit_bits = (divisions - 1).bit_length()
        sizes = np.array([float(divisions ** (levels - level)) for level in range(levels + 1)])
        return cls(divisions, levels, sizes[0], digit_bits, 63 // digit_bits, 1 / sizes)

    def words(self, n_columns: int) -> int:
        return -(-n_columns // self.digits_per_word)


class CellTable(NamedTuple):
    """Cells, with an open-addressing hash table over their parents and keys."""

    parent: Ints
    keys: Array
    slots: Ints


def empty_slots(n_cells: int) -> Ints:
    return np.full(1 << (3 * n_cells).bit_length(), -1, np.int32)


@kernel(inline=True)
def _step(value: float, low: float, high: float, steps: float) -> float:
    """Rounding to the nearest step puts 0.29 in hundredth 29, where truncating would not."""
    span = high - low
    share = (value - low) / span if span < np.inf else (value / 2 - low / 2) / (high / 2 - low / 2)
    return min(np.floor(share * steps + 0.5), steps - 1) if span > 0 else 0.0


@kernel(inline=True)
def quantise(
    X: Floats, row: int, low: Floats, high: Floats, frame: int, grid: Grid, point: Floats
) -> bool:
    """Write a row's steps in a frame to ``point``. Returns whether the frame holds it."""
    inside = True
    for column in range(X.shape[1]):
        value = X[row, column]
        inside &= (low[frame, column] <= value) & (value <= high[frame, column])
        point[column] = _step(value, low[frame, column], high[frame, column], grid.steps)
    return inside


@kernel(inline=True)
def _pack(point: Floats, level: int, grid: Grid, key: Array) -> None:
    fine, coarse = grid.cells_per_step[level], grid.cells_per_step[level - 1]
    word, packed, filled = 0, 0, 0
    for column in range(len(point)):
        middle = point[column] + 0.5
        digit = int(middle * fine) - grid.divisions * int(middle * coarse)
        if filled == grid.digits_per_word:
            key[word] = packed
            word, packed, filled = word + 1, 0, 0
        packed |= digit << (filled * grid.digit_bits)
        filled += 1
    key[word] = packed


@kernel(inline=True)
def _hash(parent: int, key: Array) -> np.int64:
    """32 bits."""
    code = np.uint64(parent) * np.uint64(0xD6E8FEB86659FD93)
    for word in range(len(key)):
        code ^= (code >> np.uint64(32)) ^ np.uint64(key[word])
        code *= np.uint64(0x9E3779B97F4A7C15)
    return np.int64(code >> np.uint64(32))


@kernel(inline=True)
def _slot(cells: CellTable, parent: int, key: Array) -> int:
    """The slot that holds this child, or the empty one where it belongs."""
    mask = len(cells.slots) - 1
    slot = _hash(parent, key) & mask
    while cells.slots[slot] >= 0:
        cell = cells.slots[slot]
        same = cells.parent[cell] == parent
        for word in range(len(key)):
            same &= cells.keys[cell, word] == key[word]
        if same:
            break
        slot = (slot + 1) & mask
    return slot  # type: ignore[return-value]


@kernel()
def quantise_all(values: Floats, low: Floats, high: Floats, steps: float, out: Floats) -> None:
    """The step of each value within its own bounds."""
    for at in range(len(values)):
        out[at] = _step(values[at], low[at], high[at], steps)


@kernel()
def index_cells(cells: CellTable) -> None:
    """Fill the hash table."""
    for cell in range(1, len(cells.parent)):
        cells.slots[_slot(cells, cells.parent[cell], cells.keys[cell])] = cell


@kernel()
def bound_rows(
    X: Floats, rows: Ints, frames: Ints, low: Floats, high: Floats, extremes: Ints
) -> None:
    """Fit frames around their rows, and note the rows that set each bound."""
    for at in range(len(rows)):
        row, frame = rows[at], frames[at]
        for column in range(X.shape[1]):
            if X[row, column] < low[frame, column]:
                low[frame, column], extremes[frame, column, 0] = X[row, column], row
            if X[row, column] > high[frame, column]:
                high[frame, column], extremes[frame, column, 1] = X[row, column], row


@kernel()
def deal_rows(
    X: Floats,
    low: Floats,
    high: Floats,
    grid: Grid,
    n_shards: int,
    point: Floats,
    key: Array,
    shards: Array,
) -> None:
    """A shard for each row, which is the same for all rows of a cell of the first level."""
    for row in range(len(X)):
        quantise(X, row, low, high, 0, grid, point)
        _pack(point, 1, grid, key)
        shards[row] = _hash(0, key) * n_shards >> 32


@kernel()
def key_rows(
    X: Floats,
    rows: Ints,
    cell_of: Ints,
    frame_of: Ints,
    low: Floats,
    high: Floats,
    level: int,
    grid: Grid,
    point: Floats,
    keys: Array,
) -> None:
    """The key of the child of its cell that each row falls in."""
    for at in range(len(rows)):
        quantise(X, rows[at], low, high, frame_of[cell_of[at]], grid, point)
        _pack(point, level, grid, keys[at])


@kernel()
def divide(
    y: Ints, rows: Ints, cell_of: Ints, keys: Array, cells: CellTable, census: Ints, known: Ints
) -> int:
    """Step 2: move each row to a child of its cell, making only children that hold a row.

    ``census`` gets each child's first row, class (-1 if mixed) and size. Returns their number.
    A batch is looked up before any of it is stored, so that its waits for memory overlap.
    """
    n_cells = 0
    for first in range(0, len(rows), len(known)):
        last = min(first + len(known), len(rows))
        for at in range(first, last):
            known[at - first] = cells.slots[_slot(cells, cell_of[at], keys[at])]
        for at in range(first, last):
            row, cell = rows[at], known[at - first]
            if cell < 0:
                slot = _slot(cells, cell_of[at], keys[at])
                if cells.slots[slot] < 0:
                    cells.slots[slot], cells.parent[n_cells] = n_cells, cell_of[at]
                    for word in range(keys.shape[1]):
                        cells.keys[n_cells, word] = keys[at, word]
                    census[n_cells, 0], census[n_cells, 1], census[n_cells, 2] = row, y[row], 0
                    n_cells += 1
                cell = cells.slots[slot]
            census[cell, 1] = y[row] if census[cell, 1] == y[row] else -1
            census[cell, 2] += 1
            cell_of[at] = cell
    return n_cells


@kernel()
def keep_mixed(X: Floats, rows: Ints, cell_of: Ints, census: Ints, divisible: Bools) -> int:
    """Step 3: keep the rows of mixed cells, and mark the cells whose rows are not all equal."""
    kept = 0
    for at in range(len(rows)):
        row, cell = rows[at], cell_of[at]
        mixed = census[cell, 1] < 0
        rows[kept], cell_of[kept] = row, cell
        kept += mixed
        if mixed & ~divisible[cell]:
            for column in range(X.shape[1]):
                divisible[cell] |= X[row, column] != X[census[cell, 0], column]
    return kept


@kernel()
def locate(
    X: Floats,
    frame_below: Ints,
    low: Floats,
    high: Floats,
    grid: Grid,
    cells: CellTable,
    points: Floats,
    keys: Array,
    rows: Ints,
    found: Ints,
) -> None:
    """Each row's leaf, or -1. ``frame_below`` is the frame of a cell's children; -1 for a leaf.

    A batch of rows takes each step together, so that their waits for memory overlap.
    """
    for first in range(0, len(X), len(rows)):
        count, level = min(len(rows), len(X) - first), grid.levels
        here = found[first:]
        for at in range(count):
            rows[at], here[at] = at, 0
        while count:
            level = level % grid.levels + 1
            for at in rows[:count]:
                if level == 1 and not quantise(
                    X, first + at, low, high, frame_below[here[at]], grid, points[at]
                ):
                    here[at] = -1  # no cell has this parent
                _pack(points[at], level, grid, keys[at])
            for at in rows[:count]:
                here[at] = cells.slots[_slot(cells, here[at], keys[at])]
            going_on = 0
            for at in rows[:count]:
                rows[going_on] = at
                going_on += (here[at] >= 0) & (frame_below[here[at]] >= 0)
            count = going_on


@kernel()
def probe(
    points: Floats,
    tops: Ints,
    levels: Ints,
    frame_below: Ints,
    grid: Grid,
    cells: CellTable,
    key: Array,
    found: Ints,
) -> None:
    """The cell at each point of the frame under ``tops``, no finer than ``levels``; or -1."""
    for at in range(len(points)):
        cell, level = tops[at], 0
        while cell >= 0 and frame_below[cell] >= 0 and level < levels[at]:
            level += 1
            _pack(points[at], level, grid, key)
            cell = cells.slots[_slot(cells, cell, key)]
        found[at] = cell
