"""The boosted trees in numpy that an exporter can trace."""

import numpy as np

from covering_core import Array, Floats, gather
from covering_spheres.boosting.ensemble import EffectTable, Ensemble
from covering_spheres.boosting.features import BELOW_ALL
from covering_spheres.boosting.start import LARGEST_SCORE, Start
from covering_spheres.boosting.trees import DEPTH, LEAVES, SAME_BALL
from covering_spheres.units import FARTHEST

f32 = np.float32


def trace_boosted(boosted: Ensemble | None, start: Start | None, X: Floats) -> Floats:
    """The probabilities of either, or of the trees on top of the start."""
    parts = [_start_scores(start, X)] if start else []
    if boosted:
        raw, scores = _features(boosted, X)
        parts += [_tree_scores(boosted, raw, scores)] if len(boosted.limits) else []
        parts += [_effects(boosted.tables, raw)] if boosted.tables else []
    first = boosted or start
    assert first
    logs = sum(parts[1:], parts[0] if parts else 0 * X[:, :1]).astype(float) + first.prior
    if len(first.prior) == 1:  # the first of two classes has the score zero
        pairs: Floats = 1 / (1 + np.exp(logs * np.array([1.0, -1.0])))
        return pairs
    odds = np.exp(logs - logs.max(axis=1, keepdims=True))
    shares: Floats = odds / odds.sum(axis=1, keepdims=True)
    return shares


def _start_scores(start: Start, X: Array) -> Array:
    if linear := start.linear:
        Z = linear.units.trace(X).clip(-linear.reach, linear.reach)
        X = Z @ linear.weights[:-1] + linear.weights[-1]
    scores: Array = 0 * X[:, :1] + start.bias
    width = len(start.bias)
    for first, factor in zip(start.columns.tolist(), start.factors, strict=True):
        scores = scores + factor * X[:, first : first + width].clip(-LARGEST_SCORE, LARGEST_SCORE)
    return scores


def _features(trees: Ensemble, X: Floats) -> tuple[Array, Array]:
    raw = (X[:, trees.columns] - trees.offsets) * trees.factors
    raw = raw.clip(-FARTHEST, FARTHEST).astype(f32)
    scores = raw * trees.score_factors
    scores = scores / np.sqrt(scores * scores * (1 / trees.score_limits**2).astype(f32) + 1)
    if ((flags := trees.gap_features) >= 0).any():
        middles = np.where(flags >= 0, (0.5 - trees.offsets[flags]) * trees.factors[flags], np.inf)
        raw = np.where(raw[:, flags] > middles.astype(f32), f32(BELOW_ALL), raw)
    return raw, scores


def _tree_scores(trees: Ensemble, raw: Array, scores: Array) -> Array:
    n_terms, limits = trees.n_terms.ravel(), trees.limits.ravel()
    features, centres = (each.reshape(len(limits), -1) for each in (trees.features, trees.centres))
    is_ball, width = (n_terms > 0) & (n_terms != SAME_BALL), len(trees.columns)
    tested, ball = raw, np.cumsum(is_ball) - 1
    if is_ball.any():
        own = (each[is_ball] for each in (n_terms, features, centres))
        tested = np.column_stack([raw, _squared_distances(scores, *own)])
    answers = tested[:, np.where(n_terms, width + ball, features[:, 0])] > limits
    leaves = answers.astype(f32).reshape(-1, DEPTH) @ 2 ** np.arange(DEPTH, dtype=f32)[:, None]
    n_trees, n_outputs, _ = trees.values.shape
    places = leaves.astype(np.int64).reshape(-1, n_trees) + LEAVES * np.arange(n_trees)
    values = trees.values.swapaxes(1, 2).reshape(-1, n_outputs).squeeze()
    found: Array = gather(values, places).sum(axis=1, keepdims=n_outputs == 1)
    return found


def _squared_distances(scores: Array, n_terms: Array, features: Array, centres: Array) -> Array:
    """Rows by balls, rounded after each term as the kernel's fused sums are.

    A product of matrices would be quicker. But a far centre leaves few floats between the rows, and
    any other rounding puts one row in a thousand across some border.
    """
    used, n_balls = np.arange(features.shape[1]) < n_terms[:, None], len(n_terms)
    gaps = (scores[:, features.T.ravel()] - centres.T.ravel()) * used.T.ravel()
    squares = np.square(gaps.astype(float)).reshape(-1, used.shape[1], n_balls)
    total: Array = squares[:, 0].astype(f32)
    for term in range(1, n_terms.max()):
        total = (total + squares[:, term]).astype(f32)
    return total


def _effects(tables: tuple[EffectTable, ...], raw: Array) -> Array:
    features, limits, strides, values = (
        np.concatenate([getattr(each, name).T for each in tables])
        for name in ("features", "limits", "strides", "values")
    )
    owners = np.arange(len(tables)).repeat([len(each.strides) for each in tables])
    by_table = strides[:, None] * (owners[:, None] == np.arange(len(tables)))
    cells = ((raw[:, features] > limits).astype(f32) @ by_table).astype(np.int64)
    sizes = np.array([each.values.shape[1] for each in tables])
    found: Array = gather(values, np.minimum(cells, sizes - 1) + (sizes.cumsum() - sizes)).sum(1)
    return found
