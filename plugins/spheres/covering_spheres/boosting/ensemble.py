"""The fitted boosters, averaged into one sum of trees and tables."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from covering_core import Array, Floats, Ints, kernel, require, within
from covering_spheres.boosting.effects import EffectGrid, find_cells
from covering_spheres.boosting.features import FeatureMap, load_features
from covering_spheres.boosting.leaf_numbers import look_up
from covering_spheres.boosting.loss import n_outputs
from covering_spheres.boosting.start import Start
from covering_spheres.boosting.trees import (
    DEPTH,
    LEAVES,
    MAX_TERMS,
    SAME_BALL,
    Trees,
    lay_out,
    leaves_of,
)
from covering_spheres.simd import WIDE, aligned_empty, load_wide, store, vectors_for

_TILE_ROWS = 256
"""The rows that go through each tree together: enough to repay reading it."""
_BLOCK_CELLS = 1 << 15
"""The features that are loaded at a time, so that they stay in the second cache."""
_LARGEST_VALUE = 1e6


@attrs.frozen(eq=False, kw_only=True)
class EffectTable:
    """A random effect: the fields of an ``EffectGrid``, and what each cell adds to the scores."""

    features: Ints  # (steps,)
    limits: Array  # (steps,)
    strides: Array  # (steps,)
    values: Array  # (outputs, cells)

    def validate(self, n_features: int, outputs: int) -> None:
        steps = self.features, self.limits, self.strides
        require(all(each.shape == (self.features.size,) for each in steps), "whole steps")
        require(
            self.limits.dtype == self.strides.dtype == self.values.dtype == np.float32, "float32"
        )
        require(within(self.features, 0, n_features) and within(self.strides, 0, 2**24), "steps")
        require(self.strides.sum(dtype=np.float64) < 2**24, "steps")
        require(self.values.ndim == 2 and self.values.size, "a table of effects")
        require(
            len(self.values) == outputs and within(np.abs(self.values), 0, _LARGEST_VALUE),
            "effects",
        )


@attrs.frozen(eq=False, kw_only=True)
class Ensemble:
    """The fields of a ``FeatureMap`` for the features in use, those of ``Trees``, and effects."""

    columns: Ints  # (features,)
    gap_features: Ints  # (features,)
    offsets: Floats  # (features,)
    factors: Floats  # (features,)
    score_factors: Array  # (features,)
    score_limits: Floats  # (features,)
    limits: Array  # (trees, DEPTH)
    n_terms: Array  # (trees, DEPTH)
    features: Ints  # (trees, DEPTH, MAX_TERMS)
    centres: Array  # (trees, DEPTH, MAX_TERMS)
    values: Array  # (trees, outputs, LEAVES)
    prior: Array  # (outputs,)
    tables: tuple[EffectTable, ...]

    @classmethod
    def of(
        cls,
        *,
        feature_map: FeatureMap,
        prior: Array,
        trees: Trees,
        grids: Sequence[EffectGrid],
        tables: Sequence[Array],
    ) -> Self:
        """Drop the features that nothing reads, so that a wide table's are not even loaded."""
        used = np.concatenate([trees.features.ravel(), *(grid.features for grid in grids)])
        feature_map, numbers = feature_map.restricted(np.flatnonzero(np.bincount(used)))
        return cls(
            **feature_map._asdict(),
            **trees._replace(features=numbers[trees.features]).with_shared_balls()._asdict(),
            prior=prior,
            tables=tuple(
                EffectTable(
                    features=numbers[grid.features],
                    limits=grid.limits,
                    strides=grid.strides,
                    values=values,
                )
                for grid, values in zip(grids, tables, strict=True)
            ),
        )

    def scaled(self, share: float) -> Self:
        """With this share of all that it adds to the prior."""
        tables = (
            attrs.evolve(each, values=each.values * np.float32(share)) for each in self.tables
        )
        return attrs.evolve(self, values=self.values * np.float32(share), tables=tuple(tables))

    @cached_property
    def _packed(self) -> tuple[FeatureMap, Trees]:
        values = aligned_empty(*self.values.shape)
        values[:] = self.values
        lay_out(values)
        trees = Trees._make(getattr(self, name) for name in Trees._fields)._replace(values=values)
        return FeatureMap._make(getattr(self, name) for name in FeatureMap._fields), trees

    def probabilities(self, X: Floats, begun: Start | None = None) -> Floats:
        """Rows by classes."""
        (feature_map, trees), n_features = self._packed, len(self.columns)
        in_cache = vectors_for(_BLOCK_CELLS // n_features, _TILE_ROWS) * _TILE_ROWS
        # An odd number of wide vectors keeps the features from sharing one set of the cache.
        step = WIDE * (vectors_for(min(len(X), in_cache), WIDE) | 1)
        features, scores = aligned_empty(2 * n_features, step), aligned_empty(len(self.prior), step)
        rows, cells = np.arange(len(X), dtype=np.int32), np.empty(step, np.float32)
        probabilities = np.empty((len(X), max(2, len(self.prior))))
        for start in range(0, len(X), step):
            block = rows[start : start + step]
            load_features(X, block, feature_map, 0, features)
            _add_trees(features, len(block), trees, self.prior, scores)
            for table in self.tables:
                find_cells(
                    features, 0, table.features, table.limits, table.strides, cells[: len(block)]
                )
                _add_table(cells[: len(block)], table.values, scores)
            if begun:
                scores[:, : len(block)] += begun.scores(begun.source(X[start : start + step]))
            _softmax(scores, probabilities[start : start + step])
        return probabilities

    def validate(self, n_columns: int, n_classes: int) -> None:
        """Raise ValueError if a kernel could read out of bounds, or give a row no probabilities."""
        n_features, n_trees, outputs = len(self.columns), len(self.limits), n_outputs(n_classes)
        shapes = dict.fromkeys(FeatureMap._fields, (n_features,)) | {
            "limits": (n_trees, DEPTH),
            "n_terms": (n_trees, DEPTH),
            "features": (n_trees, DEPTH, MAX_TERMS),
            "centres": (n_trees, DEPTH, MAX_TERMS),
            "values": (n_trees, outputs, LEAVES),
            "prior": (outputs,),
        }
        for name, shape in shapes.items():
            require(getattr(self, name).shape == shape, f"{name} of shape {shape}")
        floats = self.score_factors, self.limits, self.centres, self.values, self.prior
        require(all(each.dtype == np.float32 for each in floats), "float32 trees")
        require(self.n_terms.dtype == np.uint8 and within(self.n_terms, 0, SAME_BALL + 1), "terms")
        require(
            n_classes > 1 and n_features and within(self.columns, 0, n_columns), "known columns"
        )
        require(within(self.features, 0, n_features), "known features")
        require(within(self.gap_features, -1, n_features), "known gaps")
        require(within(self.score_limits, 1e-3, _LARGEST_VALUE), "limits to scores")
        for each in self.values, self.prior:
            require(within(np.abs(each), 0, _LARGEST_VALUE), "finite scores")
        for table in self.tables:
            table.validate(n_features, outputs)


def softmax(scores: Array) -> Floats:
    """Scores by output and row, as probabilities by row and class."""
    probabilities = np.empty((scores.shape[1], max(2, len(scores))))
    _softmax(np.ascontiguousarray(scores), probabilities)
    return probabilities


@kernel()
def _add_trees(features: Array, n_rows: int, trees: Trees, prior: Array, scores: Array) -> None:
    outputs, stride = scores.shape
    for output in range(outputs):
        scores[output, :] = prior[output]
    for first in range(0, n_rows, _TILE_ROWS):
        for tree in range(len(trees.limits)):
            for row in range(first, min(first + _TILE_ROWS, n_rows), WIDE):
                leaves = leaves_of(features, row, trees, tree)
                for output in range(outputs):
                    values = look_up(trees.values, (tree * outputs + output) * LEAVES, leaves)
                    at = output * stride + row
                    store(scores, at, load_wide(scores, at) + values)


@kernel()
def _add_table(cells: Array, values: Array, scores: Array) -> None:
    last = values.shape[1] - 1
    for output in range(len(values)):
        own_values, own_scores = values[output], scores[output]
        for row in range(len(cells)):
            own_scores[row] += own_values[np.uint64(min(np.int32(cells[row]), last))]


@kernel()
def _softmax(scores: Array, probabilities: Floats) -> None:
    n_classes = probabilities.shape[1]
    implied = n_classes - len(scores)  # the first of two classes has the score zero
    for row in range(len(probabilities)):
        own, top, total = probabilities[row], -np.inf, 0.0
        for label in range(n_classes):
            own[label] = scores[label - implied, row] if label >= implied else 0.0
            top = max(top, own[label])
        for label in range(n_classes):
            own[label] = np.exp(own[label] - top) if own[label] < top else 1.0
            total += own[label]
        for label in range(n_classes):
            own[label] /= total
