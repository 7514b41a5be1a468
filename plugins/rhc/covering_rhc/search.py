"""Kernels that walk a grown tree. Spheres are in depth-first order, so a walk needs no stack."""

from typing import NamedTuple

import numpy as np

from covering_core import Floats, Ints, kernel


class Walk(NamedTuple):
    """Spheres by their place in a depth-first walk."""

    centres: Floats
    radii: Floats
    """Squared."""
    numbers: Ints
    skip: Ints
    """The first place after each sphere's descendants."""
    reach: Floats
    """How far from its centre a sphere or any descendant extends; not squared."""


@kernel(inline=True)
def squared_distance(A: Floats, a: int, B: Floats, b: int) -> float:
    total = 0.0
    for column in range(A.shape[1]):
        gap = A[a, column] - B[b, column]
        total += gap * gap
    return total


@kernel(inline=True)
def _is_smaller(walk: Walk, place: int, other: int) -> bool:
    """Section 3.1's order of candidates: by radius, then by age."""
    radius, rival = walk.radii[place], walk.radii[other]
    return bool(radius < rival or (radius == rival and walk.numbers[place] < walk.numbers[other]))


@kernel()
def lay_out(parent: Ints, sizes: Ints, places: Ints, next_place: Ints) -> None:
    """Count each subtree, whose ``sizes`` start at one, and give each sphere its place."""
    for sphere in range(len(parent) - 1, 0, -1):
        sizes[parent[sphere]] += sizes[sphere]
    places[0], next_place[0] = 0, 1
    for sphere in range(1, len(parent)):
        places[sphere] = next_place[parent[sphere]]
        next_place[parent[sphere]] += sizes[sphere]
        next_place[sphere] = places[sphere] + 1


@kernel()
def measure_reach(walk: Walk, parent_place: Ints) -> None:
    """Children stick out of their parents, so widen each reach to take them in."""
    for place in range(len(parent_place) - 1, 0, -1):
        above = parent_place[place]
        apart = np.sqrt(squared_distance(walk.centres, place, walk.centres, above))
        walk.reach[above] = max(walk.reach[above], (apart + walk.reach[place]) * (1 + 1e-12))


@kernel()
def locate(X: Floats, walk: Walk, found: Ints) -> None:
    """Section 3.1: the smallest sphere that holds each row along with all its ancestors."""
    for row in range(len(X)):
        place, best = 0, -1
        while place < len(walk.radii):
            if squared_distance(X, row, walk.centres, place) <= walk.radii[place]:
                if best < 0 or _is_smaller(walk, place, best):
                    best = place
                place += 1
            else:
                place = walk.skip[place]
        found[row] = walk.numbers[best] if best >= 0 else -1


@kernel()
def nearest(X: Floats, walk: Walk, found: Ints, gaps: Floats) -> None:
    """The nearest ball, the smaller on a tie. The root counts only when it is alone."""
    for row in range(len(X)):
        place = best = min(1, len(walk.radii) - 1)
        best_gap = np.inf
        while place < len(walk.radii):
            distance = np.sqrt(squared_distance(X, row, walk.centres, place))
            gap = max(distance - np.sqrt(walk.radii[place]), 0.0)
            if gap < best_gap or (gap == best_gap and _is_smaller(walk, place, best)):
                best, best_gap = place, gap
            place = walk.skip[place] if distance - walk.reach[place] > best_gap else place + 1
        found[row], gaps[row] = walk.numbers[best], best_gap
