"""Growing one tree: each node spawns a ball, and its rows go inside or outside."""

from typing import NamedTuple

import numpy as np

from covering_core import Array, Ints, kernel
from covering_spheres.balls import (
    BROAD,
    CHILD,
    COLUMN_BITS,
    RADIUS,
    SHARP,
    TERMS,
    as_int,
    is_outside,
)
from covering_spheres.choosing import (
    GAP,
    SAMPLE,
    SCALE,
    Bench,
    below,
    choose_columns,
    discriminate,
    draw_sample,
    f32,
    place_ball,
)
from covering_spheres.lanes import (
    add_square,
    count_bits,
)

_CHANCE_GAIN = 2.0
"""The Gini gain that the best of a few useless balls shows."""


class Tree(NamedTuple):
    """Room for a tree. Node ``n`` owns ``rows[spans[n, 0]:spans[n, 1]]``."""

    balls: Array
    bits: Array
    links: Ints
    """Where each node's ball starts, or -1 for a leaf."""
    spans: Ints
    rows: Ints
    starts: Ints
    """With ``classes`` and ``counts``, each leaf's rows by class, as in ``ClassCounts``."""
    classes: Ints
    counts: Ints
    gains: Array
    """Each column's share of the gains that beat chance."""


@kernel()
def _isolate(
    cells: Array, width: int, start: int, end: int, tree: Tree, ball: int, bench: Bench
) -> bool:
    """The last resort: a ball around one row's value. False if all the rows are the same."""
    first, shift = as_int(tree.rows[start]) * width, below(bench.random, width)
    for at in range(start + 1, end):
        for step in range(width):
            column = (step + shift) % width
            gap = cells[as_int(tree.rows[at]) * width + column] - cells[first + column]
            if gap != 0:
                tree.balls[ball + RADIUS], tree.balls[ball + TERMS] = 0.25, f32(1) / abs(gap)
                tree.bits[ball + TERMS] = (tree.bits[ball + TERMS] >> 16 << 16) | column
                tree.balls[ball + TERMS + 1] = cells[first + column]
                return True
    return False


@kernel(inline=True)
def _partition(
    cells: Array, width: int, start: int, end: int, tree: Tree, ball: int, n_terms: int, spill: Ints
) -> int:
    """Move the rows inside the ball to the front, keeping their order. Returns where they end."""
    middle, spilled, one = np.uint64(start), np.uint64(0), np.uint64(1)
    for first in range(start, end, 64):
        # Test a batch before moving it: a store whose address waits on a test stalls later loads.
        batch, outside = np.uint64(min(64, end - first)), np.uint64(0)
        for bit in range(batch):
            row_start = as_int(tree.rows[np.uint64(first) + bit]) * width
            outside |= (
                np.uint64(is_outside(cells, row_start, tree.balls, tree.bits, ball, n_terms)) << bit
            )
        for bit in range(batch):
            tree.rows[middle] = spill[spilled] = tree.rows[np.uint64(first) + bit]
            middle += ~outside >> bit & one
            spilled += outside >> bit & one
    for at in range(as_int(spilled)):
        tree.rows[middle + np.uint64(at)] = spill[np.uint64(at)]
    return as_int(middle)


@kernel(inline=True)
def _credit(gain: np.float32, count: int, tree: Tree, ball: int, bench: Bench) -> None:
    total = f32(1e-30)
    for term in range(count):
        total = add_square(total, bench.terms[GAP, term] * bench.terms[SCALE, term])
    for term in range(count):
        share = (bench.terms[GAP, term] * bench.terms[SCALE, term]) ** 2 / total
        tree.gains[tree.bits[ball + TERMS + 2 * term] & COLUMN_BITS] += gain * share


@kernel(inline=True)
def _count_leaf(
    y: Ints, start: int, end: int, pure: bool, entry: int, tree: Tree, bench: Bench
) -> int:
    if pure:
        tree.classes[entry], tree.counts[entry] = y[tree.rows[start]], end - start
        return entry + 1
    for at in range(start, end):
        bench.by_class[y[tree.rows[at]]] += 1
    for label in range(len(bench.by_class)):
        if bench.by_class[label]:
            tree.classes[entry], tree.counts[entry] = label, bench.by_class[label]
            entry, bench.by_class[label] = entry + 1, 0
    return entry


@kernel()
def grow_tree(
    cells: Array,
    width: int,
    y: Ints,
    n_terms: int,
    trials: int,
    deck: Ints,
    tree: Tree,
    bench: Bench,
) -> int:
    """Split nodes, breadth first, until each is pure or its rows are all the same.

    Columns are drawn from ``deck``. Returns the number of nodes.
    """
    rows, words = tree.rows, TERMS + 2 * n_terms
    tree.spans[0, 0], tree.spans[0, 1], tree.starts[0] = 0, len(rows), 0
    node, n_nodes = 0, 1
    while node < n_nodes:
        start, end = as_int(tree.spans[node, 0]), as_int(tree.spans[node, 1])
        stranger, ball, middle = start + 1, n_nodes // 2 * words, start
        while stranger < end and y[rows[stranger]] == y[rows[start]]:
            stranger += 1
        for attempt in range(4 if stranger < end else 0):
            for word in range(words):
                tree.bits[ball + word] = 0
            count = 1
            if attempt == 3:
                if not _isolate(cells, width, start, end, tree, ball, bench):
                    break
            else:
                m = min(end - start, SAMPLE)
                n_kinds = draw_sample(y, rows, start, end - start, stranger, width, bench)
                count, a, b = choose_columns(cells, m, n_kinds, n_terms, trials, deck, bench)
                aimed = count > 1 and m > 2 and attempt == 0
                if aimed:
                    discriminate(cells, m, count, a, b, bench)
                gain = (
                    place_ball(
                        cells, m, n_kinds, count, a, b, aimed, tree.balls, tree.bits, ball, bench
                    )
                    if count
                    else f32(0)
                )
                if gain == 0:
                    continue
                for kind in range(n_kinds):
                    gain -= f32(count_bits(bench.members[kind]) ** 2 / m)
                if gain > _CHANCE_GAIN or node == 0:
                    _credit(
                        f32(np.maximum(gain - _CHANCE_GAIN, 0.01) * (end - start) / m),
                        count,
                        tree,
                        ball,
                        bench,
                    )
            if count == SHARP:
                middle = _partition(
                    cells, width, start, end, tree, ball, as_int(SHARP), bench.spill
                )
            else:
                middle = _partition(
                    cells, width, start, end, tree, ball, as_int(BROAD), bench.spill
                )
            if start < middle < end:
                break
        entry = as_int(tree.starts[node])
        if start < middle < end:
            tree.links[node], tree.bits[ball + CHILD] = ball, n_nodes
            tree.spans[n_nodes, 0], tree.spans[n_nodes, 1] = start, middle
            tree.spans[n_nodes + 1, 0], tree.spans[n_nodes + 1, 1] = middle, end
            n_nodes += 2
        else:
            tree.links[node] = -1
            entry = _count_leaf(y, start, end, stranger == end, entry, tree, bench)
        node += 1
        tree.starts[node] = entry
    return n_nodes
