"""The distance from a row to the nearest remembered training row, approximately.

Remembered rows are grouped around centres, and a search reads the few nearest groups. It can
only overestimate, and does so alike for new rows and for those that calibrate it.
"""

from functools import cached_property
from typing import NamedTuple, Self

import attrs
import numpy as np

from covering_core import Array, Context, Floats, Ints, is_offsets, kernel, require, within
from covering_spheres.lanes import (
    LANES,
    add_square,
    at_most,
    first_bit,
    least_of,
    lesser,
    load,
    spread,
    store,
)

_PROBES = 4
_NOWHERE = np.float32(1e15)
"""Fills the spare lanes of a block: farther than any row can be."""


class Neighbours(NamedTuple):
    """For each row, the distance to its nearest remembered row, that one's class, and its place."""

    distances: Floats
    labels: Ints
    rows: Ints


@attrs.frozen(eq=False)
class Memory:
    """Distinct training rows. Group ``g`` is ``rows[starts[g]:starts[g + 1]]``."""

    rows: Array
    labels: Ints
    starts: Ints

    @classmethod
    def of(cls, rows: Array, labels: Ints, context: Context) -> Self:
        n_groups = max(1, min(int(1.5 * len(rows) ** 0.5), len(rows) // 32))
        seeds = _blocks(
            rows[context.rng.choice(len(rows), n_groups, replace=False)], np.array([0, n_groups])
        )[0]

        def assign(part: Array) -> Ints:
            groups = np.empty(len(part), np.int32)
            _assign(part, seeds, np.empty(len(seeds) * LANES, np.float32), groups)
            return groups

        groups = np.concatenate(context.map(assign, np.array_split(rows, context.threads)))
        sizes = np.bincount(groups)
        order = np.argsort(groups.astype(np.int16), kind="stable")
        return cls(rows[order], labels[order], np.cumsum([0, *sizes[sizes > 0]], dtype=np.int32))

    @cached_property
    def index(self) -> tuple[Array, Array, Array]:
        sizes = np.diff(self.starts)[:, None].astype(np.float32)
        centres = np.add.reduceat(self.rows, self.starts[:-1]) / sizes
        return _blocks(centres, np.array([0, len(centres)]))[0], *_blocks(self.rows, self.starts)

    def search(self, Z: Array, *, to_others: bool = False) -> Neighbours:
        """With ``to_others``, a row's own copy is passed over, as if it had not been remembered."""
        centres, blocks, firsts = self.index
        squares, found = np.empty(len(Z)), np.empty(len(Z), np.int32)
        scratch = np.empty((len(centres) + 1) * LANES, np.float32)
        _search(Z, centres, blocks, firsts, self.starts, to_others, scratch, squares, found)
        return Neighbours(np.sqrt(squares), self.labels.take(found, mode="clip"), found)

    def validate(self, n_columns: int, n_classes: int) -> None:
        require(
            self.labels.shape == self.rows.shape[:1] and within(self.labels, 0, n_classes), "labels"
        )
        require(
            self.rows.dtype == np.float32 and self.rows.shape[1:] == (n_columns,), "remembered rows"
        )
        require(len(self.rows) and within(self.rows, -1e13, 1e13), "finite remembered rows")
        require(
            is_offsets(self.starts, len(self.rows)) and np.diff(self.starts).all(), "groups of rows"
        )


def _blocks(rows: Array, starts: Array) -> tuple[Array, Array]:
    """Groups of rows as blocks of columns by lanes, and each group's first block."""
    sizes = np.diff(starts)
    firsts = np.concatenate([[0], np.cumsum(-(-sizes // LANES))]).astype(np.int64)
    padded = np.full((firsts[-1] * LANES, rows.shape[1]), _NOWHERE, np.float32)
    padded[np.arange(len(rows)) + np.repeat(firsts[:-1] * LANES - starts[:-1], sizes)] = rows
    return np.ascontiguousarray(padded.reshape(-1, LANES, rows.shape[1]).transpose(0, 2, 1)), firsts


@kernel(inline=True)
def _measure(Z: Array, row: int, blocks: Array, block: int, out: Array, place: int) -> None:
    width, even, odd = Z.shape[1], spread(0), spread(0)
    for column in range(0, width - 1, 2):
        at = (block * width + column) * LANES
        even = add_square(even, load(blocks, at) - Z[row, np.uint64(column)])
        odd = add_square(odd, load(blocks, at + LANES) - Z[row, np.uint64(column + 1)])
    if width % 2:
        even = add_square(even, load(blocks, ((block + 1) * width - 1) * LANES) - Z[row, width - 1])
    store(out, place, even + odd)


@kernel(inline=True)
def _least_place(squares: Array, n_blocks: int) -> int:
    least = spread(np.inf)
    for block in range(n_blocks):
        least = lesser(least, load(squares, block * LANES))
    bound = least_of(least)
    for block in range(n_blocks):
        found = at_most(load(squares, block * LANES), bound)
        if found:
            return block * LANES + first_bit(found)  # type: ignore[no-any-return]
    return 0


@kernel()
def _assign(Z: Array, centres: Array, squares: Array, groups: Ints) -> None:
    for row in range(len(Z)):
        for block in range(len(centres)):
            _measure(Z, row, centres, block, squares, block * LANES)
        groups[row] = _least_place(squares, len(centres))


@kernel()
def _search(
    Z: Array,
    centres: Array,
    blocks: Array,
    firsts: Array,
    starts: Ints,
    to_others: bool,
    squares: Array,
    out: Floats,
    found: Ints,
) -> None:
    spare, n_groups = len(centres) * LANES, len(firsts) - 1
    for row in range(len(Z)):
        for block in range(len(centres)):
            _measure(Z, row, centres, block, squares, block * LANES)
        least, nearest = np.float32(np.inf), 0
        for _ in range(min(_PROBES, n_groups)):
            group = min(_least_place(squares, len(centres)), n_groups - 1)
            squares[group] = np.inf
            for block in range(firsts[group], firsts[group + 1]):
                _measure(Z, row, blocks, block, squares, spare)
                own = at_most(load(squares, spare), 0) if to_others else 0
                if own:
                    squares[spare + first_bit(own)] = np.inf
                if at_most(load(squares, spare), least):
                    least = least_of(load(squares, spare))
                    lane = first_bit(at_most(load(squares, spare), least))
                    nearest = starts[group] + (block - firsts[group]) * LANES + lane
        out[row], found[row] = least, nearest
