import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covering_spheres import tuning
from covering_spheres.boosting.histogram import SPLIT, Histograms, choose_splits
from covering_spheres.boosting.sampling import Sample
from covering_spheres.boosting.trees import DEPTH


def chosen(quads, cells, jitter, n_bins, signs=0):
    n_rows, width = cells.shape
    sample = Sample(np.arange(n_rows, dtype=np.int32), quads, cells.ravel())
    nodes, splits = Histograms.empty(n_rows, width, n_bins), np.zeros(DEPTH, SPLIT)
    nodes.signs[:, 0] = signs
    return splits[: choose_splits(sample, n_rows, jitter, nodes, splits)], nodes


def merit(quads, leaves):
    sums = np.array([np.bincount(leaves, part) for part in quads.T])
    return (sums[:3] ** 2 / (sums[3] + tuning.SPLIT_RIDGE)).sum()


def plain_gains(quads, cells, leaves, n_bins):
    """By bin and candidate."""
    after = [[merit(quads, 2 * leaves + (own > at)) for own in cells.T] for at in range(n_bins - 1)]
    return np.array(after) - merit(quads, leaves)


@given(
    st.integers(0, 10**6), st.integers(1, 400), st.sampled_from([4, 12]), st.sampled_from([2, 9])
)
def test_each_level_takes_the_split_of_greatest_plain_gain(seed, n_rows, width, n_bins):
    rng = np.random.default_rng(seed)
    quads = np.c_[rng.normal(size=(n_rows, 3)), rng.random(n_rows)].astype(np.float32)
    cells = rng.integers(0, n_bins, (n_rows, width), np.uint8)
    jitter = rng.uniform(0.5, 2, (DEPTH, width)).astype(np.float32)
    jitter[:, -1] = 0  # padding
    splits, _ = chosen(quads, cells, jitter, n_bins)
    leaves = np.zeros(n_rows, int)
    for level in range(min(len(splits) + 1, DEPTH)):
        gains = plain_gains(quads, cells, leaves, n_bins) * jitter[level]
        if level == len(splits):
            assert gains.max() < 1e-3
            break
        candidate, last_left, gain = splits[level]
        assert [gain, gains[last_left, candidate]] == pytest.approx([gains.max()] * 2, abs=1e-3)
        leaves = 2 * leaves + (cells[:, candidate] > last_left)


def test_every_nodes_histogram_sums_its_own_rows_though_half_are_found_by_subtraction():
    rng = np.random.default_rng(0)
    quads = np.c_[rng.normal(size=(500, 3)), rng.random(500)].astype(np.float32)
    cells = rng.integers(0, 5, (500, 8), np.uint8)
    splits, nodes = chosen(quads, cells, np.ones((DEPTH, 8), np.float32), 5)
    assert len(splits) == DEPTH
    assert sorted(nodes.order[:500]) == list(range(500))
    assert np.diff(nodes.spans).sum() == 500
    for (start, end), histogram in zip(nodes.spans, nodes.histograms, strict=True):
        rows, expected = nodes.order[start:end], np.zeros((5, 8, 4))
        np.add.at(expected, (cells[rows], np.arange(8)), quads[rows, None])
        assert histogram == pytest.approx(expected.cumsum(axis=0).ravel(), abs=1e-3)


def test_rows_without_residuals_are_not_split():
    quads = np.tile(np.float32([0, 0, 0, 1]), (64, 1))
    cells = np.random.default_rng(0).integers(0, 8, (64, 4), np.uint8)
    assert len(chosen(quads, cells, np.ones((DEPTH, 4), np.float32), 8)[0]) == 0


@given(st.integers(0, 10**6))
def test_a_signed_split_gains_only_in_the_nodes_where_it_goes_its_way(seed):
    rng = np.random.default_rng(seed)
    quads = np.c_[rng.normal(size=200), np.zeros((200, 2)), rng.random(200)].astype(np.float32)
    cells, signs = rng.integers(0, 4, (200, 4), np.uint8), rng.integers(-1, 2, 4)
    leaves = np.zeros(200, int)

    def gain(node, right, sign):
        low, high = (quads[node & side].sum(axis=0) for side in (~right, right))
        rise = high[0] / (high[3] + tuning.SPLIT_RIDGE) - low[0] / (low[3] + tuning.SPLIT_RIDGE)
        change = merit(quads[node], 1 * right[node]) - merit(quads[node], 0 * right[node])
        return change * (rise * sign >= 0) * (node.sum() > 1)

    for candidate, last_left, found in chosen(quads, cells, np.ones((DEPTH, 4), "f"), 4, signs)[0]:
        gains = [
            sum(gain(leaves == leaf, own > at, sign) for leaf in np.unique(leaves))
            for own, sign in zip(cells.T, signs, strict=True)
            for at in range(3)
        ]
        assert [found, gains[3 * candidate + last_left]] == pytest.approx(
            [max(gains)] * 2, abs=1e-3
        )
        leaves = 2 * leaves + (cells[:, candidate] > last_left)
