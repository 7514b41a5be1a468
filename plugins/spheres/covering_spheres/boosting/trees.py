"""Oblivious trees, in which all nodes of a level share one split, and how rows go down them.

A row's leaf is a number whose bits are its answers to the ``DEPTH`` splits. That takes no branch,
so ``WIDE`` rows go down together, and their leaf values are one look-up in a register.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from covering_core import Array, Ints, kernel
from covering_spheres.boosting.leaf_numbers import as_leaves, as_table, with_answers
from covering_spheres.simd import WIDE, add_square, broadcast_wide, load_wide, store

DEPTH = 6
LEAVES = 1 << DEPTH
MAX_TERMS = 8
"""The most features in a ball."""
SAME_BALL = MAX_TERMS + 1
"""In place of a number of terms: the level has the ball of the one before, at another radius."""
assert LEAVES == WIDE


class Trees(NamedTuple):
    """Arrays by tree, then by level. A split asks whether a value is above its limit.

    With no terms, the value is its first feature's raw one. With some, it is the squared distance
    of their scores from the centre. An unused level has an infinite limit.
    """

    limits: Array
    n_terms: Array
    features: Ints
    """By tree, level and term, like ``centres``."""
    centres: Array
    values: Array
    """By tree, output and leaf: what is added to the scores."""

    @classmethod
    def empty(cls, n_trees: int, n_outputs: int) -> Self:
        return cls(
            limits=np.full((n_trees, DEPTH), np.inf, np.float32),
            n_terms=np.zeros((n_trees, DEPTH), np.uint8),
            features=np.zeros((n_trees, DEPTH, MAX_TERMS), np.int32),
            centres=np.zeros((n_trees, DEPTH, MAX_TERMS), np.float32),
            values=np.zeros((n_trees, n_outputs, LEAVES), np.float32),
        )

    def with_shared_balls(self) -> "Trees":
        """The same trees, with their levels reordered so that no distance is worked out twice."""
        order = np.argsort(self.centres[:, :, 0], axis=1, kind="stable")
        limits, n_terms, features, centres = (
            each[np.arange(len(order))[:, None], order] for each in self[:4]
        )
        same = ((centres[:, 1:] == centres[:, :-1]) & (features[:, 1:] == features[:, :-1])).all(
            axis=2
        )
        n_terms[:, 1:][same & (n_terms[:, 1:] > 0) & (n_terms[:, 1:] == n_terms[:, :-1])] = (
            SAME_BALL
        )
        answers = np.arange(LEAVES) >> np.arange(DEPTH)[:, None] & 1
        old_leaves = (1 << order) @ answers
        values = np.take_along_axis(self.values, old_leaves[:, None], axis=2)
        return Trees(limits, n_terms, features, centres, values)


@kernel(inline=True)
def squared_distances(features: Array, row: int, terms: Ints, centre: Array, n_terms: int) -> Any:
    """From ``WIDE`` rows to a ball's centre."""
    stride, total = features.shape[1], broadcast_wide(0)
    first_score = len(features) // 2 * stride + row
    for term in range(n_terms):
        total = add_square(
            total, load_wide(features, first_score + terms[term] * stride) - centre[term]
        )
    return total


@kernel(inline=True)
def leaves_of(features: Array, row: int, trees: Trees, tree: int) -> Any:
    """The leaves of ``WIDE`` rows in one tree."""
    values = broadcast_wide(0)
    leaves = as_leaves(values)
    for level in range(DEPTH):
        terms, n_terms = trees.features[tree, level], trees.n_terms[tree, level]
        if not n_terms:
            values = load_wide(features, terms[0] * features.shape[1] + row)
        elif n_terms != SAME_BALL:
            values = squared_distances(features, row, terms, trees.centres[tree, level], n_terms)
        leaves = with_answers(leaves, values, trees.limits[tree, level], 1 << level)
    return leaves


@kernel()
def lay_out(values: Array) -> None:
    """Turn the leaves' values, in place, into the tables that ``look_up`` reads."""
    for at in range(0, values.size, LEAVES):
        store(values, at, as_table(load_wide(values, at)))
