"""Kernels that send rows down the trees and add up the leaves' ballots."""

from typing import NamedTuple

import numpy as np

from covering_core import Array, Ints, kernel
from covering_spheres.balls import BROAD, CHILD, RADIUS, SHARP, TERMS, as_int, is_outside
from covering_spheres.lanes import LANES, load, spread, store, sum_of

f32 = np.float32


class Trees(NamedTuple):
    """The trees, end to end. Node numbers and links count from each tree's own start."""

    balls: Array
    bits: Array
    links: Ints
    """Where each node's ball starts; for a leaf, the complement of its ballot's number."""
    node_starts: Array
    ball_starts: Array
    n_terms: Ints


@kernel(inline=True)
def _step(
    cells: Array,
    balls: Array,
    bits: Array,
    links: Ints,
    n_terms: int,
    walkers: Array,
    count: int,
    ends: Ints,
) -> int:
    """Move each walker (its place, its row's start, its ball) down a level; keep the unfinished.

    No step waits for another and none branches, so the processor runs many at once. Keeping is a
    pass of its own because a store whose address waits on a step would hold up every later load.
    """
    kept, one = np.uint64(0), np.uint64(1)
    for first in range(0, count, 64):
        batch, unfinished = np.uint64(min(64, count - first)), np.uint64(0)
        for bit in range(batch):
            at = np.uint64(first) + bit
            ball = walkers[at, 2]
            outside = is_outside(cells, walkers[at, 1], balls, bits, ball, n_terms)
            walkers[at, 2] = bits[np.uint64(ball + CHILD)] + np.uint32(outside)
        for bit in range(batch):
            at = np.uint64(first) + bit
            node = np.uint64(walkers[at, 2])
            onward = links[node]
            ends[np.uint64(walkers[at, 0])], walkers[at, 2] = node, onward
            unfinished |= np.uint64(onward >= 0) << bit
        for bit in range(batch):
            at = np.uint64(first) + bit
            place, row_start, ball = walkers[at, 0], walkers[at, 1], walkers[at, 2]
            walkers[kept, 0], walkers[kept, 1], walkers[kept, 2] = place, row_start, ball
            kept += unfinished >> bit & one
    return as_int(kept)


@kernel()
def descend(
    cells: Array, width: int, rows: Ints, trees: Trees, tree: int, walkers: Array, ends: Ints
) -> None:
    """Each row's leaf in one tree."""
    links = trees.links[trees.node_starts[tree] :]
    balls, bits = trees.balls[trees.ball_starts[tree] :], trees.bits[trees.ball_starts[tree] :]
    for at in range(len(rows)):
        walkers[at, 0], walkers[at, 1], walkers[at, 2], ends[at] = at, rows[at] * width, 0, 0
    count = len(rows) if links[0] >= 0 else 0
    while count:
        if trees.n_terms[tree] == SHARP:
            count = _step(cells, balls, bits, links, as_int(SHARP), walkers, count, ends)
        else:
            count = _step(cells, balls, bits, links, as_int(BROAD), walkers, count, ends)


@kernel(inline=True)
def _lead(totals: Array, row: int, n_classes: int) -> np.float32:
    first = second = f32(0)
    for label in range(n_classes):
        second = max(second, min(first, totals[row, label]))
        first = max(first, totals[row, label])
    return first - second


@kernel()
def tally(
    cells: Array,
    width: int,
    trees: Trees,
    weights: Array,
    ballots: Array,
    n_classes: int,
    winner_only: bool,
    rows: Ints,
    walkers: Array,
    ends: Ints,
    totals: Array,
) -> int:
    """Add each tree's weighted ballot to ``totals``, whose rows are padded to whole lanes.

    With ``winner_only``, a row stops once the remaining weight cannot change its winner.
    Returns how many ``rows`` did not stop.
    """
    remaining, count = 1.0, len(rows)
    for tree in range(len(weights)):
        descend(cells, width, rows[:count], trees, tree, walkers, ends)
        for at in range(count):
            ballot = np.int64(~trees.links[trees.node_starts[tree] + ends[at]]) * n_classes
            for lane in range(0, n_classes, LANES):
                place = rows[at] * totals.shape[1] + lane
                store(
                    totals,
                    place,
                    load(totals, place) + load(ballots, ballot + lane) * weights[tree],
                )
        remaining -= weights[tree]
        if winner_only and remaining < 0.5 and (len(weights) - 1 - tree) % 3 == 0:
            undecided = 0
            for at in range(count):
                rows[undecided] = rows[at]
                undecided += _lead(totals, rows[at], n_classes) <= remaining + 1e-3
            count = undecided
    return count


@kernel()
def shrink(
    links: Ints,
    starts: Ints,
    classes: Ints,
    counts: Ints,
    strengths: Array,
    sizes: Array,
    shares: Array,
) -> None:
    """Each node's class shares at each strength, in ``shares[strength + 1]``; at most 16 classes.

    A node's step from its parent is divided by ``1 + strength / the parent's rows``.
    """
    n_nodes, plane, child = len(links), shares.shape[1] * LANES, len(links)
    for node in range(n_nodes - 1, -1, -1):
        store(shares, node * LANES, spread(0))
        if links[node] >= 0:
            child -= 2
            store(
                shares,
                node * LANES,
                load(shares, child * LANES) + load(shares, (child + 1) * LANES),
            )
        for entry in range(starts[node], starts[node + 1]):
            shares[0, node, classes[entry]] = counts[entry]
        sizes[node] = sum_of(load(shares, node * LANES))
    for number in range(len(strengths)):
        shrunk, child = (number + 1) * plane, 1
        store(shares, shrunk, load(shares, 0) * (1 / sizes[0]))
        for node in range(n_nodes):
            if links[node] >= 0:
                trust = sizes[node] / (sizes[node] + strengths[number])
                base = load(shares, shrunk + node * LANES) - load(shares, node * LANES) * (
                    trust / sizes[node]
                )
                for each in range(child, child + 2):
                    store(
                        shares,
                        shrunk + each * LANES,
                        base + load(shares, each * LANES) * (trust / sizes[each]),
                    )
                child += 2


@kernel()
def unpack(
    widths: Array,
    radii: Array,
    terms: Array,
    starts: Ints,
    classes: Ints,
    has_own_ballot: Array,
    n_classes: int,
    trees: Trees,
) -> None:
    """Lay stored balls out for walking. A leaf with no ballot of its own casts its one class's."""
    ballot, n_balls, n_words = n_classes, 0, 0
    for tree in range(len(trees.n_terms)):
        ball, child = trees.ball_starts[tree], 1
        for node in range(trees.node_starts[tree], trees.node_starts[tree + 1]):
            if not widths[node]:
                trees.links[node] = ~(ballot if has_own_ballot[node] else classes[starts[node]])
                ballot += has_own_ballot[node]
                continue
            trees.links[node] = ball - trees.ball_starts[tree]
            trees.balls[ball + RADIUS], trees.bits[ball + CHILD] = radii[n_balls], child
            for word in range(2 * widths[node]):
                trees.balls[ball + TERMS + word] = terms[n_words + word]
            ball, child = ball + TERMS + 2 * trees.n_terms[tree], child + 2
            n_balls, n_words = n_balls + 1, n_words + 2 * widths[node]
