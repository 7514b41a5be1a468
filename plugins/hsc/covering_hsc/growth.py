"""Steps 1 to 3 of the paper, one level at a time.

The first cells of a large table are dealt into shards. A shard's rows fit in cache, and no cell
lies in two, so each grows by itself on any thread.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from covering_core import Array, ClassCounts, Context, Floats, Ints, TrainingData
from covering_hsc import grid as kernels
from covering_hsc.grid import CellTable, Grid, empty_slots
from covering_hsc.tree import CellTree

_SHARD_ROWS, _MOST_SHARDS = 50_000, 12
_BLOCK_CELLS = 1 << 18


class _Frames(NamedTuple):
    low: Floats
    high: Floats
    bounding: Array
    """The rows that set a bound."""

    @classmethod
    def around(cls, X: Floats, rows: Ints, frames: Ints, count: int) -> Self:
        """A frame around each group of these rows."""
        low = np.full((count, X.shape[1]), np.inf)
        high, extremes = -low, np.zeros((*low.shape, 2), np.int32)
        kernels.bound_rows(X, rows, frames, low, high, extremes)
        return cls(low, high, np.unique(extremes))


class _Level(NamedTuple):
    """A shard's cells of one depth."""

    parent: Ints
    """Counted from the shard's first cell of the depth before."""
    keys: Array
    counts: ClassCounts
    frames: _Frames | None
    """Those that begin here."""
    witnesses: Array


