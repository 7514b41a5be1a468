import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covering_core.model import rule_tree


@given(st.integers(0, 10**6), st.integers(2, 5))
def test_the_best_start_is_that_of_a_plain_search(seed, n_classes):
    rng, is_text = np.random.default_rng(seed), np.array([False, True, False])
    counts, y = np.zeros((3, rule_tree._BINS, n_classes), np.intp), np.arange(200) % n_classes
    np.add.at(counts, (np.arange(3)[:, None], rng.integers(0, rule_tree._BINS, (3, 200)), y), 1)
    whole, orders, weights = (
        np.bincount(y),
        rule_tree._orders(counts, is_text),
        rng.random(n_classes),
    )

    def gain(order, column, start, end):
        first = counts[column, orders[order, column, start:end]].sum(axis=0)
        if min(first.sum(), 200 - first.sum()) < 15:
            return 0
        purities = [
            ((n * weights) ** 2).sum() / (n @ weights) for n in (first, whole - first, whole)
        ]
        return purities[0] + purities[1] - purities[2]

    runs = [(order, 1, 0, end) for order in range(len(orders)) for end in range(9)]
    runs += [
        (0, at, start, end) for at in (0, 2) for start in (0, 1) for end in range(rule_tree._BINS)
    ]
    sizes = 15, 185
    found, *run = rule_tree._best_start(counts, whole, orders, is_text, weights, sizes, whole * 0)
    assert found == pytest.approx(max(gain(*each) for each in runs)) == gain(*run)
