import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from covering_core import Context
from covering_spheres import tuning
from covering_spheres.boosting.binning import Bins
from covering_spheres.units import FARTHEST


def binned(raw, y=None):
    raw = np.array(raw, np.float32, ndmin=2)
    y = np.zeros(raw.shape[1], np.int32) if y is None else y.astype(np.int32)
    return Bins.of(raw, y, Context(np.random.default_rng(0)))


@given(st.integers(0, 10**6), st.sampled_from([1, 2, 65, 230, 1000, 9000]))
def test_a_code_is_the_number_of_edges_below_the_value(seed, n_rows):
    rng = np.random.default_rng(seed)
    normal, is_special = rng.normal(size=n_rows), rng.random(n_rows) < rng.random()
    columns = [
        normal,
        np.exp(4 * normal),
        np.zeros(n_rows),
        rng.integers(0, rng.integers(2, 300), n_rows),
        np.where(is_special, 0, normal),
        np.where(is_special, -4 * FARTHEST, normal),
    ]
    raw = np.array(columns, np.float32)
    for values, edges, size, codes in zip(raw, *binned(raw), strict=True):
        assert 1 <= size <= tuning.FINE_BINS
        assert np.isfinite(edges).sum() == size - 1
        assert (edges == np.sort(edges)).all()
        assert (codes == np.searchsorted(edges, values)).all()


@given(st.lists(st.floats(-(2.0**30), 2.0**30, width=32), min_size=1, max_size=50))
def test_few_values_have_a_bin_each_even_if_they_are_neighbouring_floats(values):
    values = np.float32(values)
    values = np.append(values, np.nextafter(values, np.float32(np.inf)))
    assert (binned(values).codes[0] == np.unique(values, return_inverse=True)[1]).all()


def test_many_values_fill_the_bins_evenly_beside_a_common_one():
    values = np.random.default_rng(0).lognormal(size=8000) * (np.arange(8000) % 2)
    common, *others = np.bincount(binned(values).codes[0])
    assert common == 4000
    assert max(others) < 1.5 * 4000 / tuning.FINE_BINS


def test_a_class_that_the_sample_misses_still_has_bins_of_its_own():
    y = np.arange(30_000) >= 29_990
    codes = binned(np.random.default_rng(0).normal(size=len(y)) + 20 * y, y).codes[0]
    assert codes[y].min() > codes[~y].max()
