import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from covering_spheres import tuning
from covering_spheres.boosting.loss import HONEST
from covering_spheres.boosting.sampling import (
    FIXED_POINT,
    SKETCH_ROWS,
    Sample,
    SplitSample,
    draw_rows,
    gather_cells,
)
from covering_spheres.simd import LANES

seeds = st.integers(0, 10**6)


def workspace(n_rows, width=4):
    return Sample(
        np.zeros(n_rows + 1, np.int32),
        np.zeros((n_rows, 4), np.float32),
        np.zeros(n_rows * width, np.uint8),
    )


def drawn(rng, fit, start, projection, n_wanted):
    window = len(fit.y) - start
    luck, sample = rng.random(window, np.float32), workspace(window)
    sketch = np.zeros((SKETCH_ROWS, window), np.float32)
    n_drawn = draw_rows(fit, start, projection, n_wanted, luck, sketch, sample)
    return sample.rows[:n_drawn], sample.quads[:n_drawn], sketch, luck


@given(seeds, st.sampled_from([2, 3, 7]), st.sampled_from([0, 64]), st.floats(1, 300))
def test_rows_are_drawn_by_their_plain_sketch(random_fit, seed, n_classes, start, n_wanted):
    rng = np.random.default_rng(seed)
    fit, residuals, hessians = random_fit(rng, 320, n_classes)
    projection = rng.uniform(0.1, 1, (4, residuals.shape[1])).astype(np.float32)
    rows, quads, sketch, luck = drawn(rng, fit, start, projection, n_wanted)
    plain = np.vstack([projection[:3] @ residuals[HONEST], projection[3] @ hessians[HONEST]])
    plain = plain[:, start:]
    importance = np.sqrt([1, 1, 1, tuning.HESSIAN_IMPORTANCE] @ plain**2)
    chances = np.minimum(n_wanted * importance / importance.sum(), 1)
    np.testing.assert_allclose(sketch, [*plain, importance], atol=1e-5)
    assert rows.tolist() == np.flatnonzero(luck < chances).tolist()
    np.testing.assert_allclose(quads, (plain[:, rows] / chances[rows]).T, rtol=1e-3, atol=1e-3)


def test_no_row_is_drawn_if_none_has_a_weight(random_fit):
    rng = np.random.default_rng(0)
    fit, _, _ = random_fit(rng, 64, 2)
    fit.weights[:] = 0
    assert len(drawn(rng, fit, 0, np.ones((4, 1), np.float32), 30.0)[0]) == 0


@given(seeds, st.sampled_from([1, 15, 17, 512, 513, 1100]), st.sampled_from([4, 12]))
def test_cells_are_the_coarse_bins_of_features_and_balls(seed, n_drawn, width):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, tuning.FINE_BINS, (5, 64 + 1280), np.uint8)
    ball_codes, sample = rng.integers(0, 32, (3, 1280), np.uint8), workspace(1280, width)
    rows = sample.rows[:n_drawn] = np.sort(rng.choice(1280, n_drawn, replace=False))
    features = rng.integers(-3, 5, width, np.int32)
    shifts, multipliers = rng.integers(0, 8, width), rng.integers(1, FIXED_POINT + 1, width)
    repeated = (np.tile(each.astype(np.uint16), LANES) for each in (shifts, multipliers))
    candidates = SplitSample(features, *repeated, np.ones((1, width), np.float32))
    gather_cells(codes, 64, ball_codes, n_drawn, candidates, sample)
    fine = np.array([codes[at, 64 + rows] if at >= 0 else ball_codes[~at, rows] for at in features])
    cells = sample.cells.reshape(-1, width)
    assert (cells[:n_drawn] == (fine.T + shifts) * multipliers // FIXED_POINT).all()
    assert not cells[n_drawn:].any()
