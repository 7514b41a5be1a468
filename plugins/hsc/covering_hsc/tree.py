"""The tree of occupied cells."""

from functools import cached_property
from typing import NamedTuple

import attrs
import numpy as np

from covering_core import (
    Array,
    Box,
    CoverTree,
    Floats,
    Ints,
    Nearest,
    Shape,
    first_float,
    require,
    within,
)
from covering_hsc import grid as kernels
from covering_hsc.box_index import BoxIndex
from covering_hsc.grid import Cells, Grid, empty_slots
from covering_hsc.surfaces import MAX_CONTOUR_COLUMNS, contours, unite

_BATCH = 128


class Layout(NamedTuple):
    """Where each cell lies."""

    level: Ints
    """Within its frame, from 1; the root is at the last level, like any cell above a frame."""
    frame: Ints
    frame_below: Ints
    """The frame of its children, or -1 for a leaf."""
    tops: Ints
    """For each frame, the cell that it divides."""


@attrs.frozen(eq=False)
class CellTree(CoverTree):
    """Cells in order of depth. Cell 0 is the box of the training rows."""

    divisions: int
    parent: Ints
    keys: Array
    low: Floats
    """The lower corner of each frame, in the order of the cells that they divide."""
    high: Floats
    witnesses: Ints
    """Training rows that suffice to grow this tree."""

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self.divisions)

    @cached_property
    def cells(self) -> Cells:
        cells = Cells(self.parent, self.keys, empty_slots(len(self.parent)))
        kernels.index_cells(cells)
        return cells

    @cached_property
    def layout(self) -> Layout:
        level = ((self.depths - 2) % self.grid.levels + 1).astype(np.int32)
        inner = np.zeros(len(level), bool)
        inner[self.parent[1:]] = True
        tops = np.flatnonzero(inner & (level == self.grid.levels)).astype(np.int32)
        frame = np.zeros(len(level), np.int32)
        if len(tops) > 1:
            top = self.parent.copy()
            for _ in range(self.grid.levels):
                top = np.where(level[top] == self.grid.levels, top, self.parent[top])
            frame[1:] = np.searchsorted(tops, top[1:])
        frame_below = np.where(inner, frame, -1).astype(np.int32)
        frame_below[tops] = np.arange(len(tops))
        return Layout(level, frame, frame_below, tops)

    def extents(self, cells: Array) -> tuple[Floats, Floats]:
        """Each cell's first step on every axis of its frame, and its size in steps."""
        grid, level = self.grid, self.layout.level
        word, place = np.divmod(np.arange(self.low.shape[1]), grid.digits_per_word)
        sizes = np.rint(1 / grid.cells_per_step)
        corners, above = np.zeros((len(cells), len(word))), np.array(cells)
        climbing = np.flatnonzero(above)
        while climbing.size:
            at = above[climbing]
            digits = self.keys[at][:, word] >> place * grid.digit_bits & (1 << grid.digit_bits) - 1
            corners[climbing] += digits * sizes[level[at], None]
            above[climbing] = self.parent[at]
            climbing = climbing[level[at] > 1]
        return corners, np.where(cells == 0, grid.steps, sizes[level[cells]])

    def steps_of(self, X: Floats, frames: Array) -> Floats:
        """Quantise each row in its frame."""
        steps = np.empty(X.shape)
        bounds = self.low[frames].ravel(), self.high[frames].ravel()
        kernels.quantise_all(X.ravel(), *bounds, self.grid.steps, steps.ravel())
        return steps

    def position_of(self, steps: Floats, frames: Array) -> Floats:
        """Where these steps begin, to within rounding."""
        low, high, share = self.low[frames], self.high[frames], steps / self.grid.steps
        with np.errstate(over="ignore"):
            return np.clip(low * (1 - share) + high * share, low, high)

    @cached_property
    def _leaf_index(self) -> tuple[Array, BoxIndex]:
        leaves = np.flatnonzero(self.layout.frame_below < 0)
        (corners, sizes), frames = self.extents(leaves), self.layout.frame[leaves]
        ends = corners + sizes[:, None]
        return leaves, BoxIndex.of(
            self.position_of(corners, frames), self.position_of(ends, frames)
        )

    def locate(self, X: Floats) -> Array:
        found = np.empty(len(X), np.int32)
        scratch = (
            np.empty((_BATCH, X.shape[1])),
            np.empty((_BATCH, self.keys.shape[1]), np.int64),
            np.empty(_BATCH, np.int32),
        )
        frames = self.layout.frame_below, self.low, self.high
        kernels.locate(X, *frames, self.grid, self.cells, *scratch, found)
        return found

    def nearest(self, X: Floats) -> Nearest:
        leaves, index = self._leaf_index
        boxes, distances = index.nearest(X)
        return Nearest(leaves[boxes], distances)

    def classify(self, X: Floats) -> Array:
        cells = self.locate(X)
        outside = np.flatnonzero(cells < 0)
        if outside.size:
            cells[outside] = self.nearest(X[outside]).regions
        return self.labels().take(cells)

    def shapes(self, regions: Array) -> list[Shape]:
        (corners, sizes), frames = self.extents(regions), self.layout.frame[regions]
        low, high = self.low[frames], self.high[frames]

        def first_at(steps: Floats) -> Floats:
            return first_float(lambda X: self.steps_of(X, frames) >= steps, steps.shape)

        starts = np.maximum(first_at(corners), low)
        ends = np.minimum(np.nextafter(first_at(corners + sizes[:, None]), -np.inf), high)
        return [Box(*bounds) for bounds in zip(starts, ends, strict=True)]

    def parents(self) -> Array:
        return self.parent

    def surfaces(self) -> Array:
        return unite(self)

    def outline(self) -> list[Box]:
        if self.low.shape[1] > MAX_CONTOUR_COLUMNS:
            return []
        faces = contours(self, self.surfaces())
        low, high = (self.position_of(ends, faces.frame) for ends in (faces.low, faces.high))
        return [Box(*ends) for ends in zip(low, high, strict=True)]

    def consistent_subset(self) -> Array:
        return self.witnesses

    def validate(self, n_columns: int, n_classes: int) -> None:
        super().validate(n_columns, n_classes)
        n_cells = len(self.counts)
        require(2 <= self.divisions <= 1000, "2 to 1000 divisions")
        require(n_cells > 1 and within(self.parent[1:], 0, n_cells), "one root, with children")
        require(self.keys.dtype == np.int64, "64-bit keys")
        require(self.keys.shape == (n_cells, self.grid.words(n_columns)), "a key a cell")
        require(self.low.shape == self.high.shape == (len(self.layout.tops), n_columns), "frames")
        require(np.isfinite([self.low, self.high]).all(), "finite frames")
        require((self.low <= self.high).all(), "frames that are not inside out")
        require(((self.layout.frame_below < 0) == (self.labels() >= 0)).all(), "rows in the leaves")
        require(self.witnesses.ndim == 1 and within(self.witnesses, 0, np.inf), "row numbers")
