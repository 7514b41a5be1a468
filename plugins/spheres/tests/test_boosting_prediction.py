from unittest import mock

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covering_spheres.boosting.effects import EffectGrid
from covering_spheres.boosting.ensemble import EffectTable, Ensemble
from covering_spheres.boosting.features import FeatureMap, load_features
from covering_spheres.boosting.loss import n_outputs
from covering_spheres.boosting.trees import DEPTH, MAX_TERMS, SAME_BALL, Trees
from covering_spheres.units import FARTHEST

seeds = st.integers(0, 10**6)


def plain_features(feature_map, X):
    """Raw values and scores, by row and feature."""
    with np.errstate(over="ignore"):
        raw = (X[:, feature_map.columns] - feature_map.offsets) * feature_map.factors
    raw = raw.clip(-FARTHEST, FARTHEST).astype(np.float32)
    scores = raw.astype(float) * feature_map.score_factors
    is_missing = (feature_map.gap_features >= 0) & (
        X[:, feature_map.columns[feature_map.gap_features]] == 1
    )
    return np.where(is_missing, -np.inf, raw), scores / np.hypot(
        1, scores / feature_map.score_limits
    )


def plain_scores(model, X):
    """Scores by output and row; and which rows are clear of every ball's border, for float32."""
    raw, scores = plain_features(model, X)
    total, is_clear = model.prior[:, None] + np.zeros(len(X)), np.ones(len(X), bool)
    for tree, values in enumerate(model.values):
        leaves = 0
        for level, limit in enumerate(model.limits[tree]):
            n_terms, terms = model.n_terms[tree, level], model.features[tree, level]
            if n_terms == 0:
                measured = raw[:, terms[0]]
            else:
                if n_terms != SAME_BALL:
                    gaps = (scores[:, terms] - model.centres[tree, level])[:, :n_terms]
                    measured = (gaps**2).sum(axis=1)
                is_clear &= np.abs(measured - limit) > 1e-6 * measured
            leaves += (measured > limit) * 2**level
        total += values[:, leaves]
    for table in model.tables:
        cells = (raw[:, table.features] > table.limits) @ table.strides
        total += table.values[:, cells.astype(int)]
    return total, is_clear


def random_table(rng, n_rows, width):
    """Rows whose last column says where the one before is missing, and a feature_map for them."""
    X = np.c_[rng.normal(size=(n_rows, width - 1)), rng.random(n_rows) < 0.3]
    X[:, 0] *= rng.choice([1, 1e20, 1e307], n_rows, p=[0.9, 0.05, 0.05])
    gaps = np.int32([-1] * (width - 2) + [width - 1, -1])
    factors = rng.uniform(0.5, 2, (2, width))
    columns = np.arange(width, dtype=np.int32)
    return X, FeatureMap(
        columns,
        gaps,
        rng.normal(size=width),
        factors[0],
        np.float32(factors[1]),
        rng.uniform(1, 4, width),
    )


def random_trees(rng, n_trees, outputs, width):
    """Thresholds and balls, a ball at two radii, and a level that is unused."""
    trees = Trees.empty(n_trees, outputs)
    trees.n_terms[:] = rng.integers(-5, MAX_TERMS + 1, (n_trees, DEPTH)).clip(0)
    trees.features[:] = rng.integers(0, width, trees.features.shape)
    trees.centres[:] = rng.normal(size=trees.centres.shape) * (trees.n_terms > 0)[..., None]
    for part in trees.n_terms, trees.features, trees.centres:
        part[:, 4] = part[:, 1]
    trees.limits[:] = rng.normal(size=(n_trees, DEPTH)) + 2.5 * trees.n_terms
    trees.limits[0, -1], trees.values[:] = np.inf, rng.normal(0, 0.5, trees.values.shape)
    return trees


@given(seeds, st.integers(1, 200))
def test_loaded_features_match_plain_ones(seed, n_rows):
    rng = np.random.default_rng(seed)
    X, feature_map = random_table(rng, n_rows, 5)
    rows, features = rng.permutation(n_rows).astype(np.int32), np.ones((10, 320), np.float32)
    load_features(X, rows, feature_map, 64, features)
    found = features[:, 64 : 64 + n_rows].T
    expected = np.hstack(plain_features(feature_map, X[rows]))
    np.testing.assert_allclose(np.where(found < -2 * FARTHEST, -np.inf, found), expected, rtol=1e-5)
    assert (features[:, :64] == 1).all()


@given(
    seeds,
    st.sampled_from([2, 3, 32]),
    st.sampled_from([1, 15, 63, 64, 65, 257, 1000]),
    st.sampled_from([3, 12, 300]),
)
def test_random_trees_predict_as_a_plain_walk(plain_softmax, seed, n_classes, n_rows, width):
    rng, outputs = np.random.default_rng(seed), n_outputs(n_classes)
    (X, feature_map), trees = random_table(rng, n_rows, width), random_trees(rng, 5, outputs, width)
    grid = EffectGrid.of(np.array([0, 0, width - 2]), np.array([-0.5, 0.5, 0]), np.array([2, 2, 1]))
    prior, values = np.float32(rng.normal(size=outputs)), np.float32(rng.normal(size=(outputs, 6)))
    stored = Ensemble.of(
        feature_map=feature_map, prior=prior, trees=trees, grids=[grid], tables=[values]
    )
    stored.validate(width, n_classes)
    tables = (EffectTable(**grid._asdict(), values=values),)
    as_grown = attrs.evolve(stored, **feature_map._asdict(), **trees._asdict(), tables=tables)
    for model in stored, as_grown:  # storing drops features and reorders levels
        scores, is_clear = plain_scores(model, X)
        assert is_clear.mean() > 0.9
        found, expected = stored.probabilities(X), plain_softmax(scores).T
        np.testing.assert_allclose(found[is_clear], expected[is_clear], rtol=1e-4)


@pytest.mark.parametrize("n_rows", [3, 131, 500])
def test_a_fitted_model_predicts_as_a_plain_walk(shop, plain_softmax, n_rows):
    clf, rows = shop
    model = clf.model_.committee.members[0].tree.boosted
    assert model.tables
    assert (model.gap_features >= 0).any()
    assert {0, 2, SAME_BALL} <= set(model.n_terms.flat)
    with mock.patch.object(
        Ensemble, "probabilities", autospec=True, side_effect=Ensemble.probabilities
    ) as asked:
        found = clf.predict_proba(rows[:n_rows])
    scores, is_clear = plain_scores(model, asked.call_args.args[1])
    assert is_clear.mean() > 0.6
    np.testing.assert_allclose(found[is_clear], plain_softmax(scores).T[is_clear], rtol=1e-4)
