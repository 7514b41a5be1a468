"""Kernels that spawn spheres. Every radius and distance here is squared."""

from typing import NamedTuple

import numpy as np

from covering_core import Array, Bools, Floats, Ints, kernel
from covering_rhc.search import squared_distance

_DEEP = 32
_LEAST = 5e-324
_SAME_CENTRE = 1e-12
"""A child this near its parent's centre, for the parent's radius, is taken to be on it."""


class SphereArrays(NamedTuple):
    """Spheres in order of birth. Sphere ``s`` holds ``members[ends[s - 1]:ends[s]]``."""

    centres: Floats
    radii: Floats
    labels: Ints
    parent: Ints
    depths: Ints
    ends: Array
    seeds: Ints
    """The run of the waiting rows that is each newborn's creation set."""


class Rows(NamedTuple):
    """The training rows, and the smallest sphere that holds each so far."""

    X: Floats
    y: Ints
    winner: Ints
    winning_radius: Floats


@kernel(inline=True)
def _place(
    X: Floats,
    waiting: Ints,
    first: int,
    last: int,
    spheres: SphereArrays,
    child: int,
    squared: bool,
) -> int:
    """Section 2.4: centre a child on its creation set. Returns how many of those it holds.

    A child on its parent's centre would be the parent again, so it counts as holding none.
    """
    centres, parent = spheres.centres, spheres.parent[child]
    for column in range(X.shape[1]):
        centres[child, column] = 0.0
    for at in range(first, last):
        for column in range(X.shape[1]):
            centres[child, column] += X[waiting[at], column]
    for column in range(X.shape[1]):
        centres[child, column] /= last - first
    apart, outer = squared_distance(centres, child, centres, parent), spheres.radii[parent]
    radius = outer - apart if squared else (np.sqrt(outer) - np.sqrt(apart)) ** 2
    spheres.radii[child] = max(min(radius, outer * (1 - _SAME_CENTRE) - _LEAST), 0.0)
    spheres.seeds[child, 0], spheres.seeds[child, 1] = first, last
    held = 0
    if apart > outer * _SAME_CENTRE:
        for at in range(first, last):
            held += squared_distance(X, waiting[at], centres, child) <= spheres.radii[child]
    return held


@kernel(inline=True)
def _order_outwards(X: Floats, rows: Ints, centres: Floats, owner: int, distances: Floats) -> None:
    """Shell-sort rows by their distance from a centre."""
    for at in range(len(rows)):
        distances[at] = squared_distance(X, rows[at], centres, owner)
    gap = len(rows)
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for at in range(gap, len(rows)):
            row, distance, place = rows[at], distances[at], at
            while place >= gap and distances[place - gap] > distance:
                rows[place], distances[place] = rows[place - gap], distances[place - gap]
                place -= gap
            rows[place], distances[place] = row, distance


@kernel()
def propose(
    X: Floats,
    y: Ints,
    waiting: Ints,
    owners: Ints,
    spheres: SphereArrays,
    child: int,
    squared: bool,
    distances: Floats,
) -> int:
    """Spawn for each run of waiting rows with one owner and class. Returns the sphere count."""
    end = 0
    while end < len(waiting):
        first, owner, label = end, owners[end], y[waiting[end]]
        while end < len(waiting) and owners[end] == owner and y[waiting[end]] == label:
            end += 1
        radial = False
        while first < end:
            spheres.parent[child], spheres.labels[child] = owner, label
            spheres.depths[child] = spheres.depths[owner] + 1
            last = first + 1 if radial else end
            # Section 6.2: take in one more row for as long as the child holds them all.
            while radial and last < end:
                if _place(X, waiting, first, last + 1, spheres, child, squared) <= last - first:
                    break
                last += 1
            if _place(X, waiting, first, last, spheres, child, squared) or radial:
                child, first = child + 1, last
            else:
                radial = True
                _order_outwards(X, waiting[first:end], spheres.centres, owner, distances)
    return child


@kernel(inline=True)
def _measure(columns: Floats, size: int, centres: Floats, child: int, distances: Floats) -> None:
    """``squared_distance`` to many rows stored by column: the same sums, but vectorised."""
    for at in range(size):
        distances[at] = 0.0
    for column in range(centres.shape[1]):
        values, centre = columns[column * size : (column + 1) * size], centres[child, column]
        for at in range(size):
            gap = values[at] - centre
            distances[at] += gap * gap


@kernel(inline=True)
def _bounded_radius(distances: Floats, size: int, radius: float, most: int) -> float:
    """Shrink a radius until it holds at most ``most`` rows."""
    while True:
        held, total, farthest = 0, 0.0, 0.0
        for at in range(size):
            held += distances[at] <= radius
        if held <= most:
            return radius
        for at in range(size):
            inside = distances[at] <= radius
            total += distances[at] if inside else 0.0
            farthest = max(farthest, distances[at] if inside else 0.0)
        if farthest == 0:
            return radius
        below = farthest * (1 - 1e-9)
        radius = below if most == size - 1 else min(below, total / held)
        if radius >= farthest:
            radius = 0.0


@kernel()
def enrol(
    rows: Rows,
    waiting: Ints,
    spheres: SphereArrays,
    child: int,
    n_spheres: int,
    bounded: bool,
    members: Ints,
    taken: Bools,
    columns: Floats,
    distances: Floats,
) -> int:
    """Give each newborn the rows of its parent that it holds, marking them ``taken`` there.

    Stops early when ``members`` is full, and returns the first child not yet served.
    """
    X, gathered = rows.X, -1
    while child < n_spheres:
        parent, end = spheres.parent[child], spheres.ends[child - 1]
        start = spheres.ends[parent - 1] if parent else 0
        size = spheres.ends[parent] - start
        if end + size > len(members):
            break
        if gathered != parent:
            gathered = parent
            for at in range(size):
                row = np.uint64(members[start + at])
                for column in range(X.shape[1]):
                    columns[np.uint64(column * size + at)] = X[row, column]
        most = (size * 9 // 10 if spheres.depths[child] >= _DEEP else size - 1) if bounded else size
        for recentred in (False, True):
            _measure(columns, size, spheres.centres, child, distances)
            radius = _bounded_radius(distances, size, spheres.radii[child], most)
            nearest, least = 0, np.inf
            for at in range(spheres.seeds[child, 0], spheres.seeds[child, 1]):
                distance = squared_distance(X, waiting[at], spheres.centres, child)
                if distance < least:
                    nearest, least = waiting[at], distance
            if least <= radius or recentred:
                break
            for column in range(X.shape[1]):
                spheres.centres[child, column] = X[nearest, column]
        spheres.radii[child] = radius
        first, own, own_taken = end, members[start:], taken[start:]
        for at in range(size):
            own_taken[at] |= distances[at] <= radius
        for at in range(size):
            members[np.uint64(end)] = own[at]
            end += distances[at] <= radius
        for at in range(first, end):
            row = np.uint64(members[np.uint64(at)])
            if radius < rows.winning_radius[row]:  # a tie stays with the older sphere
                rows.winner[row], rows.winning_radius[row] = child, radius
        spheres.ends[child] = end
        child += 1
    return child