def grow(data: TrainingData, divisions: int, max_depth: int | None, context: Context) -> CellTree:
    """Grow each shard, and number the cells of all in order of depth."""
    X, grid = data.X, Grid.of(divisions)
    step = max(1, _BLOCK_CELLS // X.shape[1])
    blocks = [slice(start, start + step) for start in range(0, len(X), step)]
    root, n_shards = _root_frame(X, blocks, context), min(len(X) // _SHARD_ROWS, _MOST_SHARDS)
    if n_shards < 2:
        return _joined(
            [_levels(data, root, grid, max_depth, context.progress)], root, data, divisions
        )

    def deal(block: slice) -> list[Array]:
        """Each shard's rows of a block."""
        shards = np.empty(len(X[block]), np.uint8)
        scratch = np.empty(X.shape[1]), np.empty(grid.words(X.shape[1]), np.int64)
        kernels.deal_rows(X[block], root.low, root.high, grid, n_shards, *scratch, shards)
        rows = np.add(shards.argsort(kind="stable"), block.start, dtype=np.int32)
        return np.split(rows, np.bincount(shards, minlength=n_shards).cumsum()[:-1])

    def grow_shard(number: int) -> list[_Level]:
        rows = np.concatenate([each[number] for each in dealt])
        places = np.searchsorted(rows, root.bounding)
        is_own = np.searchsorted(rows, root.bounding, side="right") > places
        own, frame = data.with_rows(rows), root._replace(bounding=places[is_own])
        levels = _levels(own, frame, grid, max_depth, lambda _: context.progress(number / n_shards))
        return [level._replace(witnesses=rows[level.witnesses]) for level in levels]

    dealt = context.map(deal, blocks)
    return _joined(context.map(grow_shard, range(n_shards)), root, data, divisions)


def _root_frame(X: Floats, blocks: list[slice], context: Context) -> _Frames:
    def bounding(rows: Ints) -> _Frames:
        return _Frames.around(X, rows, np.zeros(len(rows), np.int32), 1)

    def in_block(block: slice) -> Array:
        return bounding(np.arange(*block.indices(len(X)), dtype=np.int32)).bounding

    return bounding(np.concatenate(context.map(in_block, blocks)))


def _levels(
    data: TrainingData,
    frames: _Frames,
    grid: Grid,
    max_depth: int | None,
    progress: Callable[[float], None],
) -> list[_Level]:
    """Divide every mixed cell of a level, then go on with the rows that are still mixed."""
    X, y, levels = data.X, data.y, list[_Level]()
    rows, cell_of = np.arange(len(X), dtype=np.int32), np.zeros(len(X), np.int32)
    divisible, frame_of, bounding = np.ones(1, bool), np.zeros(1, np.int32), frames.bounding
    while len(rows):
        level, n_parents = len(levels) % grid.levels + 1, int(divisible.sum())
        if is_new_frame := bool(level == 1 and levels):
            frame_of = np.cumsum(divisible, dtype=np.int32) - 1
            frames = _Frames.around(X, rows, frame_of[cell_of], n_parents)
            bounding = np.union1d(bounding, frames.bounding)
        keys = np.empty((len(rows), grid.words(X.shape[1])), np.int64)
        cut = frame_of, frames.low, frames.high, level, grid
        kernels.key_rows(X, rows, cell_of, *cut, np.empty(X.shape[1]), keys)
        capacity = min(len(rows), n_parents * grid.divisions ** min(X.shape[1], 32))
        parent, keys, census = _divide(y, rows, cell_of, keys, capacity)
        frame_of, is_pure = frame_of[parent], census[:, 1] >= 0

        # A row that sets a frame's bound is needed anyway, so it can stand for its pure leaf too.
        holders, needs_row = cell_of[np.searchsorted(rows, bounding)], is_pure.copy()
        needs_row[holders] = False
        witnesses = [census[needs_row, 0], bounding[is_pure[holders]]]

        divisible = np.zeros(len(census), bool)
        kept = kernels.keep_mixed(X, rows, cell_of, census, divisible)
        divisible &= len(levels) + 1 != max_depth
        rows, cell_of, bounding = rows[:kept], cell_of[:kept], bounding[divisible[holders]]
        pure = np.flatnonzero(is_pure)
        tally: list[Array] = [pure, census[pure, 1], census[pure, 2]]
        if divisible.sum() + len(pure) < len(census):  # some leaves stay mixed
            ends = ~divisible[cell_of]
            ended = cell_of[ends], y[rows[ends]], np.ones(ends.sum(), np.int32)
            tally, witnesses = list(map(np.append, tally, ended)), [*witnesses, rows[ends]]
            rows, cell_of = rows[~ends], cell_of[~ends]
        counts = ClassCounts.tally(tally[0], tally[1], len(census), data.n_classes, tally[2])
        begun = frames if is_new_frame else None
        levels.append(_Level(parent, keys, counts, begun, np.concatenate(witnesses)))
        progress(1 - len(rows) / len(X))
    return levels


def _divide(
    y: Ints, rows: Ints, cell_of: Ints, keys: Array, capacity: int
) -> tuple[Ints, Array, Ints]:
    """Move the rows to their cells' children, at most so many: their parents, keys and census."""
    cells = CellTable(
        np.empty(capacity, np.int32), np.empty_like(keys[:capacity]), empty_slots(capacity)
    )
    census = np.empty((capacity, 3), np.int32)
    count = kernels.divide(y, rows, cell_of, keys, cells, census, np.empty(256, np.int32))
    return cells.parent[:count].copy(), cells.keys[:count].copy(), census[:count]


def _joined(
    shards: list[list[_Level]], root: _Frames, data: TrainingData, divisions: int
) -> CellTree:
    parents, levels = [np.full(1, -1, np.int32)], list[_Level]()
    n_cells, firsts = 1, [0] * len(shards)
    for of_one_depth in itertools.zip_longest(*shards):
        for shard, level in enumerate(of_one_depth):
            if level is not None:
                levels.append(level)
                parents.append(level.parent + firsts[shard])
                firsts[shard], n_cells = n_cells, n_cells + len(level.parent)
    frames = [root, *(level.frames for level in levels if level.frames)]
    in_root = ClassCounts.tally(data.y[:0], data.y[:0], 1, data.n_classes)
    return CellTree(
        ClassCounts.joined([in_root, *(level.counts for level in levels)]),
        divisions,
        np.concatenate(parents),
        np.concatenate([np.zeros_like(levels[0].keys[:1]), *(level.keys for level in levels)]),
        np.concatenate([each.low for each in frames]),
        np.concatenate([each.high for each in frames]),
        np.concatenate([level.witnesses for level in levels], dtype=np.int32),
    )
