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
        logs = logs * np.array([0.0, 1.0])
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
    """All the balls' distances are one product of matrices, less the centres' own lengths."""
    n_terms, limits = trees.n_terms.ravel(), trees.limits.ravel()
    features, centres = (each.reshape(len(limits), -1) for each in (trees.features, trees.centres))
    is_ball, width = (n_terms > 0) & (n_terms != SAME_BALL), len(trees.columns)
    used = np.arange(features.shape[1]) < n_terms[is_ball, None]
    balls, weights = np.nonzero(used)[0], np.zeros((2 * width, is_ball.sum()), f32)
    np.add.at(weights, (features[is_ball][used], balls), -2 * centres[is_ball][used])
    np.add.at(weights, (width + features[is_ball][used], balls), 1)
    tested, ball = raw, np.cumsum(is_ball) - 1
    if is_ball.any():
        lengths = np.bincount(balls, centres[is_ball][used].astype(float) ** 2).astype(f32)
        distances = np.column_stack([scores, scores * scores]) @ weights + lengths
        tested = np.column_stack([raw, distances])
    answers = tested[:, np.where(n_terms, width + ball, features[:, 0])] > limits
    leaves = answers.astype(f32).reshape(-1, DEPTH) @ 2 ** np.arange(DEPTH, dtype=f32)[:, None]
    n_trees, n_outputs, _ = trees.values.shape
    places = leaves.astype(np.int64).reshape(-1, n_trees) + LEAVES * np.arange(n_trees)
    values = trees.values.swapaxes(1, 2).reshape(-1, n_outputs).squeeze()
    found: Array = gather(values, places).sum(axis=1, keepdims=n_outputs == 1)
    return found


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
