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
    add_square,
    broadcast,
    load,
    lowest_bit,
    mask_at_most,
    minimum,
    reduce_min,
    store,
    vectors_for,
)

_LARGEST_VALUE = 1e13
_PADDING = np.float32(1e15)
"""Fills the spare lanes of a block: farther than any row can be."""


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
    row_starts: Ints
    """Each group's first row."""


@attrs.frozen(eq=False, kw_only=True)
class NeighbourIndex:
    """Labelled points. Group ``g`` is ``rows[starts[g]:starts[g + 1]]``."""

    rows: Array
    labels: Ints
    starts: Ints

    @classmethod
    def of(cls, rows: Array, labels: Ints, context: Context) -> tuple[Self, Array]:
        """The index, and the order in which it holds the points."""
        groups = nearest_seeds(rows, context)
        sizes = np.bincount(groups)
        order = np.argsort(groups.astype(np.int16), kind="stable")
        starts = np.cumsum([0, *sizes[sizes > 0]], dtype=np.int32)
        return cls(rows=rows[order], labels=labels[order], starts=starts), order

    @cached_property
    def _packed(self) -> _Packed:
        sizes = np.diff(self.starts)[:, None].astype(np.float32)
        row_blocks, block_starts = _groups_as_blocks(self.rows, self.starts)
        return _Packed(
            centre_blocks=_as_blocks(np.add.reduceat(self.rows, self.starts[:-1]) / sizes),
            row_blocks=row_blocks,
            block_starts=block_starts,
            row_starts=self.starts,
        )

    def search(self, Z: Array, skipped: Ints | None = None) -> Neighbours:
        """``skipped`` is, for each row, an indexed point to pass over, or -1."""
        skipped = np.full(len(Z), -1, np.int32) if skipped is None else skipped
        squares, found = np.empty(len(Z)), np.empty(len(Z), np.int32)
        to_centres = np.empty(len(self._packed.centre_blocks) * LANES, np.float32)
        to_rows = np.empty(LANES, np.float32)
        _search(
            Z,
            self._packed,
            skipped,
            to_centres,
            to_rows,
            squares,
            found,
        )
        labels = self.labels.take(found, mode="clip")
        return Neighbours(distances=np.sqrt(squares), labels=labels, rows=found)

    def validate(self, n_columns: int, n_classes: int) -> None:
        rows, labels, starts = self.rows, self.labels, self.starts
        require(labels.shape == rows.shape[:1] and within(labels, 0, n_classes), "labels")
        require(rows.dtype == np.float32 and rows.shape[1:] == (n_columns,), "indexed rows")
        require(len(rows) and within(rows, -_LARGEST_VALUE, _LARGEST_VALUE), "finite indexed rows")
        require(is_offsets(starts, len(rows)) and np.diff(starts).all(), "groups of rows")


def nearest_seeds(rows: Array, context: Context) -> Ints:
    """Group the rows around a few of them, drawn at random."""
    balanced = int(tuning.GROUPS_PER_ROOT_ROW * len(rows) ** 0.5)
    n_groups = max(1, min(balanced, len(rows) // tuning.MIN_GROUP_ROWS))
    seeds = _as_blocks(rows[context.rng.choice(len(rows), n_groups, replace=False)])

    def assign(part: Array) -> Ints:
        groups = np.empty(len(part), np.int32)
        _assign(part, seeds, np.empty(len(seeds) * LANES, np.float32), groups)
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
    blocks = padded.reshape(-1, LANES, n_columns).transpose(0, 2, 1)
    return np.ascontiguousarray(blocks), block_starts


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
def _argmin(values: Array) -> int:
    least = broadcast(np.inf)
    for at in range(0, len(values), LANES):
        least = minimum(least, load(values, at))
    bound = reduce_min(least)
    for at in range(0, len(values), LANES):
        found = mask_at_most(load(values, at), bound)
        if found:
            return at + lowest_bit(found)  # type: ignore[no-any-return]
    return 0


@kernel()
def _assign(Z: Array, centre_blocks: Array, to_centres: Array, groups: Ints) -> None:
    for row in range(len(Z)):
        for block in range(len(centre_blocks)):
            store(to_centres, block * LANES, _squared_distances(Z, row, centre_blocks, block))
        groups[row] = _argmin(to_centres)


@kernel()
def _search(
    Z: Array,
    index: _Packed,
    skipped: Ints,
    to_centres: Array,
    to_rows: Array,
    squares: Floats,
    found: Ints,
) -> None:
    """Write each row's least squared distance to ``squares``, and that neighbour to ``found``."""
    centre_blocks, row_blocks, block_starts, row_starts = index
    n_groups = len(block_starts) - 1
    for row in range(len(Z)):
        for block in range(len(centre_blocks)):
            store(to_centres, block * LANES, _squared_distances(Z, row, centre_blocks, block))
        least, nearest = np.float32(np.inf), 0
        for _ in range(min(tuning.GROUPS_SEARCHED, n_groups)):
            group = min(_argmin(to_centres), n_groups - 1)
            to_centres[group] = np.inf
            for block in range(block_starts[group], block_starts[group + 1]):
                store(to_rows, 0, _squared_distances(Z, row, row_blocks, block))
                first = row_starts[group] + (block - block_starts[group]) * LANES
                if first <= skipped[row] < min(first + LANES, row_starts[group + 1]):
                    to_rows[skipped[row] - first] = np.inf
                if mask_at_most(load(to_rows, 0), least):
                    least = reduce_min(load(to_rows, 0))
                    nearest = first + lowest_bit(mask_at_most(load(to_rows, 0), least))
        squares[row], found[row] = least, nearest
