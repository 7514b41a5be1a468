"""Where the cells of a grown tree lie."""

from functools import cached_property
from typing import NamedTuple

import attrs
import numpy as np

from covering_core import Array, Floats, Ints, depths_of
from covering_hsc import grid as kernels
from covering_hsc.grid import CellTable, Grid, empty_slots


class FrameLayout(NamedTuple):
    """Where each cell lies."""

    level: Ints
    """Within its frame, from 1; the root is at the last level, like any cell above a frame."""
    frame: Ints
    frame_below: Ints
    """The frame of its children, or -1 for a leaf."""
    tops: Ints
    """For each frame, the cell that it divides."""


@attrs.frozen(eq=False, kw_only=True)
class Geometry:
    """The cells and frames of a ``CellTree``, with what follows from them."""

    divisions: int
    parent: Ints
    keys: Array
    low: Floats
    high: Floats

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self.divisions)

    @cached_property
    def cells(self) -> CellTable:
        cells = CellTable(self.parent, self.keys, empty_slots(len(self.parent)))
        kernels.index_cells(cells)
        return cells

    @cached_property
    def layout(self) -> FrameLayout:
        level = ((depths_of(self.parent) - 2) % self.grid.levels + 1).astype(np.int32)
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
        return FrameLayout(level, frame, frame_below, tops)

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
