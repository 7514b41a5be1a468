"""The loss's kernels are inlined, so they are tested through the leaves that they fit."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss

from covering_spheres import tuning
from covering_spheres.boosting.ensemble import softmax
from covering_spheres.boosting.leaves import LeafWorkspace, fit_leaves
from covering_spheres.boosting.loss import FINAL, HONEST, held_out_loss
from covering_spheres.boosting.trees import DEPTH, Trees

seeds, class_counts = st.integers(0, 10**6), st.sampled_from([2, 3, 7])


def add_tree(rng, fit, depth, rate):
    """Fit random thresholds' leaves, from row 64 on. Returns their values, and each row's leaf."""
    _, outputs, n_rows = fit.scores.shape
    features = rng.normal(size=(2 * DEPTH, 64 + n_rows)).astype(np.float32)
    trees = Trees.empty(2, outputs)
    trees.features[1, :, 0], trees.limits[1, :depth] = range(DEPTH), rng.normal(size=depth)
    fit_leaves(features, 64, trees, 1, depth, rate, fit, LeafWorkspace.of(n_rows, outputs))
    return trees.values[1], 2 ** np.arange(DEPTH) @ (features[:DEPTH, 64:] > trees.limits[1:].T)


def plain_steps(residuals, hessians, leaves, depth):
    """For each row: the Newton step of its node at each level in turn, drawn toward the last."""
    steps = 0
    for level in range(depth + 1):
        nodes = leaves % 2**level
        pull = (
            np.bincount(nodes, residuals)[nodes] + tuning.LEAF_RIDGE * tuning.PARENT_SHARE * steps
        )
        steps = pull / (np.bincount(nodes, hessians)[nodes] + tuning.LEAF_RIDGE)
    return steps


@given(
    seeds,
    class_counts,
    st.sampled_from([64, 192, 1088]),
    st.integers(0, DEPTH),
    st.sampled_from([0.3, 20.0]),
)
def test_leaves_take_a_plain_newton_step(random_fit, seed, n_classes, n_rows, depth, rate):
    rng = np.random.default_rng(seed)
    fit, residuals, hessians = random_fit(rng, n_rows, n_classes)
    before = fit.scores.copy()
    values, leaves = add_tree(rng, fit, depth, rate)
    steps = np.empty(before.shape)
    for line in np.ndindex(before.shape[:2]):
        steps[line] = rate * plain_steps(residuals[line], hessians[line], leaves, depth)
    steps = steps.clip(-tuning.MAX_STEP, tuning.MAX_STEP)
    np.testing.assert_allclose(fit.scores - before, steps, atol=1e-4)
    np.testing.assert_allclose(values[:, leaves], steps[FINAL], atol=1e-4)


def test_honest_scores_never_learn_from_held_out_labels(random_fit):
    one, other = (random_fit(np.random.default_rng(0), 256, 2)[0] for _ in range(2))
    other.y[other.weights[HONEST] == 0] = 1
    for fit in one, other:
        add_tree(np.random.default_rng(1), fit, DEPTH, 0.5)
    assert (one.scores[HONEST] == other.scores[HONEST]).all()
    assert (one.scores[FINAL] != other.scores[FINAL]).any()


@given(seeds, class_counts, st.sampled_from([0.0, 3.0, 1000.0]))
def test_both_softmaxes_match_a_plain_one(random_fit, plain_softmax, seed, n_classes, spread):
    rng = np.random.default_rng(seed)
    fit, _, _ = random_fit(rng, 1088, n_classes, spread)
    add_tree(rng, fit, 3, 0.5)
    for scores, found in zip(fit.scores, fit.probabilities, strict=True):
        expected = plain_softmax(scores)
        np.testing.assert_allclose(found, expected[-len(scores) :], rtol=1e-4, atol=1e-20)
        np.testing.assert_allclose(softmax(scores), expected.T, atol=1e-12)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_the_held_out_loss_is_the_weighted_log_loss(random_fit, plain_softmax, n_classes):
    fit, _, _ = random_fit(np.random.default_rng(0), 256, n_classes)
    shares, weights = plain_softmax(fit.scores[HONEST]).T[:64], fit.weights[FINAL, :64]
    expected = log_loss(fit.y[:64], shares, sample_weight=weights, normalize=False)
    assert held_out_loss(fit, np.arange(64)) == pytest.approx(expected, rel=1e-4)
