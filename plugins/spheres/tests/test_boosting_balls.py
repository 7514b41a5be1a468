import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covering_core import Context
from covering_spheres import tuning
from covering_spheres.boosting.ball_search import BALL_DRAW, Balls, propose_balls
from covering_spheres.boosting.binning import Bins
from covering_spheres.boosting.booster import _record
from covering_spheres.boosting.histogram import SPLIT
from covering_spheres.boosting.sampling import FIXED_POINT, HESSIAN, SKETCH_ROWS, SplitSample
from covering_spheres.boosting.trees import MAX_TERMS, Trees

N_BINS = 16


def proposed(rng, n_rows, n_terms, focus, setback, faintest):
    """A ball on the first features, anchored at row 5 of a window that starts at row 64."""
    features = rng.normal(size=(2 * MAX_TERMS, 64 + n_rows)).astype(np.float32)
    sketch = rng.normal(size=(SKETCH_ROWS, n_rows)).astype(np.float32)
    sketch[HESSIAN] = rng.uniform(0.05, 0.25, n_rows)
    balls = Balls.empty(n_rows, N_BINS)
    balls.features[0] = range(MAX_TERMS)
    spare_rows = n_rows - balls.lines.shape[1]
    draws = np.array([(n_terms, 1, 0.5, spare_rows, focus, setback, faintest)], BALL_DRAW)
    propose_balls(features, 64, sketch, np.int32([2, 5, 9]), draws, balls)
    return balls, features[MAX_TERMS:, 64:].T.astype(float), sketch


@given(
    st.integers(0, 10**6),
    st.sampled_from([128, 1280]),
    st.integers(1, MAX_TERMS),
    st.sampled_from([0.0, 3.0]),
    st.sampled_from([0.0, 0.2]),
)
def test_a_centre_lies_along_the_slope_of_a_plain_regression(seed, n_rows, n_terms, focus, faint):
    balls, scores, sketch = proposed(np.random.default_rng(seed), n_rows, n_terms, focus, 2, faint)
    rows = slice(-balls.lines.shape[1], None)
    near = scores[rows, :n_terms]
    gaps = ((near - scores[5, :n_terms]) ** 2).sum(axis=1)
    nearness = np.exp(-focus * gaps / gaps.mean())
    weights = nearness * sketch[HESSIAN, rows]
    mean = np.average(near, axis=0, weights=weights)
    system = (near - mean).T * weights @ (near - mean)
    system += tuning.BALL_RIDGE * weights.sum() * np.eye(n_terms)
    slope = np.linalg.solve(system, (near - mean).T @ (nearness * sketch[1, rows]))
    slope /= np.linalg.norm(slope)
    kept = np.flatnonzero(np.abs(slope) >= faint)
    assert balls.features[0, : balls.n_terms[0]].tolist() == kept.tolist()
    assert balls.centres[0, : len(kept)] == pytest.approx((mean + 2 * slope)[kept], abs=2e-3)


@given(st.integers(0, 10**6), st.integers(0, N_BINS - 2), st.integers(1, FIXED_POINT // 8))
def test_recorded_limits_part_the_rows_as_their_coarse_bins_did(seed, last_left, extra):
    rng = np.random.default_rng(seed)
    balls, scores, _ = proposed(rng, 512, 4, 3.0, 2.0, 0.0)
    raw = rng.normal(size=(1, 512)).astype(np.float32)
    bins = Bins.of(raw, np.zeros(512, np.int32), Context(rng))
    multiplier = FIXED_POINT // 16 + extra
    shift = rng.integers(FIXED_POINT // multiplier)
    candidates = SplitSample(
        np.int32([~0, 0]),
        np.uint16([0, shift]),
        np.uint16([FIXED_POINT, multiplier]),
        np.ones((1, 2), np.float32),
    )
    splits = np.array([(0, last_left, 3.0), (1, last_left, 5.0)], SPLIT)
    trees, gains = Trees.empty(1, 1), np.zeros((2, MAX_TERMS))
    _record(splits, candidates, bins.edges, balls, trees, 0, gains)
    assert trees.n_terms[0, :2].tolist() == [4, 0]
    beyond = ((scores[:, :4] - trees.centres[0, 0, :4]) ** 2).sum(axis=1) - trees.limits[0, 0]
    assert ((beyond > 0) == (balls.codes[0] > last_left))[np.abs(beyond) > 1e-4].all()
    coarse = (bins.codes[0].astype(int) + shift) * multiplier // FIXED_POINT
    assert ((raw[0] > trees.limits[0, 1]) == (coarse > last_left)).all()
    assert gains.sum(axis=1) == pytest.approx([5, 3])
