"""The tree of spheres in numpy that an exporter can trace. Every row meets every sphere."""

import numpy as np

from covering_core import Array, Floats, Ints, gather


def trace_search(
    X: Floats, centres: Floats, radii: Floats, parent: Ints
) -> tuple[Array, Array, Array]:
    """Each row's sphere, or else the nearest; whether it is held; and how far outside it is."""
    order = np.argsort(radii, kind="stable")  # so that the first on a tie is the smallest
    places, lengths = np.argsort(order), np.sqrt(radii[order])
    # As ``pull_in`` does, or the squares of a far row would all be equal.
    offsets, limit = X - centres[0], 1e7 * (radii[0] ** 0.5 or np.abs(centres[0]).max() or 1.0)
    offsets = offsets.clip(-(largest := np.finfo(float).max), largest)
    reach = np.maximum(np.abs(offsets).max(axis=1, keepdims=True), limit)
    heading = offsets / reach
    X = np.where(reach > limit, centres[0] + heading * limit, X)
    moved = (reach[:, 0] - limit) * np.sqrt(np.vecdot(heading, heading))
    # A radius is some row's own distance, so the squares are added in the kernel's order.
    terms = (np.square(X[:, at : at + 1] - line) for at, line in enumerate(centres[order].T))
    squares: Array = sum(terms, next(terms))
    holds, above = squares <= radii[order], places[np.maximum(parent, 0)[order]]
    for _ in range(len(order).bit_length()):  # each round takes in twice as many ancestors
        holds, is_last = holds & holds[:, above], (above == places[0]).all()
        above = above[above]
        if is_last:
            break
    covered, gaps = holds[:, places[0]], np.maximum(np.sqrt(squares) - lengths, 0)
    rivals = np.where((order == 0) & (len(order) > 1), np.inf, gaps)
    found = np.where(covered, holds.astype(np.float32).argmax(axis=1), rivals.argmin(axis=1))
    outside = np.maximum(rivals.min(axis=1), gaps[:, places[0]]) + moved
    return gather(order, found), covered, np.where(covered, 0.0, outside)
