import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

from covering_core import kernel
from covering_spheres.boosting.isotonic import put_in_order


@kernel()
def in_order(values, weights, directions, pulls):
    put_in_order(values, weights, directions, pulls)


@given(st.integers(0, 10**6), st.lists(st.sampled_from([-1, 0, 1]), max_size=5).filter(any))
def test_leaves_come_out_in_order_and_near_the_least_squares_fit(seed, directions):
    rng, leaves = np.random.default_rng(seed), np.arange(1 << len(directions))
    values, weights = rng.normal(size=len(leaves)), rng.uniform(1, 10, len(leaves))
    unit = np.eye(len(leaves))
    rises = [
        sign * (unit[leaf | 1 << level] - unit[leaf])
        for level, sign in enumerate(directions)
        for leaf in leaves[leaves >> level & 1 == 0]
    ]
    # The dual of the projection is a least squares fit with no negative coefficient.
    pulls = nnls((rises / weights**0.5).T, -values * weights**0.5)[0]
    exact, found = values + pulls @ rises / weights, values.copy()
    in_order(found, weights, np.int32(directions), np.zeros((len(directions), len(leaves))))
    assert (rises @ found >= 0).all()
    assert found == pytest.approx(exact, abs=0.1)
