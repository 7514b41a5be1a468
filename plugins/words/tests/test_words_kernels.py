"""The kernels, against plain references."""

import functools
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

from covering_core import Design, Names, TrainingColumn
from covering_words import Sparse, Words, training
from covering_words.corpus import Corpus
from covering_words.pairs import units_of_pairs
from covering_words.terms import TextUnits

TEXTS = st.lists(st.text("abC1 ,\n\0é中🙂", max_size=12), min_size=1, max_size=6)


def plain_words(text):
    return re.findall(r"[a-z1é]+|[,中🙂]", text.lower())


def plain_terms(text):
    """Each unit, with its grams if it is a word. A repeated unit counts once."""
    words = plain_words(text)
    pairs = zip([None, *words], [*words, None], strict=True) if words else ()
    units = {("pair", each): [] for each in pairs} | ({("whole", *words): []} if words else {})
    for word in words:
        padded = f" {word} "
        spans = ((at, at + size) for size in (2, 3, 4) for at in range(len(padded) - size + 1))
        units["word", word] = [("gram", padded[start:end]) for start, end in spans]
    return [term for unit, grams in units.items() for term in (unit, *grams)]


def dense(matrix):
    X = np.zeros((len(matrix.factors), len(matrix.values)))
    for row in range(len(X)):
        for entry in range(*matrix.row_starts[row : row + 2]):
            unit, amount = matrix.units[entry], matrix.amounts[entry] if len(matrix.amounts) else 1
            np.add.at(X[row], matrix.terms[slice(*matrix.unit_starts[unit : unit + 2])], amount)
    return X * matrix.values * matrix.factors[:, None]


def column_of(n_classes, encoder):
    rng = np.random.default_rng(0)
    y, words = np.arange(120) % n_classes, np.array(["ab", "abc", "ca", "b1", "cab", "bb", "中"])
    rows = [[words[code], *rng.choice(words[3:], 2, replace=False)] for code in y]
    if encoder.of_pairs:
        rows = [[f"{word}:{rng.normal() + 2:.3f}" for word in row] for row in rows]
    cells = np.array([" ".join(row) for row in rows], object)
    names = Names(column="text", categories=(), classes=tuple(range(n_classes)))
    return TrainingColumn(
        names=names, cells=cells, design=Design(y=y.astype(np.int32)), spare_holders=list
    )


@given(TEXTS)
def test_words_are_found_and_can_be_joined_again(texts):
    scorer = fitted()
    assert scorer.words(texts) == list(map(plain_words, texts))
    joined = [" ".join(words) for words in scorer.words(texts)]
    assert np.array_equal(*(scorer.encode(np.array(each, object)) for each in (texts, joined)))


@functools.cache
def fitted():
    return Words().fit(column_of(3, Words()))


@given(TEXTS, st.integers(1, 9))
def test_a_term_is_kept_if_five_cases_hold_it(texts, n_cases):
    texts = texts * 7
    cases = np.arange(len(texts), dtype=np.int32) % n_cases
    held = {
        (term, case) for text, case in zip(texts, cases, strict=True) for term in plain_terms(text)
    }
    expected = [count for count in Counter(term for term, _ in held).values() if count >= 5]
    assert sorted(Corpus.of(TextUnits.of(texts), cases, 1).holders) == sorted(expected)


@given(st.lists(st.lists(st.floats(-1e9, 1e9, width=32), max_size=4), min_size=1, max_size=4))
def test_pairs_are_read_as_python_reads_them(rows):
    units = units_of_pairs([" ".join(f"a:b{at}:{v:.6g}" for at, v in enumerate(r)) for r in rows])
    values = [[value for value in row if value] for row in rows]
    assert np.diff(units.row_starts).tolist() == list(map(len, values))
    assert units.amounts == pytest.approx([v for row in values for v in row], rel=1e-5, abs=1e-40)


def test_a_word_that_is_no_pair_is_a_name():
    units = units_of_pairs(["a a:1 a:+.5E1", "a: a:x a:1e a:1.2.3"])
    assert units.amounts.tolist() == [1, 1, 5, 1, 1, 1, 1]
    assert len(set(units.hashes[:3])) == 1
    assert len(set(units.hashes)) == 5


@pytest.mark.parametrize("encoder", [Words(), Sparse()])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_descent_and_stored_scores_match_dense_arithmetic(n_classes, encoder):
    column = column_of(n_classes, encoder)
    corpus, design, _ = training._read(column, encoder.of_pairs)
    X, y, rows = dense(corpus.matrix), design.y, np.arange(len(design))
    shape = X.shape[1], n_classes if n_classes > 2 else 1
    weights, bias = np.zeros(shape), np.zeros(shape[1])
    for x, label in zip(X, y, strict=True):
        scores, truth = x @ weights + bias, np.eye(n_classes)[label]
        residuals = truth - softmax(scores - training._MARGIN * truth)
        if n_classes == 2:
            residuals = label - expit(scores - training._MARGIN * (2 * label - 1))
        if np.abs(residuals).max() >= training._LEAST_GRADIENT:
            weights += np.outer(x, residuals) * (1 + (n_classes == 2))
            bias += training._BIAS_RATE * residuals
    model = training._Model(*(np.zeros(each, np.float32) for each in (shape, shape[1], shape[1])))
    rates, prior = np.ones(len(y), np.float32), np.full(n_classes, 1 / n_classes)
    training._epoch(
        corpus.matrix, rows, y, rates, prior, model, model.bias.copy(), np.empty(len(y))
    )
    assert model.weights == pytest.approx(weights * corpus.matrix.values[:, None], abs=2e-3)

    model, _ = training._descend(corpus.matrix, design, rows, n_classes)
    expected = X / corpus.matrix.values @ model.weights + model.bias - model.prior
    found = encoder.fit(column).encode(column.cells)[:, :-1]
    assert found == pytest.approx(expected, abs=0.02 * np.abs(expected).max())
