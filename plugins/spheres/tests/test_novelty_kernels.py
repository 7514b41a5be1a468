import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covering_core import Context, Design
from covering_spheres import tuning
from covering_spheres.neighbours import NeighbourIndex
from covering_spheres.novelty.envelope import Ranges
from covering_spheres.novelty.marginals import SHARES, Marginals
from covering_spheres.novelty.prototypes import Prototypes
from covering_spheres.novelty.reference import _product, _whitener
from covering_spheres.novelty.score import Scale

seeds = st.integers(0, 10**6)


def normal(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


@given(seeds, st.integers(2, 600), st.integers(1, 5))
def test_the_neighbour_search_matches_a_scan_or_overestimates(seed, n_rows, width):
    rng = np.random.default_rng(seed)
    labels = np.arange(n_rows, dtype=np.int32)
    index, order = NeighbourIndex.of(normal(rng, n_rows, width), labels, Context(rng))
    asked = rng.permutation(labels)[:20]
    gaps = np.linalg.norm(index.rows[asked, None] - index.rows, axis=2)
    gaps[np.arange(len(asked)), asked] = np.inf
    distances, classes, found = index.search(index.rows[asked], skipped=asked)
    assert (classes == order[found]).all()
    assert distances == pytest.approx(gaps[np.arange(len(gaps)), found], rel=1e-4)
    is_exact = np.isclose(distances, gaps.min(axis=1), rtol=1e-4)
    assert is_exact.mean() >= (1 if n_rows < 160 else 0.75)


def test_the_envelope_is_the_range_widened_by_itself_less_a_wild_value():
    Z = np.float32([[1, 1, 5], [2, 2, 5], [3, 3, 5]] * 10 + [[4, 1000, 5]])
    ranges = Ranges.of(Z, np.ones((3, 2), bool), np.array([False, False, True]))
    new = np.float32([[7, 5, 5], [11.5, 1, 5], [1, -4, 5], [1, 1, 6]])
    assert ranges.envelope(1, fixed=True).excess(new) == pytest.approx([0, 4.5, 3, 1], abs=1e-4)
    assert not ranges.envelope(2, fixed=False).excess(new).any()
    reach, varies = ranges.measure(new)
    assert reach == pytest.approx([1, 2, 2, 1 / 3])
    assert varies.tolist() == [False, False, False, True]


@given(seeds, st.integers(30, 700), st.sampled_from([1, 5, 17]), st.integers(1, 4))
def test_a_ball_is_the_mean_and_spread_of_a_few_rows_of_one_class(seed, n_rows, width, n_classes):
    rng = np.random.default_rng(seed)
    points, y = normal(rng, n_rows, width), rng.integers(0, n_classes, n_rows, np.int32)
    balls, own = Prototypes.of(points, Design(y=y), Context(rng))
    assert np.bincount(y[own < 0], minlength=1).max() < tuning.BALL_ROWS
    members = own == np.arange(len(balls.radii))[:, None]
    sizes = members.sum(axis=1)
    assert tuning.BALL_ROWS <= sizes.min() <= sizes.max() < 2 * tuning.BALL_ROWS
    assert (balls.centres.labels[own] == y)[own >= 0].all()
    centres = members @ points / sizes[:, None]
    radii = np.sqrt(members @ ((points - centres[own]) ** 2).sum(axis=1) / sizes)
    np.testing.assert_allclose(balls.centres.rows, centres, atol=1e-5)
    np.testing.assert_allclose(balls.radii, radii, atol=1e-5)


@given(seeds, st.integers(3, 60), st.integers(1, 120))
def test_a_ball_rests_on_three_cases_however_tight_each_is(seed, n_cases, n_visits):
    rng = np.random.default_rng(seed)
    cases = rng.permutation(np.arange(n_cases, dtype=np.int32).repeat(n_visits))
    points = normal(rng, n_cases, 4)[cases] + normal(rng, len(cases), 4) / 100
    _, own = Prototypes.of(points, Design(y=0 * cases, cases=cases, blocks=cases), Context(rng))
    assert min(len(set(cases[own == ball])) for ball in range(own.max() + 1)) >= 3
    assert (own >= 0).mean() > 0.5


def test_tight_clusters_become_the_balls():
    rng = np.random.default_rng(0)
    clusters = rng.permutation(np.arange(8).repeat(tuning.BALL_ROWS))
    points = normal(rng, 8, 20)[clusters] + normal(rng, len(clusters), 20) / 100
    _, own = Prototypes.of(points, Design(y=np.zeros(len(points), np.int32)), Context(rng))
    assert ((own[:, None] == own) == (clusters[:, None] == clusters)).all()


@given(seeds, st.integers(1, 40), st.integers(1, 40), st.integers(1, 40))
def test_the_product_matches_numpys(seed, n_rows, inner, width):
    rng = np.random.default_rng(seed)
    left, right = normal(rng, n_rows, inner), normal(rng, inner, width)
    np.testing.assert_allclose(_product(left, right), left @ right, atol=1e-4)


@given(seeds, st.integers(2, 20))
def test_whitening_inverts_the_ridged_covariance_and_ignores_a_constant(seed, width):
    rng = np.random.default_rng(seed)
    ranks = normal(rng, 200, width) @ normal(rng, width, width)
    covariance = np.cov(ranks.T, bias=True) * (1 + tuning.WHITENING_RIDGE * np.eye(width))
    whitener = _whitener(np.c_[ranks, np.zeros(200, np.float32)])
    assert not whitener[-1].any()
    whitener = whitener[:-1, :-1]
    np.testing.assert_allclose(whitener.T @ covariance @ whitener, np.eye(width), atol=1e-3)


@given(seeds)
def test_ranks_interpolate_the_knots_and_the_rarest_cell_is_the_farthest_in_a_tail(seed):
    rng = np.random.default_rng(seed)
    Z, tails = normal(rng, 5000, 3), np.array([[True, True], [True, False], [False, True]])
    marginals = Marginals.of(Z, tails)
    new = (normal(rng, 50, 3) * 1.5).clip(Z.min(axis=0) + 1e-3, Z.max(axis=0) - 1e-3)
    ranks, rarity = marginals.measure(new)
    expected = np.transpose(
        [np.interp(*pair, SHARES) for pair in zip(new.T, marginals.knots, strict=True)]
    )
    np.testing.assert_allclose(ranks, expected, atol=1e-5)
    np.testing.assert_allclose(ranks, (new[:, None] >= Z).mean(axis=1), atol=0.02)
    shares = np.where(tails, np.stack([expected, 1 - expected], axis=2), 1).min(axis=(1, 2))
    np.testing.assert_allclose(rarity, -np.log(shares + 1 / len(Z)), atol=1e-2)


def test_a_tied_value_is_usual_and_rarity_grows_past_the_range():
    Z = np.float32(np.arange(1000) % 2)[:, None]
    new = np.float32([[0], [1], [1.1], [2], [100]])
    ranks, rarity = Marginals.of(Z, np.ones((1, 2), bool)).measure(new)
    assert ranks.ravel() == pytest.approx([0.25, 0.75, 1, 1, 1], abs=0.03)
    assert rarity[:2] == pytest.approx([np.log(2)] * 2, abs=0.05)
    assert np.log(1000) < rarity[2] < rarity[3] < rarity[4]


@given(seeds, st.sampled_from([0, 1, 5]))
def test_a_surprise_interpolates_its_knots_and_then_grows_slowly(seed, decimals):
    rng = np.random.default_rng(seed)
    scale, values = Scale.of(rng.normal(size=500).round(decimals), 8), rng.normal(size=600) * 3
    beyond = np.maximum(values - scale.knots[-1], 0) / scale.spread / tuning.TAIL_WEIGHT
    expected = np.interp(values, scale.knots, scale.surprises)
    assert scale.surprise(values) == pytest.approx(expected + tuning.TAIL_WEIGHT * np.log1p(beyond))
