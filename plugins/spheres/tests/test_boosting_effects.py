import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covering_core import Context, Role
from covering_spheres import tuning
from covering_spheres.boosting.binning import Bins
from covering_spheres.boosting.effects import EffectGrid, _evidence, choose_effects, refit_effect
from covering_spheres.simd import WIDE

seeds = st.integers(0, 10**6)


def axis(feature, size):
    return EffectGrid.of(np.full(size - 1, feature), np.arange(size - 1), np.ones(size - 1))


@given(seeds, st.integers(1, 90), st.integers(1, 90))
def test_crossed_axes_number_their_cells_row_by_row(seed, height, width):
    values = np.random.default_rng(seed).integers(0, [[height], [width]], (2, 192))
    grid = axis(0, height).crossed(axis(1, width), width)
    cells = grid.cells(values.astype(np.float32), 64, 128)
    assert (cells == np.ravel_multi_index(values[:, 64:], (height, width))).all()


@given(seeds)
def test_the_evidence_matches_a_sum_over_pairs_of_rows(seed):
    rng = np.random.default_rng(seed)
    one, other = rng.integers(0, 20, (2, 200), np.uint8)
    residuals, hessians = rng.normal(size=200), rng.uniform(0.05, 0.25, 200)
    quads = np.c_[residuals, residuals**2, hessians, hessians**2].astype(np.float32)
    together = (one[:, None] == one) & (other[:, None] == other)
    weights = (together & ~np.eye(200, dtype=bool)) / (
        together @ hessians + tuning.EFFECT_SEARCH_RIDGE
    )
    likeness = residuals @ weights @ residuals
    expected = (
        likeness / np.sqrt(2 * hessians @ weights**2 @ hessians),
        likeness / (hessians @ weights @ hessians),
    )
    found = _evidence(one, other, 20, quads, np.ones((400, 4), np.float32))
    assert found == pytest.approx(expected, rel=1e-3, abs=1e-3)


@given(seeds, st.sampled_from([2, 3, 7]), st.sampled_from([0.01, 5.0]))
def test_a_table_takes_a_plain_ridged_step(random_fit, plain_softmax, seed, n_classes, ridge):
    rng = np.random.default_rng(seed)
    fit, residuals, hessians = random_fit(rng, 128, n_classes)
    cells = rng.integers(0, 40, 128)
    table = rng.normal(size=(2, residuals.shape[1], 40)).astype(np.float32)
    members = np.eye(40)[cells]
    steps = (
        tuning.EFFECT_RATE * (residuals @ members - ridge * table) / (hessians @ members + ridge)
    )
    steps = steps.clip(-tuning.MAX_STEP, tuning.MAX_STEP)
    values, scores = table + steps, fit.scores + steps[..., cells]
    scratch, sums = np.empty(WIDE, np.float32), np.ones((40, 4), np.float32)
    refit_effect(cells.astype(np.float32), ridge, scratch, sums, table, fit)
    np.testing.assert_allclose(table, values, atol=1e-4)
    np.testing.assert_allclose(fit.scores, scores, atol=1e-4)
    shares = [plain_softmax(each)[-len(each) :] for each in scores]
    np.testing.assert_allclose(fit.probabilities, shares, atol=1e-4)


@pytest.mark.parametrize(("deviation", "expected"), [(0.0, []), (1.0, [{1, 3}])])
def test_only_a_pair_whose_cells_differ_earns_a_table(random_fit, deviation, expected):
    rng = np.random.default_rng(0)
    values, (fit, _, _) = rng.integers(0, 10, (4, 6400)), random_fit(rng, 6400, 2, spread=0.0)
    effect = rng.normal(0, deviation, (10, 10))
    effect -= effect.mean(axis=0) + effect.mean(axis=1, keepdims=True)
    fit.y[:], fit.weights[:] = effect[values[1], values[3]] > rng.logistic(size=6400), 1
    features, roles = values.astype(np.float32), np.full(4, Role.NUMBER)
    bins = Bins.of(features, fit.y.astype(np.int32), Context(rng))
    effects = choose_effects(features, bins, np.arange(4), roles, fit)
    assert [set(each.grid.features.tolist()) for each in effects] == expected
