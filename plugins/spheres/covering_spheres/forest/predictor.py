"""Sending rows down the trees, and adding up the values of the leaves that they land in."""

from typing import NamedTuple, Self

import numpy as np

from covering_core import Array, Floats, Ints, kernel
from covering_spheres import tuning
from covering_spheres.forest.balls import (
    BROAD,
    CHILD,
    RADIUS,
    SHARP,
    TERM_WORDS,
    TERMS,
    ball_words,
    is_outside,
)
from covering_spheres.simd import LANES, MASK_BITS, aligned_zeros, as_int, load, store, vectors_for

_CURSOR = np.dtype(
    [
        ("number", np.int32),  # among the rows that set out
        ("row_start", np.int32),
        ("node", np.int32),
        ("ball", np.int32),
    ]
)
"""A row on its way down a tree."""


class PackedTrees(NamedTuple):
    """The trees, end to end. Node numbers and links count from each tree's own start."""

    balls: Array
    bits: Array
    links: Ints
    """The word at which each node's ball starts; for a leaf, the complement of its value's row."""
    node_starts: Array
    ball_starts: Array
    max_terms: Ints

    @classmethod
    def single(cls, *, balls: Array, links: Ints, max_terms: int) -> Self:
        """A tree straight from the grower. It finds leaves, but those have no values."""
        return cls(
            balls=balls.ravel(),
            bits=balls.ravel().view(np.uint32),
            links=links,
            node_starts=np.array([0, len(links)], np.int64),
            ball_starts=np.array([0, balls.size], np.int64),
            max_terms=np.array([max_terms], np.int32),
        )

    @classmethod
    def of(
        cls,
        *,
        node_starts: Ints,
        max_terms: Ints,
        n_terms: Array,
        squared_radii: Array,
        terms: Array,
        value_rows: Ints,
    ) -> Self:
        """Lay out the fields of ``BaggedTrees``, given each leaf's row in the leaf values."""
        # Every tree starts on a cache line, so that no ball lies across two.
        n_balls = np.diff(node_starts).astype(np.int64) // 2
        n_lines = vectors_for(n_balls * ball_words(max_terms))
        ball_starts = np.concatenate([[0], np.cumsum(n_lines)]) * LANES
        balls = aligned_zeros(ball_starts[-1])
        trees = cls(
            balls=balls,
            bits=balls.view(np.uint32),
            links=~value_rows,
            node_starts=node_starts.astype(np.int64),
            ball_starts=ball_starts,
            max_terms=max_terms,
        )
        _pack_balls(n_terms, squared_radii, terms.ravel(), trees)
        return trees


class Predictor(NamedTuple):
    """All that a vote of the trees needs."""

    trees: PackedTrees
    tree_weights: Floats
    leaf_values: Array
    """Up to ``LANES`` classes: flat rows of shares, and a vector of padding for a load to overrun.

    Past that: the shares of the classes that each leaf has, laid out as in ``ClassCounts``.
    """
    value_starts: Ints
    value_classes: Ints
    n_classes: int


def find_leaves(trees: PackedTrees, Z: Array) -> Ints:
    """Trees by rows: each row's leaf, counted from its tree's root."""
    rows, cursors = np.arange(len(Z), dtype=np.int32), np.empty(len(Z), _CURSOR)
    leaves = np.empty((len(trees.max_terms), len(Z)), np.int32)
    for tree, own_leaves in enumerate(leaves):
        _descend(Z.ravel(), Z.shape[1], rows, trees, tree, cursors, own_leaves)
    return leaves


