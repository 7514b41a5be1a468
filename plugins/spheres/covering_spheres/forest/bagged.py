"""The grown trees: what is stored, how they vote, and how their nodes read as regions."""

from functools import cached_property
from itertools import pairwise

import attrs
import numpy as np

from covering_core import (
    Array,
    Ball,
    Bools,
    Box,
    ClassCounts,
    Floats,
    Ints,
    Shape,
    is_offsets,
    require,
    validate_parents,
    within,
)
from covering_spheres.forest.balls import (
    BROAD,
    RADIUS,
    SCALE,
    SHARP,
    TERM_WORDS,
    TERMS,
    ball_words,
    columns_of,
)
from covering_spheres.forest.blending import temper
from covering_spheres.forest.predictor import PackedTrees, Predictor, sum_votes
from covering_spheres.forest.shrinkage import can_shrink, shrunk_shares
from covering_spheres.simd import LANES
from covering_spheres.units import Units

_LARGEST = float(np.finfo(np.float64).max)
_ROUNDING = 1 + 2e-6
"""A radius can be a row's own distance in float32; its shape must hold that row in float64."""


@attrs.frozen(eq=False, kw_only=True)
class BaggedTrees:
    """Binary trees, end to end and each breadth first. Every node is a region."""

    units: Units
    node_starts: Ints
    """(trees + 1,) Each tree's root, and then the number of nodes."""
    max_terms: Ints
    """(trees,) Each tree's family: ``SHARP`` or ``BROAD``."""
    n_terms: Array
    """(nodes,) The number of terms in each node's ball; zero for a leaf."""
    squared_radii: Array  # (balls,)
    terms: Array
    """(terms, 2) The scale and centre of every ball's terms, end to end. See ``balls``."""
    counts: ClassCounts
    """The training rows in each leaf."""
    shrinkage: float
    tree_weights: Floats  # (trees,)
    power: float
    floor: float
    """With ``power``, what tempers vote shares into probabilities."""
    gains: Floats
    """(columns,) Each column's Gini gain."""

    def probabilities(self, X: Floats) -> Floats:
        shares, _ = sum_votes(self.predictor, self.units.convert(X), stop_early=False)
        return temper(shares, self.power, self.floor)

    @cached_property
    def predictor(self) -> Predictor:
        """The trees as kernels walk them.

        With few classes a leaf's value is a vector, and the first are one for each class, which
        pure leaves share unless they shrink. With many it is the leaf's own short list of counts.
        """
        counts, n_classes = self.counts, self.counts.n_classes
        has_own_value = self.n_terms == 0 if self.shrinkage else counts.is_mixed
        value_rows = np.arange(len(counts), dtype=np.int32)
        if can_shrink(n_classes):
            value_rows = counts.classes.take(counts.starts[:-1], mode="clip")
            value_rows[has_own_value] = np.arange(n_classes, n_classes + has_own_value.sum())
        trees = PackedTrees.of(
            node_starts=self.node_starts,
            max_terms=self.max_terms,
            n_terms=self.n_terms,
            squared_radii=self.squared_radii,
            terms=self.terms,
        )
        if can_shrink(n_classes):
            values = self._leaf_values(trees.links, has_own_value)
        else:
            values = (counts.counts / counts.support.repeat(np.diff(counts.starts))).astype(
                np.float32
            )
        return Predictor(
            trees=trees,
            tree_weights=self.tree_weights,
            value_rows=value_rows,
            leaf_values=values,
            value_starts=counts.starts,
            value_classes=counts.classes,
            n_classes=n_classes,
        )

    def _leaf_values(self, links: Ints, has_own_value: Bools) -> Array:
        counts, n_classes = self.counts, self.counts.n_classes
        padded = np.zeros((n_classes + int(has_own_value.sum())) * n_classes + LANES, np.float32)
        values = padded[:-LANES].reshape(-1, n_classes)
        np.fill_diagonal(values, 1)
        if self.shrinkage:
            strengths, n_filled = np.array([self.shrinkage], np.float32), n_classes
            for root, end in pairwise(self.node_starts):
                leaf_counts = counts.starts[root : end + 1], counts.classes, counts.counts
                (shares,) = shrunk_shares(links[root:end], *leaf_counts, strengths)
                shares = shares.compress(has_own_value[root:end], axis=0)
                values[n_filled : n_filled + len(shares)] = shares[:, :n_classes]
                n_filled += len(shares)
        else:
            mixed = counts.dense(np.flatnonzero(has_own_value))
            values[n_classes:] = mixed / mixed.sum(axis=1, keepdims=True)
        return np.maximum(padded, 0, out=padded)  # rounding can leave a shrunk share below zero

    @cached_property
    def parents(self) -> Array:
        is_root = np.zeros(len(self.n_terms), bool)
        is_root[self.node_starts[:-1]] = True
        parents = np.full(len(is_root), -1, np.int32)
        parents[~is_root] = np.flatnonzero(self.n_terms).repeat(2)
        return parents

    def shape(self, node: int) -> Shape:
        """All space for a root, and otherwise one side of the parent's ball, in encoded units."""
        parent, trees = int(self.parents[node]), self.predictor.trees
        if parent < 0:
            return Box(*np.full((2, len(self.gains)), [[-_LARGEST], [_LARGEST]]))
        tree = int(np.searchsorted(self.node_starts, node, side="right")) - 1
        ball = trees.balls[trees.ball_starts[tree] + trees.links[parent] :]
        terms = ball[TERMS : ball_words(int(self.n_terms[parent]))]
        scales, centres = terms.reshape(-1, TERM_WORDS).T
        columns = columns_of(scales).astype(np.intp)
        offset, unit = self.units.offset[columns], self.units.scale[columns]
        with np.errstate(over="ignore"):
            centres = np.clip(offset + centres * unit, -_LARGEST, _LARGEST)
            scales = np.minimum(scales / unit, _LARGEST)
        is_first_child = (node - int(self.node_starts[tree])) % 2 == 1
        return Ball(
            centres, float(ball[RADIUS]) * _ROUNDING, columns, scales, inside=is_first_child
        )

    def validate(self, n_columns: int, n_classes: int) -> None:
        self.counts.validate(n_classes)
        self._validate_trees()
        self._validate_balls(n_columns)
        self._validate_calibration(n_classes)
        self.units.validate(n_columns)
        require(
            self.gains.shape == (n_columns,) and within(self.gains, 0, np.inf),
            "gains of zero or more",
        )

    def _validate_trees(self) -> None:
        n_nodes, n_terms, sizes = len(self.counts), self.n_terms, np.diff(self.node_starts)
        require(n_terms.dtype == np.uint8 and n_terms.shape == (n_nodes,), "a term count a node")
        require(is_offsets(self.node_starts, n_nodes) and sizes.all(), "whole trees")
        require(sizes.shape == self.max_terms.shape == self.tree_weights.shape, "a weight a tree")
        require(np.isin(self.max_terms, (SHARP, BROAD)).all(), "known families")
        roots, has_ball = self.node_starts[:-1], n_terms > 0
        require((np.maximum.reduceat(n_terms, roots) <= self.max_terms).all(), "narrow balls")
        n_balls = np.add.reduceat(has_ball, roots, dtype=np.int64)
        require((sizes == 2 * n_balls + 1).all(), "two children a ball")
        validate_parents(self.parents, n_nodes)
        require(((np.diff(self.counts.starts) == 0) == has_ball).all(), "rows in the leaves")

    def _validate_balls(self, n_columns: int) -> None:
        for values, shape in (
            (self.squared_radii, (np.count_nonzero(self.n_terms),)),
            (self.terms, (self.n_terms.sum(), TERM_WORDS)),
        ):
            require(values.dtype == np.float32 and values.shape == shape, "whole balls")
            require(np.isfinite(values).all(), "finite balls")
        require(within(columns_of(self.terms[:, SCALE]), 0, n_columns), "known columns")

    def _validate_calibration(self, n_classes: int) -> None:
        """The bounds are loose: they only keep the arithmetic of a vote finite."""
        require(within(self.tree_weights, 0, 1.1) and self.tree_weights.sum() > 0.5, "weights")
        shrinks = 0 < self.shrinkage < 1e6 and can_shrink(n_classes)
        require(self.shrinkage == 0 or shrinks, "a shrinkage")
        require(0.1 < self.power < 10 and 0 < self.floor < 100, "a tempering")
