import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from covering_core import ClassCounts, Design, Role, first_copies, first_float
from covering_core.data.dataset import Dataset
from covering_core.data.frames import from_frame
from covering_core.data.inference import Hints, type_table
from covering_core.data.labels import Target
from covering_core.data.table import Table
from covering_core.encoding.planning import fit_encoder
from covering_encoders.rates import Batches

shapes = st.tuples(st.integers(1, 30), st.integers(1, 4))


def encode(table, scaling, y=None):
    y = np.zeros(len(table), int) if y is None else y
    encoder = fit_encoder(Dataset.of(table, Target.from_labels(y)), scaling)
    return encoder, encoder.encode_all(table.recoded(encoder.schema))


def typed(**columns):
    return type_table(from_frame(pd.DataFrame(columns)), Hints(keep_identifiers=True)).table


def encoded(column, scaling):
    return encode(Table(np.array(column, float)[:, None]), scaling)[1].X[:, 0]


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


@given(
    arrays(float, shapes, elements=st.floats(-1e6, 1e6) | st.just(np.nan)),
    st.sampled_from("CF"),
    st.sampled_from([1, 20]),
)
def test_the_kernels_match_plain_arithmetic(X, order, copies):
    X = np.array(np.tile(X, (copies, 1)), order=order)
    encoder, block = encode(Table(X), "robust")
    plain = []
    for column, fill, single in zip(X.T, encoder.fill, encoder.single, strict=True):
        gaps = np.isnan(column)
        numbers = np.where(gaps, fill, column).astype(np.float32 if single else float).astype(float)
        plain += [numbers, gaps][: 1 + gaps.any()]
    np.testing.assert_array_equal(block.X, (np.transpose(plain) - encoder.offset) / encoder.scale)
    assert block.anomalies.tolist() == np.isnan(X).all(axis=1).tolist()


def test_text_of_few_values_becomes_indicators():
    X = encode(typed(t=["y", "z", None], x=[7, 9, 8]), "none")[1].X
    assert X.tolist() == [[0, 1, 0, 7], [0, 0, 1, 9], [1, 0, 0, 8]]


@given(st.integers(0, 10**6))
def test_the_calendar_matches_pandas(seed):
    seconds = np.random.default_rng(seed).integers(-(10**10), 10**10, 300)
    when = pd.Series(seconds.astype("M8[s]"))
    encoder, block = encode(typed(when=when), "none")
    assert [each.role for each in encoder.outputs] == [
        Role.TIME,
        Role.MONTH,
        Role.WEEKDAY,
        Role.HOUR,
    ]
    expected = np.transpose([seconds, when.dt.month, when.dt.day_of_week, when.dt.hour])
    assert (block.X * encoder.scale + encoder.offset).round().tolist() == expected.tolist()


@given(st.integers(0, 10**6))
def test_out_of_fold_rates_match_a_plain_count(seed):
    rng = np.random.default_rng(seed)
    codes, folds = rng.integers(0, 12, 80), rng.integers(0, 8, 80)
    hits = rng.random(80) < codes / 12
    weights = rng.uniform(0.2, 2, 80)
    tally = Batches.of(codes, Design(y=hits, weights=weights)).tally(hits * weights, 12)
    ridge, overall, expected = tally.shrinkage(), np.average(hits, weights=weights), []
    for code, fold in zip(codes, folds, strict=True):
        others = weights * ((codes == code) & (folds != fold))
        expected.append((others @ hits + ridge * overall) / (others.sum() + ridge))
    assert tally.out_of_fold_rates(codes, hits * weights, weights, folds) == pytest.approx(expected)


def test_copies_are_no_evidence_for_a_class_rate():
    rng = np.random.default_rng(0)
    codes, hits, cases = rng.integers(0, 200, 2000), rng.random(2000) < 0.4, np.arange(2000)
    once = Batches.of(codes, Design(y=hits)).tally(1.0 * hits, 200)
    codes, hits, cases = (each.repeat(4) for each in (codes, hits, cases))
    copied = Batches.of(codes, Design(y=hits, cases=cases, blocks=cases)).tally(1.0 * hits, 200)
    assert copied.evidence() == pytest.approx(once.evidence())
    assert abs(once.evidence()) < 3


@pytest.mark.parametrize(("n_classes", "most"), [(2, 2), (5, 6), (300, 10)])
def test_text_of_many_values_costs_a_few_columns_that_tell_the_classes_apart(n_classes, most):
    values = np.random.default_rng(0).integers(0, 3000, 100_000)
    encoder, block = encode(typed(t=[f"v{v}" for v in values]), "robust", values % n_classes)
    assert encoder.width <= most
    rates = block.X[:, [each.role == Role.CLASS_RATE for each in encoder.outputs]]
    patterns = np.column_stack([rates > rates.mean(axis=0), values % n_classes])
    assert len(np.unique(patterns, axis=0)) == len(np.unique(patterns[:, :-1], axis=0)) == n_classes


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
