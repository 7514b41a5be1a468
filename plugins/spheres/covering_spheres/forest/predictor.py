"""Laying the trees out for a vote, and adding up the values of the leaves that rows land in."""

from typing import NamedTuple, Self

import numpy as np
from numba.extending import register_jitable

from covering_core import Array, Floats, Ints, kernel
from covering_spheres.forest.balls import (
    CHILD,
    RADIUS,
    TERM_WORDS,
    TERMS,
    ball_words,
)
from covering_spheres.forest.descent import Block, PackedTree, descend, keep_rows
from covering_spheres.simd import (
    LANES,
    aligned_zeros,
    as_int,
    load,
    store,
    vectors_for,
)

_BLOCK_CELLS, _MIN_BLOCK_ROWS, _MAX_BLOCK_ROWS = 1 << 17, 128, 4096
"""Rows go through all trees in blocks that stay in cache, yet repay loading each tree."""
_EARLY_STOP_EVERY = 3
"""Trees between looks for rows whose winner is settled, since a look reads every class."""
_EARLY_STOP_MARGIN = 1e-3
"""Exceeds the rounding of float32 totals, so that stopping early never changes a winner."""


class PackedTrees(NamedTuple):
    """The trees, end to end. Each is a ``PackedTree``, whose numbers count from its own start."""

    balls: Array
    bits: Array
    links: Ints
    node_starts: Array
    ball_starts: Array
    max_terms: Ints

    @classmethod
    def of(
        cls,
        *,
        node_starts: Ints,
        max_terms: Ints,
        n_terms: Array,
        squared_radii: Array,
        terms: Array,
    ) -> Self:
        """Lay out the fields of ``BaggedTrees``."""
        # Every tree starts on a cache line, so that no ball lies across two.
        n_balls = np.diff(node_starts).astype(np.int64) // 2
        n_lines = vectors_for(n_balls * ball_words(max_terms))
        ball_starts = np.concatenate([[0], np.cumsum(n_lines)]) * LANES
        balls = aligned_zeros(ball_starts[-1])
        trees = cls(
            balls=balls,
            bits=balls.view(np.uint32),
            links=np.empty(len(n_terms), np.int32),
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
    value_rows: Ints
    """Each leaf's row in the values."""
    leaf_values: Array
    """Up to ``LANES`` classes: flat rows of shares, and a vector of padding for a load to overrun.

    Past that: the shares of the classes that each leaf has, laid out as in ``ClassCounts``.
    """
    value_starts: Ints
    value_classes: Ints
    n_classes: int


def sum_votes(predictor: Predictor, Z: Array, *, stop_early: bool) -> tuple[Array, Array]:
    """The weighted sum of each row's leaf values, and the rows that went through every tree.

    With ``stop_early``, a row stops once the remaining weight cannot change its winner.
    """
    n_rows, n_columns = Z.shape
    in_cache = max(_MIN_BLOCK_ROWS, _BLOCK_CELLS // n_columns)
    step = min(_MAX_BLOCK_ROWS, in_cache)
    totals = np.zeros((n_rows, vectors_for(predictor.n_classes) * LANES), np.float32)
    unsettled = [np.empty(0, np.int32)]
    for start in range(0, n_rows, step):
        block = Block.of(Z[start : start + step])
        n_unsettled = _add_votes(block, predictor, stop_early, totals[start : start + step])
        unsettled.append(block.rows[:n_unsettled] + start)
    return totals[:, : predictor.n_classes], np.concatenate(unsettled)


@register_jitable(_nrt=False)  # type: ignore[untyped-decorator]
def _tree(trees: PackedTrees, number: int) -> PackedTree:
    first, nodes = trees.ball_starts[number], trees.node_starts[number : number + 2]
    links, max_terms = trees.links[nodes[0] : nodes[1]], as_int(trees.max_terms[number])
    return PackedTree(trees.balls[first:], trees.bits[first:], links, max_terms)


@kernel(inline=True)
def _lead(totals: Array, row: int, n_classes: int) -> np.float32:
    """How far a row's first class is ahead of its second."""
    first = second = np.float32(0)
    for label in range(n_classes):
        second = max(second, min(first, totals[row, label]))
        first = max(first, totals[row, label])
    return first - second


@kernel(inline=True)
def _drop_settled(block: Block, n_rows: int, totals: Array, n_classes: int, safe: float) -> int:
    """Keep the rows whose lead is not yet safe, and count them."""
    n_kept = as_int(0)
    for first in range(0, n_rows, LANES):
        kept = 0
        for lane in range(min(LANES, n_rows - first)):
            kept |= as_int(_lead(totals, block.rows[first + lane], n_classes) <= safe) << lane
        n_kept = keep_rows(block, first, kept, n_kept)
    return n_kept


@kernel()
def _add_votes(block: Block, predictor: Predictor, stop_early: bool, totals: Array) -> int:
    """Add to ``totals``, padded to whole vectors. Counts the rows that stay unsettled."""
    trees, weights, value_rows, leaf_values, value_starts, value_classes, n_classes = predictor
    weight_left, n_rows = 1.0, len(totals)
    for tree in range(len(weights)):
        descend(_tree(trees, tree), block, n_rows)
        own_rows, weight = value_rows[trees.node_starts[tree] :], np.float32(weights[tree])
        for at in range(n_rows):
            value, row = as_int(own_rows[np.uint64(~block.landed_links[at])]), block.landed_rows[at]
            if n_classes <= LANES:
                vote = load(leaf_values, value * n_classes) * weight
                store(totals, row * LANES, load(totals, row * LANES) + vote)
                continue
            for entry in range(value_starts[value], value_starts[value + 1]):
                totals[row, value_classes[entry]] += leaf_values[entry] * weight
        weight_left -= weights[tree]
        trees_left, can_settle = len(weights) - 1 - tree, weight_left < 0.5
        if stop_early and can_settle and trees_left % _EARLY_STOP_EVERY == 0:
            safe_lead = weight_left + _EARLY_STOP_MARGIN
            n_rows = _drop_settled(block, n_rows, totals, n_classes, safe_lead)
    return n_rows


@kernel()
def _pack_balls(n_terms: Array, squared_radii: Array, terms: Array, trees: PackedTrees) -> None:
    """Write each stored ball at its family's full length, and link its node to it."""
    balls_read = words_read = 0
    for tree in range(len(trees.max_terms)):
        ball, child = trees.ball_starts[tree], 1
        for node in range(trees.node_starts[tree], trees.node_starts[tree + 1]):
            trees.links[node] = ~(node - trees.node_starts[tree])
            if n_terms[node]:
                n_words = TERM_WORDS * n_terms[node]
                trees.links[node] = ball - trees.ball_starts[tree]
                trees.balls[ball + RADIUS] = squared_radii[balls_read]
                trees.bits[ball + CHILD] = child
                for word in range(n_words):
                    trees.balls[ball + TERMS + word] = terms[words_read + word]
                ball, child = ball + TERMS + TERM_WORDS * trees.max_terms[tree], child + 2
                balls_read, words_read = balls_read + 1, words_read + n_words
