"""The nearest of some points, approximately: an inverted-file index.

Indexed points are grouped around centres, and a search reads the few nearest groups. It can only
overestimate a distance, and does so alike for new rows and for calibration rows.
"""

from functools import cached_property
from typing import Any, NamedTuple, Self

import attrs
import numpy as np

from covering_core import Array, Context, Floats, Ints, is_offsets, kernel, require, within
from covering_spheres import tuning
from covering_spheres.simd import (
    LANES,
    QUAD,
    add_square,
    aligned_empty,
    as_int,
    broadcast,
    equals,
    load,
    minimum,
    reduce_min,
    store,
    vectors_for,
    where_above,
)

_LARGEST_VALUE = 1e13
_PADDING = np.float32(1e15)
"""Fills the spare lanes of a block: farther than any row can be."""
_PASSED_OVER = np.float32(1e38)
_LANE_NUMBERS = np.arange(LANES, dtype=np.float32)
_TILE_ROWS = 16
"""The rows that take each step of a search together, so that none waits for its own last step."""


class Neighbours(NamedTuple):
    """For each row, the distance to its nearest indexed row, that one's class, and its number."""

    distances: Floats
    labels: Ints
    rows: Ints


class _Packed(NamedTuple):
    """The index as kernels read it. A block is ``LANES`` rows, as columns by lanes."""

    centre_blocks: Array
    row_blocks: Array
    block_starts: Array
    """Each group's first block."""
    first_rows: Array
    """Each block's first row."""
    most_blocks: int
    """Of any group."""


class _Workspace(NamedTuple):
    """What a search works in, for each row of a tile."""

    to_centres: Array
    groups: Ints
    blocks: Ints
    n_blocks: Ints


@attrs.frozen(eq=False, kw_only=True)
class NeighbourIndex:
    """Labelled points. Group ``g`` is ``rows[starts[g]:starts[g + 1]]``."""

    rows: Array  # (points, columns)
    labels: Ints  # (points,)
    starts: Ints  # (groups + 1,)
    groups_searched: int = tuning.GROUPS_SEARCHED

    @classmethod
    def of(cls, rows: Array, labels: Ints, context: Context) -> tuple[Self, Array]:
        """The index, and the order in which it holds the points."""
        groups = nearest_seeds(rows, context)
        sizes = np.bincount(groups)
        order = np.argsort(groups.astype(np.int16), kind="stable")
        starts = np.cumsum([0, *sizes[sizes > 0]], dtype=np.int32)
        return cls(rows=rows[order], labels=labels[order], starts=starts), order

    @property
    def group_centres(self) -> Array:
        sizes = np.diff(self.starts)[:, None].astype(np.float32)
        return np.asarray(np.add.reduceat(self.rows, self.starts[:-1]) / sizes)

    @cached_property
    def _packed(self) -> _Packed:
        row_blocks, block_starts = _groups_as_blocks(self.rows, self.starts)
        n_blocks = np.diff(block_starts)
        shifts = np.repeat(self.starts[:-1] - block_starts[:-1] * LANES, n_blocks)
        return _Packed(
            centre_blocks=_as_blocks(self.group_centres),
            row_blocks=row_blocks,
            block_starts=block_starts,
            first_rows=np.arange(len(row_blocks)) * LANES + shifts,
            most_blocks=int(n_blocks.max()),
        )

    def search(self, Z: Array, skipped: Ints | None = None) -> Neighbours:
        """``skipped`` is, for each row, an indexed point to pass over, or -1."""
        skipped = np.full(len(Z), -1, np.int32) if skipped is None else skipped
        squares, found = np.empty(len(Z)), np.empty(len(Z), np.int32)
        index = self._packed
        most_listed = self.groups_searched * index.most_blocks + 2 * LANES
        work = _Workspace(
            np.empty((_TILE_ROWS, len(index.centre_blocks) * LANES), np.float32),
            np.empty((_TILE_ROWS, min(self.groups_searched, len(self.starts) - 1)), np.int32),
            np.empty((_TILE_ROWS, most_listed), np.int32),
            np.empty(_TILE_ROWS, np.int32),
        )
        _search(Z, index, skipped, work, squares, found)
        labels = self.labels.take(found, mode="clip")
        return Neighbours(distances=np.sqrt(squares), labels=labels, rows=found)

    def validate(self, n_columns: int, n_classes: int) -> None:
        rows, labels, starts = self.rows, self.labels, self.starts
        require(labels.shape == rows.shape[:1] and within(labels, 0, n_classes), "labels")
        require(rows.dtype == np.float32 and rows.shape[1:] == (n_columns,), "indexed rows")
        require(len(rows) and within(rows, -_LARGEST_VALUE, _LARGEST_VALUE), "finite indexed rows")
        require(is_offsets(starts, len(rows)) and np.diff(starts).all(), "groups of rows")
        require(0 < self.groups_searched <= 1024, "some groups to search")


