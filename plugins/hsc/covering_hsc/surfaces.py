"""Steps 4 and 5 of the paper, and its test: united cells, their contours, and ray parity."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from covering_core import Array, Floats, InputError
from covering_hsc import grid as kernels
from covering_hsc.geometry import Geometry

MAX_CONTOUR_COLUMNS = 3


class Contours(NamedTuple):
    """Faces that part a united region from all else, in the steps of their frames."""

    surface: Array
    frame: Array
    axis: Array
    """The axis that the face is flat in."""
    low: Floats
    high: Floats


def unite(tree: Geometry, labels: Array) -> Array:
    """Step 4: number the sets of leaves that share a label and are joined by faces; else -1.

    Each leaf looks for a neighbour at least its own size; smaller ones find it in their turn.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    pairs = []
    leaves = np.flatnonzero(labels >= 0)
    for _, _, beyond in _across_faces(tree, leaves):
        found = _probe(tree, beyond, tree.layout.frame[leaves], tree.layout.level[leaves])
        same = (found >= 0) & (labels[found] == labels[leaves])
        pairs.append(np.stack([leaves[same], found[same]]))
    ends = np.concatenate(pairs, axis=1)
    links = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(len(labels),) * 2)
    surfaces = np.full(len(labels), -1)
    components = connected_components(links, directed=False)[1]
    surfaces[leaves] = np.unique(components[leaves], return_inverse=True)[1]
    return surfaces


def contours(tree: Geometry, surfaces: Array) -> Contours:
    """Step 5: the faces around each united region, cut up where they meet smaller cells."""
    grid, layout, n_columns = tree.grid, tree.layout, tree.low.shape[1]
    if n_columns > MAX_CONTOUR_COLUMNS:
        raise InputError(f"contours exist for up to {MAX_CONTOUR_COLUMNS} columns, not {n_columns}")
    leaves, faces = np.flatnonzero(surfaces >= 0), []
    for axis, upwards, beyond in _across_faces(tree, leaves):
        spans = [range(1 if other == axis else grid.divisions) for other in range(n_columns)]
        tiles = np.array(list(itertools.product(*spans)), np.float64)
        tiles[:, axis] = 0 if upwards else grid.divisions - 1
        owners, levels = leaves, layout.level[leaves]
        while owners.size:
            sizes = np.rint(1 / grid.cells_per_step[levels])[:, None]
            found = _probe(tree, beyond, layout.frame[owners], levels)
            finer = (found >= 0) & (surfaces[found] < 0) & (levels < grid.levels)
            outer = ~finer & ((found < 0) | (surfaces[found] != surfaces[owners]))
            low, high = beyond[outer], (beyond + sizes)[outer]
            low[:, axis] = high[:, axis] = (low if upwards else high)[:, axis]
            outer_owners = owners[outer]
            axes = np.full(len(low), axis)
            faces.append((surfaces[outer_owners], layout.frame[outer_owners], axes, low, high))
            pieces = beyond[finer, None] + tiles * (sizes[finer, None] / grid.divisions)
            beyond = pieces.reshape(-1, n_columns)
            owners, levels = owners[finer].repeat(len(tiles)), levels[finer].repeat(len(tiles)) + 1
    return Contours(*map(np.concatenate, zip(*faces, strict=True)))


def locate_by_parity(tree: Geometry, faces: Contours, X: Floats) -> Array:
    """The paper's test: the surface that a ray from each row crosses an odd number of times."""
    found = np.full(len(X), -1)
    for frame in range(len(tree.low)):
        rows = np.flatnonzero(((tree.low[frame] <= X) & (tree.high[frame] >= X)).all(axis=1))
        facing = (faces.frame == frame) & (faces.axis == 0)
        surface, low, high = faces.surface[facing], faces.low[facing], faces.high[facing]
        # A ray from the middle of a step can never graze an edge.
        origins = tree.steps_of(X[rows], np.full(len(rows), frame)) + 0.5
        for row, origin in zip(rows, origins, strict=True):
            in_line = ((low[:, 1:] < origin[1:]) & (origin[1:] < high[:, 1:])).all(axis=1)
            odd = np.flatnonzero(np.bincount(surface[in_line & (low[:, 0] > origin[0])]) % 2)
            if odd.size:
                found[row] = odd[0]
    return found


def _across_faces(tree: Geometry, cells: Array) -> Iterator[tuple[int, bool, Floats]]:
    """For each axis and direction, the corners of the equal cells beyond these cells' faces."""
    corners, sizes = tree.extents(cells)
    for axis, upwards in itertools.product(range(corners.shape[1]), (False, True)):
        beyond = corners.copy()
        beyond[:, axis] += sizes if upwards else -sizes
        yield axis, upwards, beyond


def _probe(tree: Geometry, points: Floats, frames: Array, levels: Array) -> Array:
    in_frame = ((points >= 0) & (points < tree.grid.steps)).all(axis=1)
    tops = np.where(in_frame, tree.layout.tops[frames], -1).astype(np.int32)
    found, key = np.empty(len(points), np.int32), np.empty(tree.keys.shape[1], np.int64)
    kernels.probe(points, tops, levels, tree.layout.frame_below, tree.grid, tree.cells, key, found)
    return found
