"""How each feature was distributed in training, to tell later whether it has moved."""

from typing import Self

import attrs
import numpy as np

from covering_core.data.dataset import Dataset
from covering_core.data.rare_values import entries_of
from covering_core.data.schema import CATEGORY, TEXT, Column
from covering_core.interfaces.design import LEAST_HOLDERS
from covering_core.support.arrays import Array, Bools, Floats, require, within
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
    """(features, 32) Ascending: quantiles of the rows and of the distinct values, or else
    the commonest texts, or -1 for none."""
    single: Bools
    """(features,) Whether it is compared with its edges as float32."""
    below: Array  # (features, 32)
    at_most: Array  # (features, 32)
    gaps: Array  # (features,)
    sums: Floats  # (features,)
    rows: int
    peaks: Array
    """(features,) For categories, the most rows that any value which is no edge can have had."""

    @classmethod
    def of(cls, rows: Dataset, single: Bools, seed: int) -> Self:
        """From as many of the rows as are independent, or a sample of those."""
        rng, design = np.random.default_rng(seed), rows.design
        single = np.pad(single, (0, rows.table.values.shape[1] - len(single)))
        most = np.clip(_CELLS // len(single), *_ROWS)
        if design.cases is None and design.weights is None:
            drawn = rng.choice(len(rows), min(len(rows), most), replace=False)
        else:
            order = np.argsort(
                rng.permutation(design.row_cases.max() + 1)[design.row_cases], kind="stable"
            )
            drawn = design.resample(min(round(design.effective_rows()), most), order)
        choosing, counted = np.split(rows.table.values[drawn], [-(-len(drawn) // _EDGE_PART)])
        ordered = np.array(choosing.T, np.float64, order="C")
        ordered.sort(axis=1)
        edges, peaks = np.zeros((len(ordered), _EDGES)), np.zeros(len(ordered), np.int64)
        _choose_edges(ordered, edges)
        for at, column in enumerate(rows.table.schema.features):
            if column.kind == CATEGORY:
                edges[at], peaks[at] = _commonest(column, choosing[:, at], counted[:, at])
            elif column.kind == TEXT:  # only its gaps are counted
                edges[at], counted[:, at] = -1, counted[:, at] * 0
            elif single[at]:  # in the fewest digits, as they may be shown
                edges[at] = _as_single(edges[at]).astype(str).astype(np.float64)
        empty = cls.empty(np.sort(edges, axis=1), single)
        return attrs.evolve(empty.adding(counted), peaks=peaks)

    @classmethod
    def empty(cls, edges: Floats, single: Bools) -> Self:
        """No rows yet."""
        none = np.zeros(edges.shape, np.int64)
        counts = {"below": none, "at_most": none, "gaps": none[:, 0], "peaks": none[:, 0]}
        return cls(edges=edges, single=single, sums=np.zeros(len(edges)), rows=0, **counts)

    def adding(self, values: Array) -> Self:
        """With these rows counted too."""
        below, at_most, gaps, sums = map(np.copy, (self.below, self.at_most, self.gaps, self.sums))
        cells, edges = (
            np.ascontiguousarray(np.where(single, _as_single(each), each), np.float64)
            for single, each in ((self.single, values), (self.single[:, None], self.edges))
        )
        _count(cells, edges, below, at_most, gaps, sums)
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
        for each in self.single, self.gaps, self.sums, self.peaks:
            require(each.shape == (n_features,), "an entry a column")
        require(
            np.isfinite(self.edges).all() and (self.edges[:, 1:] >= self.edges[:, :-1]).all(),
            "rising edges",
        )
        for each in *counts, self.gaps, self.peaks:
            require(each.dtype == np.int64 and within(each, 0, self.rows + 1), "counts of rows")


def _as_single(values: Array) -> Array:
    largest = np.finfo(np.float32).max
    return np.asarray(np.clip(values, -largest, largest), np.float32)


def _commonest(column: Column, choosing: Floats, counted: Floats) -> tuple[Array, int]:
    """A text feature's edges and its peak.

    An edge would have been named by the rows that choose it alone, or the others would flatter it.
    """
    n_named = len(column.categories)
    chosen, sizes = (
        np.bincount(entries_of(cells, column, n_named), minlength=n_named + 1)[:-1]
        for cells in (choosing, counted)
    )
    edges = np.argsort(-chosen, kind="stable")[:_EDGES]
    if column.pooled:
        edges = edges[chosen[edges] >= LEAST_HOLDERS]
    peak = sizes[~np.isin(np.arange(n_named), edges)].max(
        initial=column.pooled * (LEAST_HOLDERS - 1)
    )
    return np.resize(edges if edges.size else -1, _EDGES), min(int(peak), len(counted))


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