def nearest_seeds(rows: Array, context: Context) -> Ints:
    """Group the rows around a few of them, drawn at random."""
    balanced = int(tuning.GROUPS_PER_ROOT_ROW * len(rows) ** 0.5)
    n_groups = max(1, min(balanced, len(rows) // tuning.MIN_GROUP_ROWS))
    seeds = _as_blocks(rows[context.rng.choice(len(rows), n_groups, replace=False)])

    def assign(part: Array) -> Ints:
        groups = np.empty(len(part), np.int32)
        _assign(part, seeds, groups)
        return groups

    return np.concatenate(context.map(assign, np.array_split(rows, context.threads)))


def rows_to_index(rows: Array, y: Ints, n_wanted: int, context: Context) -> Array:
    """The rows, or a sample of about so many, in which rare classes have more than their share."""
    if len(rows) <= n_wanted:
        return rows
    labels = y[rows]
    root_sizes = np.sqrt(np.maximum(np.bincount(labels), 1))
    chances = n_wanted / root_sizes / root_sizes.sum()
    return np.asarray(rows[context.rng.random(len(rows)) < chances[labels]])


def _groups_as_blocks(rows: Array, starts: Array) -> tuple[Array, Array]:
    """Groups of rows, each padded to whole blocks, and each group's first block."""
    sizes, n_columns = np.diff(starts), rows.shape[1]
    block_starts = np.concatenate([[0], np.cumsum(vectors_for(sizes))]).astype(np.int64)
    padded = np.full((block_starts[-1] * LANES, n_columns), _PADDING, np.float32)
    padded[np.arange(len(rows)) + np.repeat(block_starts[:-1] * LANES - starts[:-1], sizes)] = rows
    blocks = aligned_empty(block_starts[-1], n_columns, LANES)
    blocks[:] = padded.reshape(-1, LANES, n_columns).transpose(0, 2, 1)
    return blocks, block_starts


def _as_blocks(rows: Array) -> Array:
    return _groups_as_blocks(rows, np.array([0, len(rows)]))[0]


@kernel(inline=True)
def _squared_distances(Z: Array, row: int, blocks: Array, block: int) -> Any:
    """From a row to each row of a block. Two sums in turn halve the wait for each addition."""
    n_columns, even, odd = Z.shape[1], broadcast(0), broadcast(0)
    for column in range(0, n_columns - 1, 2):
        at = (block * n_columns + column) * LANES
        even = add_square(even, load(blocks, at) - Z[row, np.uint64(column)])
        odd = add_square(odd, load(blocks, at + LANES) - Z[row, np.uint64(column + 1)])
    if n_columns % 2:
        last = ((block + 1) * n_columns - 1) * LANES
        even = add_square(even, load(blocks, last) - Z[row, n_columns - 1])
    return even + odd


@kernel(inline=True)
def _four_distances(z: Array, blocks: Array, numbers: Ints) -> Any:
    """The same for four blocks at once, which share the work of the loop."""
    size, zero = len(z) * LANES, broadcast(0)
    a, b, c, d = numbers[0] * size, numbers[1] * size, numbers[2] * size, numbers[3] * size
    sums = others = (zero, zero, zero, zero)
    for column in range(len(z)):
        at, value = column * LANES, z[column]
        added = (
            add_square(others[0], load(blocks, a + at) - value),
            add_square(others[1], load(blocks, b + at) - value),
            add_square(others[2], load(blocks, c + at) - value),
            add_square(others[3], load(blocks, d + at) - value),
        )
        sums, others = added, sums
    return sums[0] + others[0], sums[1] + others[1], sums[2] + others[2], sums[3] + others[3]


@kernel(inline=True)
def _lower(least: Any, starts: Any, values: Any, start: int) -> tuple[Any, Any]:
    """Each lane's least value so far, and where the first vector that had it starts."""
    return minimum(least, values), where_above(least, values, start, starts)


@kernel(inline=True)
def _first_least(least: Any, starts: Any) -> tuple[np.float32, int]:
    """Of all lanes, the least value and its first place. No branch depends on the values."""
    bound = reduce_min(least)
    places = where_above(least, bound, _PASSED_OVER, starts + load(_LANE_NUMBERS, 0))
    return bound, as_int(reduce_min(places))


@kernel()
def _assign(Z: Array, centre_blocks: Array, groups: Ints) -> None:
    for row in range(len(Z)):
        least, starts = broadcast(np.inf), broadcast(0)
        for block in range(len(centre_blocks)):
            distances = _squared_distances(Z, row, centre_blocks, block)
            least, starts = _lower(least, starts, distances, block * LANES)
        groups[row] = _first_least(least, starts)[1]


@kernel(inline=True)
def _choose_groups(Z: Array, index: _Packed, work: _Workspace) -> None:
    """For each row of a tile, the nearest groups in order."""
    to_centres, width = work.to_centres, work.to_centres.shape[1]
    for row in range(len(Z)):
        for block in range(len(index.centre_blocks)):
            distances = _squared_distances(Z, row, index.centre_blocks, block)
            store(to_centres, row * width + block * LANES, distances)
    for rank in range(work.groups.shape[1]):
        for row in range(len(Z)):
            least, starts = broadcast(np.inf), broadcast(0)
            for at in range(0, width, LANES):
                least, starts = _lower(least, starts, load(to_centres, row * width + at), at)
            group = np.uint64(min(_first_least(least, starts)[1], len(index.block_starts) - 2))
            work.groups[row, rank], to_centres[row, group] = group, np.inf


@kernel(inline=True)
def _list_blocks(row: int, index: _Packed, work: _Workspace) -> None:
    """The blocks of a row's groups, as one list: a loop for each group would be mispredicted.

    It runs backwards, since saved models give a tie to the last block. Its end repeats one.
    """
    blocks, count = work.blocks[row], 0
    for rank in range(work.groups.shape[1] - 1, -1, -1):
        group = np.uint64(work.groups[row, rank])
        first, end = index.block_starts[group], index.block_starts[group + np.uint64(1)]
        for start in range(0, end - first + QUAD, LANES):
            for at in range(LANES):
                blocks[np.uint64(count + start + at)] = max(end - 1 - start - at, first)
        count += end - first
    work.n_blocks[row] = count


@kernel()
def _search(
    Z: Array, index: _Packed, skipped: Ints, work: _Workspace, squares: Floats, found: Ints
) -> None:
    """Write each row's least squared distance to ``squares``, and that neighbour to ``found``."""
    for first in range(0, len(Z), _TILE_ROWS):
        tile = Z[first : first + _TILE_ROWS]
        _choose_groups(tile, index, work)
        for row in range(len(tile)):
            _list_blocks(row, index, work)
        for row in range(len(tile)):
            least, starts, blocks = broadcast(np.inf), broadcast(0), work.blocks[row]
            for start in range(0, work.n_blocks[row], QUAD):
                four = _four_distances(tile[row], index.row_blocks, blocks[start:])
                for at in range(QUAD):
                    distances = four[at]
                    if skipped[first + row] >= 0:
                        lane = skipped[first + row] - index.first_rows[blocks[start + at]]
                        distances += equals(load(_LANE_NUMBERS, 0), lane) * _PASSED_OVER
                    least, starts = _lower(least, starts, distances, (start + at) * LANES)
            squares[first + row], place = _first_least(least, starts)
            found[first + row] = index.first_rows[blocks[place // LANES]] + place % LANES
