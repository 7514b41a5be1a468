import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from covering_core import ClassCounts, first_copies, first_float
from covering_core.data.encoding import Encoder
from covering_core.data.table import Table

shapes = st.tuples(st.integers(1, 30), st.integers(1, 4))


def encoded(column, scaling):
    table = Table(np.array(column, float)[:, None])
    return Encoder.fit(table, scaling).encode_all(table).X[:, 0]


@pytest.mark.parametrize(
    ("scaling", "expected"),
    [("minmax", [0, 0.5, 1, 0.5]), ("max", [0.25, 0.625, 1, 0.625]), ("none", [2, 5, 8, 5])],
)
def test_scalings_fill_gaps_with_the_median(scaling, expected):
    assert encoded([2, 5, 8, np.nan], scaling).tolist() == expected


def test_a_wild_value_neither_squeezes_the_bulk_nor_is_clipped():
    values = encoded([*range(20), 1e9], "robust")
    assert values[19] - values[0] > 1
    assert values[-1] > 1e7


def test_a_zero_span_falls_back_to_the_range_and_then_to_one():
    assert encoded([0] * 500 + [4], "robust")[-1] == 1
    assert encoded([3, 3], "robust").tolist() == [0, 0]


@given(arrays(float, shapes, elements=st.floats(-1e6, 1e6) | st.just(np.nan)))
def test_the_kernels_match_plain_arithmetic(X):
    encoder = Encoder.fit(Table(X), "robust")
    block = encoder.encode_all(Table(X))
    expected = (np.where(np.isnan(X), encoder.fill, X) - encoder.offset) / encoder.scale
    np.testing.assert_array_equal(block.X, expected)
    assert block.anomalies.tolist() == np.isnan(X).all(axis=1).tolist()


def test_text_becomes_indicators():
    table = Table(np.array([[1, 7], [0, 9], [np.nan, 8]]), None, {0: ["z", "y"]})
    X = Encoder.fit(table, "none").encode_all(table).X
    assert X.tolist() == [[0, 1, 0, 7], [0, 0, 1, 9], [1, 0, 0, 8]]


@given(arrays(float, shapes, elements=st.integers(0, 2)))
def test_first_copies_match_a_plain_search(X):
    assert first_copies(X).tolist() == [X.tolist().index(row) for row in X.tolist()]


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_first_float_finds_the_exact_threshold(bound):
    assert first_float(lambda values: values >= bound, (1,))[0] == bound


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 2)), min_size=1))
def test_class_counts_match_a_dense_table(pairs):
    regions, y = np.array(pairs).T
    table = np.zeros((5, 3))
    np.add.at(table, (regions, y), 1)
    counts = ClassCounts.tally(regions, y, 5, 3)
    assert counts.dense(np.arange(5)).tolist() == table.tolist()
    assert (
        counts.majority.tolist() == np.where(table.any(axis=1), table.argmax(axis=1), -1).tolist()
    )
    assert counts.outvoted == table.sum() - table.max(axis=1).sum()
