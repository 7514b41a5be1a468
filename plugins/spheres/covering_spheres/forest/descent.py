"""Sending a block of rows down one tree.

Near the root a node has so many of the rows that it is quicker to test them all, in vectors. Below
that each row goes its own way, a level at a time.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from covering_core import Array, Ints, kernel
from covering_spheres.forest.balls import (
    BROAD,
    CHILD,
    RADIUS,
    SHARP,
    TERM_WORDS,
    TERMS,
    is_outside,
    wide_distances,
)
from covering_spheres.forest.selecting import copy_where, mask_negative
from covering_spheres.simd import (
    LANES,
    WIDE,
    aligned_zeros,
    as_int,
    broadcast_wide,
    equals,
    popcount,
    store,
    vectors_for,
    where_above,
)

_ALL_LANES = (1 << LANES) - 1

_TOP_BALLS = 31
"""The balls of a tree that test every row. Testing one in vain costs a thirtieth of a step."""


class PackedTree(NamedTuple):
    """One tree as kernels walk it. Its balls are in the order of their nodes."""

    balls: Array
    bits: Array
    links: Ints
    """The word at which each node's ball starts; for a leaf, the complement of its own number."""
    max_terms: int


class Block(NamedTuple):
    """Some rows, and the workspace in which they go down a tree."""

    cells: Array
    """``Z``, flat."""
    rows: Ints
    """The numbers of those that still take part."""
    columns: Array
    """The cells of those rows again, a column at a time."""
    top_links: Array
    """Where each of them is after the top of the tree, as a float."""
    moving_rows: Ints
    moving_links: Ints
    landed_rows: Ints
    landed_links: Ints

    @classmethod
    def of(cls, Z: Array) -> Self:
        # An odd number of wide vectors keeps the columns from sharing one set of the cache.
        stride = WIDE * (vectors_for(len(Z), WIDE) | 1)
        columns = aligned_zeros(Z.shape[1], stride)
        columns[:, : len(Z)] = Z.T
        return cls(
            Z.ravel(),
            np.arange(stride, dtype=np.int32),
            columns,
            aligned_zeros(stride),
            *np.zeros((4, stride + LANES), np.int32),
        )


@kernel(inline=True)
def keep_rows(block: Block, first: int, kept: int, n_before: int) -> int:
    """Of the ``LANES`` rows from ``first``, let only the set ``kept`` take part, after so many.

    Returns the number of those that now do.
    """
    copy_where(block.rows, first, kept, block.rows, n_before)
    for start in range(0, block.columns.size, block.columns.shape[1]):
        copy_where(block.columns, start + first, kept, block.columns, start + n_before)
    return n_before + popcount(kept)  # type: ignore[no-any-return]


@kernel(inline=True)
def _cross_top(tree: PackedTree, block: Block, first: int) -> Any:
    """The links of ``WIDE`` rows after the first balls."""
    balls, bits, links, max_terms = tree
    n_words, places = TERMS + TERM_WORDS * max_terms, broadcast_wide(links[0])
    for ball in range(0, min(len(links) // 2, _TOP_BALLS) * n_words, n_words):
        inside, outside = links[bits[ball + CHILD]], links[bits[ball + CHILD] + 1]
        distances = wide_distances(block.columns, first, balls, bits, ball, max_terms)
        steps = where_above(distances, balls[ball + RADIUS], outside - ball, inside - ball)
        places += equals(places, ball) * steps
    return places


@kernel(inline=True)
def _step_down(tree: PackedTree, max_terms: int, block: Block, n_moving: int) -> None:
    """No step waits for another and none branches, so the processor runs many at once."""
    (balls, bits, links, _), n_columns = tree, len(block.columns)
    for at in range(n_moving):
        row_start, ball = block.moving_rows[at] * n_columns, block.moving_links[at]
        outside = is_outside(block.cells, row_start, balls, bits, ball, max_terms)
        block.moving_links[at] = links[bits[np.uint64(ball + CHILD)] + np.uint64(outside)]


@kernel(inline=True)
def _land(block: Block, n_moving: int, n_landed: int) -> int:
    """Set aside the rows that are at a leaf, and count the others.

    This is a pass of its own, since a store whose address waits on a step holds up later loads.
    """
    rows, links, n_kept = block.moving_rows, block.moving_links, as_int(0)
    for first in range(0, n_moving, LANES):
        present = _ALL_LANES >> max(first + LANES - n_moving, 0)
        landed = mask_negative(links, first) & present
        copy_where(rows, first, landed, block.landed_rows, n_landed)
        copy_where(links, first, landed, block.landed_links, n_landed)
        copy_where(rows, first, present - landed, rows, n_kept)
        copy_where(links, first, present - landed, links, n_kept)
        n_landed, n_kept = n_landed + popcount(landed), n_kept + popcount(present - landed)
    return n_kept


@kernel()
def descend(tree: PackedTree, block: Block, n_rows: int) -> None:
    """Land the first ``n_rows`` that take part, in no order."""
    is_crowd = n_rows >= LANES
    for first in range(0, n_rows, WIDE):
        top = _cross_top(tree, block, first) if is_crowd else broadcast_wide(tree.links[0])
        store(block.top_links, first, top)
    for at in range(n_rows):
        block.moving_rows[at], block.moving_links[at] = block.rows[at], block.top_links[at]
    n_moving = n_rows
    while True:
        n_moving = _land(block, n_moving, n_rows - n_moving)
        if not n_moving:
            return
        if tree.max_terms == SHARP:  # a constant lets the compiler drop the other test
            _step_down(tree, as_int(SHARP), block, n_moving)
        else:
            _step_down(tree, as_int(BROAD), block, n_moving)


def landed_leaves(tree: PackedTree, block: Block, n_rows: int) -> Ints:
    """Each row's leaf, counted from the root."""
    descend(tree, block, n_rows)
    leaves = np.empty(n_rows, np.int32)
    leaves[block.landed_rows[:n_rows]] = ~block.landed_links[:n_rows]
    return leaves
