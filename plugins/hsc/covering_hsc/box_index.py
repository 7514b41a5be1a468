"""Exact nearest-box search.

A cell has up to ``divisions ** columns`` children, too many to try one by one, so the leaves
are regrouped into a binary tree of bounding boxes that a search can prune.
"""

from typing import NamedTuple

import numpy as np

from covering_core import Array, Floats, Ints, kernel, pull_in, square_safe_unit

_BUCKET = 8
_MAX_DEPTH = 96


class Nodes(NamedTuple):
    """A node bounds the boxes ``first`` to ``last``; its children are ``child`` and the next."""

    low: Floats
    high: Floats
    first: Ints
    last: Ints
    child: Ints
    """Zero for a bucket."""


class BoxIndex(NamedTuple):
    """Boxes, scaled by ``unit`` and stored in the order of the tree's buckets."""

    low: Floats
    high: Floats
    numbers: Ints
    nodes: Nodes
    unit: float

    @classmethod
    def of(cls, low: Floats, high: Floats) -> "BoxIndex":
        unit = square_safe_unit(max(-low.min(), high.max()))
        low, high, numbers = low * unit, high * unit, np.arange(len(low), dtype=np.int32)
        capacity = 2 * len(low)  # untouched pages cost nothing
        bounds = np.empty((capacity, low.shape[1])), np.empty((capacity, low.shape[1]))
        nodes = Nodes(*bounds, *np.zeros((3, capacity), np.int32))
        _build(low, high, numbers, nodes, np.zeros(capacity, np.int32))
        return cls(low, high, numbers, nodes, unit)

    def nearest(self, X: Floats) -> tuple[Array, Floats]:
        """Each row's nearest box, the lowest number on a tie, and the distance to it."""
        low, high = self.nodes.low[0], self.nodes.high[0]
        size = float((high - low).max()) / self.unit
        X, moved = pull_in(X, (low + high) / 2 / self.unit, size)
        found, squares = np.empty(len(X), np.int32), np.empty(len(X))
        stack = np.empty(_MAX_DEPTH + 2, np.int32), np.empty(_MAX_DEPTH + 2)
        _search(
            X * self.unit, self.low, self.high, self.numbers, self.nodes, *stack, found, squares
        )
        with np.errstate(over="ignore"):
            return found, np.sqrt(squares) / self.unit + moved


@kernel()
def _build(low: Floats, high: Floats, numbers: Ints, nodes: Nodes, depths: Ints) -> None:
    n_columns, node, n_nodes = low.shape[1], 0, 1
    nodes.last[0] = len(low)
    while node < n_nodes:
        first, last = nodes.first[node], nodes.last[node]
        axis, widest, cut = 0, 0.0, 0.0
        for column in range(n_columns):
            least, most, last_start = np.inf, -np.inf, -np.inf
            for box in range(first, last):
                least, most = min(least, low[box, column]), max(most, high[box, column])
                last_start = max(last_start, low[box, column])
            nodes.low[node, column], nodes.high[node, column] = least, most
            if last_start - least > widest:
                axis, widest, cut = column, last_start - least, (least + last_start) / 2
        middle = first
        if last - first > _BUCKET and depths[node] < _MAX_DEPTH:
            for box in range(first, last):
                if low[box, axis] <= cut:
                    numbers[box], numbers[middle] = numbers[middle], numbers[box]
                    for column in range(n_columns):
                        low[box, column], low[middle, column] = (
                            low[middle, column],
                            low[box, column],
                        )
                        high[box, column], high[middle, column] = (
                            high[middle, column],
                            high[box, column],
                        )
                    middle += 1
        if first < middle < last:
            nodes.child[node] = n_nodes
            nodes.first[n_nodes], nodes.last[n_nodes] = first, middle
            nodes.first[n_nodes + 1], nodes.last[n_nodes + 1] = middle, last
            depths[n_nodes] = depths[n_nodes + 1] = depths[node] + 1
            n_nodes += 2
        node += 1


@kernel(inline=True)
def _squared_gap(X: Floats, row: int, low: Floats, high: Floats, box: int) -> float:
    total = 0.0
    for column in range(X.shape[1]):
        gap = max(max(low[box, column] - X[row, column], X[row, column] - high[box, column]), 0.0)
        total += gap * gap
    return total


@kernel()
def _search(
    X: Floats,
    low: Floats,
    high: Floats,
    numbers: Ints,
    nodes: Nodes,
    stack: Ints,
    stack_gaps: Floats,
    found: Ints,
    squares: Floats,
) -> None:
    for row in range(len(X)):
        best, best_gap = numbers[0], np.inf
        stack[0], stack_gaps[0], size = 0, 0.0, 1
        while size:
            size -= 1
            node = stack[size]
            if stack_gaps[size] > best_gap:
                continue
            left = nodes.child[node]
            if left:
                left_gap = _squared_gap(X, row, nodes.low, nodes.high, left)
                right_gap = _squared_gap(X, row, nodes.low, nodes.high, left + 1)
                stack[size], stack_gaps[size] = (
                    left + (left_gap <= right_gap),
                    max(left_gap, right_gap),
                )
                stack[size + 1] = left + (left_gap > right_gap)
                stack_gaps[size + 1] = min(left_gap, right_gap)
                size += 2
                continue
            for box in range(nodes.first[node], nodes.last[node]):
                gap = _squared_gap(X, row, low, high, box)
                if gap < best_gap or (gap == best_gap and numbers[box] < best):
                    best, best_gap = numbers[box], gap
        found[row], squares[row] = best, best_gap
