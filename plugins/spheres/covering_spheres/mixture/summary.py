"""A short tree of thresholds that sums a table up for a reader. It casts no vote.

Hundreds of boosted trees have no region worth reading, so rules and explanations show this one's
leaves, with the training rows that are really in them.
"""

from typing import Self

import attrs
import numpy as np

from covering_core import (
    Array,
    Box,
    ClassCounts,
    Context,
    Floats,
    Ints,
    Role,
    TrainingData,
    require,
    validate_parents,
    within,
)
from covering_spheres import tuning

_LARGEST = float(np.finfo(np.float64).max)
_LEAF = -1


@attrs.frozen(eq=False, kw_only=True)
class Summary:
    """Nodes, breadth first. A node's first child has the rows up to its limit in its column."""

    columns: Ints
    """-1 for a leaf."""
    limits: Floats
    counts: ClassCounts

    @classmethod
    def of(cls, data: TrainingData, gains: Floats, context: Context) -> Self:
        """Grown on the weightiest columns, less class rates, which differ in and after training."""
        readable = np.flatnonzero(~np.isin(data.roles, (Role.CLASS_RATE, Role.FREQUENCY)))
        columns = readable[np.argsort(-gains[readable], kind="stable")[: tuning.SUMMARY_COLUMNS]]
        rows = context.rng.choice(len(data.X), min(len(data.X), tuning.SUMMARY_ROWS), replace=False)
        splits = _grow(data.X[rows][:, columns], data.y[rows])
        chosen = np.array([_LEAF if at == _LEAF else columns[at] for at, _ in splits], np.int32)
        limits = np.array([limit for _, limit in splits])
        step = max(1, tuning.CONVERT_BLOCK_CELLS // data.X.shape[1])
        leaves = context.map(
            lambda at: _descend(chosen, limits, data.X[at : at + step]), range(0, len(data.X), step)
        )
        table = np.bincount(np.concatenate(leaves) * data.n_classes + data.y)
        held = np.flatnonzero(table)
        counts = ClassCounts.tally(
            *np.divmod(held, data.n_classes), len(splits), data.n_classes, table[held]
        )
        return cls(columns=chosen, limits=limits, counts=counts)

    @property
    def parents(self) -> Array:
        return np.append(-1, np.flatnonzero(self.columns != _LEAF).repeat(2))

    def leaves(self, X: Floats) -> Array:
        """Each row's leaf."""
        return _descend(self.columns, self.limits, X)

    def box(self, node: int, n_columns: int) -> Box:
        """The side of its parent's limit that a node is on."""
        low, high, parent = (
            np.full(n_columns, -_LARGEST),
            np.full(n_columns, _LARGEST),
            self.parents[node],
        )
        if node % 2:
            high[self.columns[parent]] = self.limits[parent]
        elif node:
            low[self.columns[parent]] = np.nextafter(self.limits[parent], np.inf)
        return Box(low, high)

    def validate(self, n_columns: int, n_classes: int) -> None:
        self.counts.validate(n_classes)
        require(self.columns.shape == self.limits.shape == (len(self.counts),), "a split a node")
        require(
            within(self.columns, _LEAF, n_columns) and within(self.limits, -_LARGEST, _LARGEST),
            "splits",
        )
        validate_parents(self.parents, len(self.counts))
        require(
            ((self.columns == _LEAF) == (self.counts.majority >= 0)).all(), "rows in the leaves"
        )


def _descend(columns: Ints, limits: Floats, X: Floats) -> Array:
    is_leaf = columns == _LEAF
    first_child = np.where(is_leaf, np.arange(len(columns)), 2 * np.cumsum(~is_leaf) - 1)
    limits, starts = np.where(is_leaf, np.inf, limits), np.arange(len(X)) * X.shape[1]
    nodes = np.zeros(len(X), np.intp)
    while not is_leaf.take(nodes).all():
        nodes = first_child.take(nodes) + (
            X.take(starts + columns.take(nodes)) > limits.take(nodes)
        )
    return nodes


def _grow(X: Floats, y: Ints) -> list[tuple[int, float]]:
    """Each node's column and limit, by Gini's measure. Rare classes beyond a few count as one."""
    sizes = np.bincount(y)
    y = np.minimum(np.argsort(np.argsort(-sizes, kind="stable"))[y], tuning.SUMMARY_CLASSES - 1)
    depth = max(tuning.SUMMARY_DEPTH, int(y.max()).bit_length() + 1)
    # Limits are values that occur, so that a rule on whole numbers has whole numbers.
    limits = np.sort(X.T, axis=1)[:, len(X) * np.arange(tuning.SUMMARY_BINS) // tuning.SUMMARY_BINS]
    shape = (len(limits), tuning.SUMMARY_BINS + 1, y.max() + 1)
    bins = np.array(
        [np.searchsorted(own, values) for own, values in zip(limits, X.T, strict=True)], np.intp
    )
    cells = (
        (np.arange(shape[0])[:, None] * shape[1] + bins.reshape(-1, len(X))) * shape[2] + y
    ).T.copy()
    least = max(1, int(len(X) * tuning.SUMMARY_LEAF_SHARE))
    nodes, splits = [(np.arange(len(X)), 0)], []
    for rows, level in nodes:  # the list grows as it is read
        column = place = _LEAF
        if level < depth and len(limits) and len(rows) >= 2 * least:
            counts = np.bincount(cells[rows].ravel(), minlength=int(np.prod(shape)))
            column, place = _best_split(counts.reshape(shape), least)
        splits.append((column, 0.0 if column == _LEAF else float(limits[column, place])))
        if column != _LEAF:
            is_left = bins[column, rows] <= place
            nodes += [(rows[is_left], level + 1), (rows[~is_left], level + 1)]
    return splits


def _best_split(counts: Array, least: int) -> tuple[int, int]:
    """From counts by column, bin and class: the column and last bin of the best split, if any."""
    left = np.cumsum(counts, axis=1)
    whole = left[0, -1]
    sides = np.stack([left, whole - left])
    sizes = sides.sum(axis=3)
    purity = ((sides**2).sum(axis=3) / np.maximum(sizes, 1)).sum(axis=0) * (
        sizes.min(axis=0) >= least
    )
    gain, impurity = (
        purity.max() - (whole**2).sum() / whole.sum(),
        1 - ((whole / whole.sum()) ** 2).sum(),
    )
    if gain <= impurity * min(tuning.SUMMARY_CHANCE_GAIN, whole.sum() / 2) + 1e-9:
        return _LEAF, _LEAF
    column, place = np.unravel_index(purity.argmax(), purity.shape)
    return int(column), int(place)
