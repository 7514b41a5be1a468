"""The tree of occupied cells."""

from functools import cached_property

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
from covering_hsc.geometry import Geometry
from covering_hsc.label_map import UNKNOWN, LabelMap
from covering_hsc.surfaces import MAX_CONTOUR_COLUMNS, contours, unite

_BATCH = 128
_MAP_ROWS = 2000
"""Fewer rows would not repay making the map of labels."""


@attrs.frozen(eq=False)
class CellTree(CoverTree):
    """Cells in order of depth. Cell 0 is the box of the training rows."""

    divisions: int
    parent: Ints  # (cells,)
    keys: Array  # (cells, words)
    low: Floats
    """(frames, columns) Their lower corners, in the order of the cells that they divide."""
    high: Floats  # (frames, columns)
    witnesses: Ints
    """(witnesses,) Training rows that suffice to grow this tree."""

    @cached_property
    def geometry(self) -> Geometry:
        return Geometry(
            divisions=self.divisions,
            parent=self.parent,
            keys=self.keys,
            low=self.low,
            high=self.high,
        )

    @cached_property
    def _leaf_index(self) -> tuple[Array, BoxIndex]:
        leaves = np.flatnonzero(self.geometry.layout.frame_below < 0)
        (corners, sizes), frames = self.geometry.extents(leaves), self.geometry.layout.frame[leaves]
        ends = corners + sizes[:, None]
        return leaves, BoxIndex.of(
            self.geometry.position_of(corners, frames), self.geometry.position_of(ends, frames)
        )

    @cached_property
    def _map(self) -> LabelMap | None:
        return LabelMap.of(self.geometry, self.labels())

    def locate(self, X: Floats) -> Array:
        found = np.empty(len(X), np.int32)
        scratch = (
            np.empty((_BATCH, X.shape[1])),
            np.empty((_BATCH, self.keys.shape[1]), np.int64),
            np.empty(_BATCH, np.int32),
        )
        frames = self.geometry.layout.frame_below, self.low, self.high
        kernels.locate(X, *frames, self.geometry.grid, self.geometry.cells, *scratch, found)
        return found

    def nearest(self, X: Floats) -> Nearest:
        leaves, index = self._leaf_index
        boxes, distances = index.nearest(X)
        return Nearest(leaves[boxes], distances)

    def classify(self, X: Floats) -> Array:
        if len(X) < _MAP_ROWS or self._map is None:
            return self._search_labels(X)
        labels = self._map.look_up(X)
        unknown = np.flatnonzero(labels == UNKNOWN)
        if unknown.size:
            labels[unknown] = self._search_labels(X.take(unknown, axis=0))
        return labels

    def _search_labels(self, X: Floats) -> Array:
        cells = self.locate(X)
        outside = np.flatnonzero(cells < 0)
        if outside.size:
            cells[outside] = self.nearest(X[outside]).regions
        return self.labels().take(cells)

    def shapes(self, regions: Array) -> list[Shape]:
        (corners, sizes), frames = (
            self.geometry.extents(regions),
            self.geometry.layout.frame[regions],
        )
        low, high = self.low[frames], self.high[frames]

        def first_at(steps: Floats) -> Floats:
            return first_float(lambda X: self.geometry.steps_of(X, frames) >= steps, steps.shape)

        starts = np.maximum(first_at(corners), low)
        ends = np.minimum(np.nextafter(first_at(corners + sizes[:, None]), -np.inf), high)
        return [Box(*bounds) for bounds in zip(starts, ends, strict=True)]

    def parents(self) -> Array:
        return self.parent

    def surfaces(self) -> Array:
        return unite(self.geometry, self.labels())

    def outline(self) -> list[Box]:
        if self.low.shape[1] > MAX_CONTOUR_COLUMNS:
            return []
        faces = contours(self.geometry, self.surfaces())
        low, high = (
            self.geometry.position_of(ends, faces.frame) for ends in (faces.low, faces.high)
        )
        return [Box(*ends) for ends in zip(low, high, strict=True)]

    def consistent_subset(self) -> Array:
        return self.witnesses

    def validate(self, n_columns: int, n_classes: int) -> None:
        super().validate(n_columns, n_classes)
        n_cells = len(self.counts)
        require(2 <= self.divisions <= 1000, "2 to 1000 divisions")
        require(n_cells > 1 and within(self.parent[1:], 0, n_cells), "one root, with children")
        require(self.keys.dtype == np.int64, "64-bit keys")
        require(self.keys.shape == (n_cells, self.geometry.grid.words(n_columns)), "a key a cell")
        require(
            self.low.shape == self.high.shape == (len(self.geometry.layout.tops), n_columns),
            "frames",
        )
        require(np.isfinite([self.low, self.high]).all(), "finite frames")
        require((self.low <= self.high).all(), "frames that are not inside out")
        require(
            ((self.geometry.layout.frame_below < 0) == (self.labels() >= 0)).all(),
            "rows in the leaves",
        )
        require(self.witnesses.ndim == 1 and within(self.witnesses, 0, np.inf), "row numbers")
