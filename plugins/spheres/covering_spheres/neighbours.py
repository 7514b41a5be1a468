"""The distance from a row to the nearest training row, approximately: an inverted-file index.

Indexed rows are grouped around centres, and a search reads the few nearest groups. It can only
overestimate, and does so alike for new rows and for calibration rows.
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
NO_NEIGHBOUR = 1e14
"""A search that finds only padding gives a distance beyond this."""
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
    """Distinct training rows. Group ``g`` is ``rows[starts[g]:starts[g + 1]]``."""

    rows: Array
    labels: Ints
    starts: Ints
    ignored: Array
    """The columns that add nothing to a distance, such as the time."""

    @classmethod
    def of(cls, rows: Array, labels: Ints, ignored: Array, context: Context) -> Self:
        """Group the rows around a few of them, drawn at random."""
        rows = _without(rows, ignored)
        balanced = int(tuning.GROUPS_PER_ROOT_ROW * len(rows) ** 0.5)
        n_groups = max(1, min(balanced, len(rows) // tuning.MIN_GROUP_ROWS))
        seeds = _as_blocks(rows[context.rng.choice(len(rows), n_groups, replace=False)])

        def assign(part: Array) -> Ints:
            groups = np.empty(len(part), np.int32)
            _assign(part, seeds, np.empty(len(seeds) * LANES, np.float32), groups)
            return groups

        groups = np.concatenate(context.map(assign, np.array_split(rows, context.threads)))
        sizes = np.bincount(groups)
        order = np.argsort(groups.astype(np.int16), kind="stable")
        starts = np.cumsum([0, *sizes[sizes > 0]], dtype=np.int32)
        return cls(rows=rows[order], labels=labels[order], starts=starts, ignored=ignored)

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

    def search(self, Z: Array, *, leave_one_out: bool = False) -> Neighbours:
        """With ``leave_one_out``, a row's own copy in the index is passed over."""
        squares, found = np.empty(len(Z)), np.empty(len(Z), np.int32)
        to_centres = np.empty(len(self._packed.centre_blocks) * LANES, np.float32)
        to_rows = np.empty(LANES, np.float32)
        _search(
            _without(Z, self.ignored),
            self._packed,
            leave_one_out,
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
        require(self.ignored.dtype.kind == "i" and within(self.ignored, 0, n_columns), "columns")


def _without(Z: Array, ignored: Array) -> Array:
    if ignored.size:
        Z = Z.copy()
        Z[:, ignored] = 0
    return Z


def rows_to_index(
    distinct: Ints, y: Ints, model_size: int, n_columns: int, context: Context
) -> Array:
    """The distinct rows, or a sample that suits a model of so many numbers.

    Rare classes get more than their share of a sample.
    """
    affordable = int(model_size * tuning.INDEX_SIZE_RATIO) // n_columns
    n_wanted = min(tuning.MAX_INDEX_ROWS, max(affordable, tuning.MIN_INDEX_ROWS))
    if len(distinct) <= n_wanted:
        return distinct
    labels = y[distinct]
    root_sizes = np.sqrt(np.maximum(np.bincount(labels), 1))
    chances = n_wanted / root_sizes / root_sizes.sum()
    return np.asarray(distinct[context.rng.random(len(distinct)) < chances[labels]])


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
    leave_one_out: bool,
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
                itself = mask_at_most(load(to_rows, 0), 0) if leave_one_out else 0
                if itself:
                    to_rows[lowest_bit(itself)] = np.inf
                if mask_at_most(load(to_rows, 0), least):
                    least = reduce_min(load(to_rows, 0))
                    lane = lowest_bit(mask_at_most(load(to_rows, 0), least))
                    nearest = row_starts[group] + (block - block_starts[group]) * LANES + lane
        squares[row], found[row] = least, nearest