def sum_votes(predictor: Predictor, Z: Array, *, stop_early: bool) -> tuple[Array, Array]:
    """The weighted sum of each row's leaf values, and the rows that went through every tree.

    With ``stop_early``, a row stops once the remaining weight cannot change its winner.
    """
    n_rows, n_columns = Z.shape
    in_cache = max(tuning.MIN_BLOCK_ROWS, tuning.BLOCK_CELLS // n_columns)
    step = max(1, min(n_rows, tuning.MAX_BLOCK_ROWS, in_cache))
    totals = np.zeros((n_rows, vectors_for(predictor.n_classes) * LANES), np.float32)
    cursors, leaves = np.empty(step, _CURSOR), np.empty(step, np.int32)
    unsettled = [np.empty(0, np.int32)]
    for start in range(0, n_rows, step):
        cells, own_totals = Z[start : start + step].ravel(), totals[start : start + step]
        rows = np.arange(len(own_totals), dtype=np.int32)
        n_unsettled = _add_votes(
            cells, n_columns, rows, predictor, stop_early, cursors, leaves, own_totals
        )
        unsettled.append(rows[:n_unsettled] + start)
    return totals[:, : predictor.n_classes], np.concatenate(unsettled)


@kernel(inline=True)
def _step_down(
    cells: Array,
    balls: Array,
    bits: Array,
    links: Ints,
    max_terms: int,
    cursors: Array,
    n_moving: int,
    leaves: Ints,
) -> int:
    """Move each cursor down a level. Keeps in front those not yet at a leaf, and counts them.

    No step waits for another and none branches, so the processor runs many at once. Keeping is a
    pass of its own because a store whose address waits on a step would hold up every later load.
    """
    n_kept, one = np.uint64(0), np.uint64(1)
    for first in range(0, n_moving, MASK_BITS):
        n_batch, moving = np.uint64(min(MASK_BITS, n_moving - first)), np.uint64(0)
        for bit in range(n_batch):
            cursor = cursors[np.uint64(first) + bit]
            outside = is_outside(cells, cursor.row_start, balls, bits, cursor.ball, max_terms)
            cursor.node = bits[np.uint64(cursor.ball + CHILD)] + np.uint32(outside)
        for bit in range(n_batch):
            cursor = cursors[np.uint64(first) + bit]
            link = links[np.uint64(cursor.node)]
            leaves[np.uint64(cursor.number)], cursor.ball = cursor.node, link
            moving |= np.uint64(link >= 0) << bit
        for bit in range(n_batch):
            cursor, kept = cursors[np.uint64(first) + bit], cursors[n_kept]
            kept.number, kept.row_start, kept.ball = cursor.number, cursor.row_start, cursor.ball
            n_kept += moving >> bit & one
    return as_int(n_kept)


@kernel()
def _descend(
    cells: Array,
    n_columns: int,
    rows: Ints,
    trees: PackedTrees,
    tree: int,
    cursors: Array,
    leaves: Ints,
) -> None:
    """Write each row's leaf in one tree."""
    links = trees.links[trees.node_starts[tree] :]
    balls, bits = trees.balls[trees.ball_starts[tree] :], trees.bits[trees.ball_starts[tree] :]
    for at in range(len(rows)):
        cursor = cursors[at]
        cursor.number, cursor.row_start, cursor.ball, leaves[at] = at, rows[at] * n_columns, 0, 0
    n_moving = len(rows) if links[0] >= 0 else 0
    while n_moving:
        if trees.max_terms[tree] == SHARP:  # a constant lets the compiler unroll the test
            n_moving = _step_down(
                cells, balls, bits, links, as_int(SHARP), cursors, n_moving, leaves
            )
        else:
            n_moving = _step_down(
                cells, balls, bits, links, as_int(BROAD), cursors, n_moving, leaves
            )


@kernel(inline=True)
def _lead(totals: Array, row: int, n_classes: int) -> np.float32:
    """How far a row's first class is ahead of its second."""
    first = second = np.float32(0)
    for label in range(n_classes):
        second = max(second, min(first, totals[row, label]))
        first = max(first, totals[row, label])
    return first - second


@kernel()
def _add_votes(
    cells: Array,
    n_columns: int,
    rows: Ints,
    predictor: Predictor,
    stop_early: bool,
    cursors: Array,
    leaves: Ints,
    totals: Array,
) -> int:
    """Add to ``totals``, padded to whole vectors. Keeps the unsettled ``rows``, and counts them."""
    trees, weights, leaf_values, value_starts, value_classes, n_classes = predictor
    weight_left, n_unsettled = 1.0, len(rows)
    for tree in range(len(weights)):
        _descend(cells, n_columns, rows[:n_unsettled], trees, tree, cursors, leaves)
        for at in range(n_unsettled):
            value, row = as_int(~trees.links[trees.node_starts[tree] + leaves[at]]), rows[at]
            if n_classes <= LANES:
                vote = load(leaf_values, value * n_classes) * weights[tree]
                store(totals, row * LANES, load(totals, row * LANES) + vote)
                continue
            for entry in range(value_starts[value], value_starts[value + 1]):
                totals[row, value_classes[entry]] += leaf_values[entry] * np.float32(weights[tree])
        weight_left -= weights[tree]
        trees_left, can_settle = len(weights) - 1 - tree, weight_left < 0.5
        if stop_early and can_settle and trees_left % tuning.EARLY_STOP_EVERY == 0:
            n_kept, safe_lead = 0, weight_left + tuning.EARLY_STOP_MARGIN
            for at in range(n_unsettled):
                rows[n_kept] = rows[at]
                n_kept += _lead(totals, rows[at], n_classes) <= safe_lead
            n_unsettled = n_kept
    return n_unsettled


@kernel()
def _pack_balls(n_terms: Array, squared_radii: Array, terms: Array, trees: PackedTrees) -> None:
    """Write each stored ball at its family's full length, and link its node to it."""
    balls_read = words_read = 0
    for tree in range(len(trees.max_terms)):
        ball, child = trees.ball_starts[tree], 1
        for node in range(trees.node_starts[tree], trees.node_starts[tree + 1]):
            if n_terms[node]:
                n_words = TERM_WORDS * n_terms[node]
                trees.links[node] = ball - trees.ball_starts[tree]
                trees.balls[ball + RADIUS] = squared_radii[balls_read]
                trees.bits[ball + CHILD] = child
                for word in range(n_words):
                    trees.balls[ball + TERMS + word] = terms[words_read + word]
                ball, child = ball + TERMS + TERM_WORDS * trees.max_terms[tree], child + 2
                balls_read, words_read = balls_read + 1, words_read + n_words
