"""Hierarchical shrinkage: each node's class shares, pulled towards those of its ancestors.

A node's step from its parent is divided by ``1 + strength / the parent's rows``.
"""

import numpy as np

from covering_core import Array, Ints, kernel
from covering_spheres.simd import LANES, broadcast, load, reduce_sum, store


def can_shrink(n_classes: int) -> bool:
    """Shrinking needs a share of every class in every leaf, which is only cheap in one vector."""
    return n_classes <= LANES


def shrunk_shares(
    links: Ints, starts: Ints, classes: Ints, counts: Ints, strengths: Array
) -> Array:
    """One tree's class shares, as strengths by nodes by lanes, from its leaves' class counts."""
    node_counts, sizes = np.empty((len(links), LANES), np.float32), np.empty(len(links), np.float32)
    shares = np.empty((len(strengths), len(links), LANES), np.float32)
    _sum_upwards(links, starts, classes, counts, node_counts, sizes)
    _shrink_downwards(links, node_counts, sizes, strengths, shares)
    return shares


@kernel()
def _sum_upwards(
    links: Ints, starts: Ints, classes: Ints, counts: Ints, node_counts: Array, sizes: Array
) -> None:
    """Each node's rows, by class and in all. Breadth first, children come in pairs, in order."""
    child = len(links)
    for node in range(len(links) - 1, -1, -1):
        total = broadcast(0)
        if links[node] >= 0:
            child -= 2
            total = load(node_counts, child * LANES) + load(node_counts, (child + 1) * LANES)
        store(node_counts, node * LANES, total)
        for entry in range(starts[node], starts[node + 1]):
            node_counts[node, classes[entry]] = counts[entry]
        sizes[node] = reduce_sum(load(node_counts, node * LANES))


@kernel()
def _shrink_downwards(
    links: Ints, node_counts: Array, sizes: Array, strengths: Array, shares: Array
) -> None:
    for number in range(len(strengths)):
        shrunk, first_child = shares[number], 1
        store(shrunk, 0, load(node_counts, 0) * (1 / sizes[0]))
        for node in range(len(links)):
            if links[node] >= 0:
                trust = sizes[node] / (sizes[node] + strengths[number])
                parent_part = load(node_counts, node * LANES) * (trust / sizes[node])
                inherited = load(shrunk, node * LANES) - parent_part
                for child in range(first_child, first_child + 2):
                    child_part = load(node_counts, child * LANES) * (trust / sizes[child])
                    store(shrunk, child * LANES, inherited + child_part)
                first_child += 2
