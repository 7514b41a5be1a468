"""How each feature was distributed in training, to tell later whether it has moved."""

from typing import Self

import attrs
import numpy as np

from covering_core.data.table import Table
from covering_core.support.arrays import Array, Floats, require, within
from covering_core.support.compiling import kernel

_SHARES = np.linspace(0.02, 0.98, 16)
_EDGES = 2 * len(_SHARES)
_CELLS, _ROWS = 1 << 20, (2000, 10_000)
_EDGE_PART = 5
"""One row in so many chooses the edges and is not counted, or common values would be flattered."""


@attrs.frozen(eq=False, kw_only=True)
class Profile:
    """Rows counted against each feature's edges. A text value is its position."""

    edges: Floats
    """Features by edges, ascending: quantiles of the rows, and of the distinct values."""
    below: Array
    at_most: Array
    gaps: Array
    sums: Floats
    rows: int

    @classmethod
    def of(cls, table: Table, groups: Array | None, seed: int) -> Self:
        """From a sample of the rows, with at most one of each group."""
        rng, most = np.random.default_rng(seed), np.clip(_CELLS // table.values.shape[1], *_ROWS)
        rows = rng.choice(len(table), min(len(table), most * (1 if groups is None else 10)), False)
        if groups is not None:
            rows = rows[np.sort(np.unique(groups[rows], return_index=True)[1])[:most]]
        choosing, counted = np.split(table.values[rows], [-(-len(rows) // _EDGE_PART)])
        ordered = np.array(choosing.T, np.float64, order="C")
        ordered.sort(axis=1)
        edges = np.zeros((len(ordered), _EDGES))
        _choose_edges(ordered, edges)
        return cls.empty(np.sort(edges, axis=1)).adding(counted)

    @classmethod
    def empty(cls, edges: Floats) -> Self:
        """No rows yet."""
        none, sums = np.zeros(edges.shape, np.int64), np.zeros(len(edges))
        return cls(edges=edges, below=none, at_most=none, gaps=none[:, 0], sums=sums, rows=0)

    def adding(self, values: Array) -> Self:
        """With these rows counted too."""
        below, at_most, gaps, sums = map(np.copy, (self.below, self.at_most, self.gaps, self.sums))
        cells = np.require(values, np.float64, ("C", "A", "W"))
        _count(cells, self.edges, below, at_most, gaps, sums)
        rows = self.rows + len(values)
        return attrs.evolve(self, below=below, at_most=at_most, gaps=gaps, sums=sums, rows=rows)

    def bins(self, feature: int) -> tuple[Floats, Array]:
        """The distinct edges; and the rows below the first, at it, before the next, and so on."""
        edges, firsts = np.unique(self.edges[feature], return_index=True)
        running = np.stack([self.below[feature, firsts], self.at_most[feature, firsts]], axis=1)
        return edges, np.diff(running.ravel(), prepend=0, append=self.rows - self.gaps[feature])

    def validate(self, n_features: int) -> None:
        counts = self.below, self.at_most
        require(all(each.shape == (n_features, _EDGES) for each in (self.edges, *counts)), "edges")
        require(self.gaps.shape == self.sums.shape == (n_features,), "a count a column")
        require(
            np.isfinite(self.edges).all() and (self.edges[:, 1:] >= self.edges[:, :-1]).all(),
            "rising edges",
        )
        for each in *counts, self.gaps:
            require(each.dtype == np.int64 and within(each, 0, self.rows + 1), "counts of rows")


@kernel()
def _choose_edges(ordered: Floats, edges: Floats) -> None:
    """From each feature's sorted values, gaps last, which are overwritten by the distinct ones."""
    for feature in range(len(ordered)):
        values, n_filled, n_distinct = ordered[feature], 0, 0
        while n_filled < len(values) and values[n_filled] == values[n_filled]:
            n_filled += 1
        for at in range(len(_SHARES) if n_filled else 0):
            edges[feature, at] = values[int(_SHARES[at] * n_filled)]
        for at in range(n_filled):
            if at == 0 or values[at] != values[n_distinct - 1]:
                values[n_distinct] = values[at]
                n_distinct += 1
        for at in range(len(_SHARES) if n_filled else 0):
            edges[feature, len(_SHARES) + at] = values[int(_SHARES[at] * n_distinct)]


@kernel()
def _count(
    values: Floats, edges: Floats, below: Array, at_most: Array, gaps: Array, sums: Floats
) -> None:
    for row in range(values.shape[0]):
        for feature in range(values.shape[1]):
            value = values[row, feature]
            gaps[feature] += value != value
            sums[feature] += value if value == value else 0.0
            for at in range(edges.shape[1]):
                below[feature, at] += value < edges[feature, at]
                at_most[feature, at] += value <= edges[feature, at]
