"""Fitting the scores: softmax regression with a margin, by stochastic gradient descent."""

from typing import NamedTuple

import attrs
import numpy as np

from covering_core import Array, Design, Floats, Ints, TrainingColumn, kernel
from covering_words.corpus import Corpus, Matrix, unit_sums
from covering_words.scorer import TextScorer, units_of
from covering_words.terms import amount_of

f32 = np.float32
_LEARNING_RATE, _BIAS_RATE = 3.0, 0.09
_MARGIN = 5.0
"""In log odds. As in an SVM, a row goes on teaching until its class leads by about so much."""
_STEPS, _EPOCHS = 100_000, (2, 8)
"""The rows to go through, and bounds on the passes for that."""
_LEAST_GRADIENT, _MOST_WEIGHT = 0.005, 5.0
_FOLDS, _FEW_ROWS_A_CLASS = 4, 250
"""With few, a model that lacks a quarter is clearly weaker, so there are twice the folds."""
_NEW_WORDS, _NEW_PAIRS = 8.0, 2.0
"""In units of the best score: how much stranger a text is if all its words, or pairs, are new."""


class _Model(NamedTuple):
    weights: Array
    """(terms, scores) With each term's value multiplied in."""
    bias: Array
    prior: Array
    """The bias before any step."""


def fit_scorer(column: TrainingColumn, *, of_pairs: bool) -> TextScorer:
    """The model of all the rows."""
    corpus, design, n_classes = _read(column, of_pairs)
    matrix, rows = corpus.matrix, np.arange(len(design))
    model, evidence = _descend(matrix, design, rows, n_classes)
    weights, squares = model.weights, matrix.values**2
    units = np.flatnonzero(corpus.own_terms >= 0)
    for by_term in weights, squares:
        by_term[corpus.own_terms[units]] = unit_sums(matrix, by_term, units)
    steps = np.maximum(np.abs(weights).max(axis=1), f32(1e-20)) / 127
    # Between two classes, a low score only says that a text is a hard one.
    factors = np.array([_NEW_WORDS, _NEW_PAIRS, min(2 / n_classes - 1, 0), 0])
    scorer = TextScorer(
        of_pairs=of_pairs,
        hashes=corpus.hashes,
        weights=np.rint(weights / steps[:, None]).astype(np.int8),
        sizes=np.stack([steps, squares], axis=1),
        holders=corpus.holders,
        n_cases=len(np.unique(design.row_cases)),
        bias=(model.bias - model.prior).astype(np.float64),
        strangeness=factors,
        evidence=evidence,
    )
    usual = np.median(scorer.encode(column.cells[design.sample(500)])[:, -1])
    return attrs.evolve(scorer, strangeness=factors - [0, 0, 0, usual])  # which a gap has too


def cross_fitted(column: TrainingColumn, scorer: TextScorer, folds: Array) -> Floats:
    """Each row's outputs, by a model of the other folds."""
    corpus, design, n_classes = _read(column, scorer.of_pairs)
    n_folds = _FOLDS * (1 + (len(design) < _FEW_ROWS_A_CLASS * n_classes))
    scores, folds = np.zeros((len(design), len(scorer.bias)), f32), folds % n_folds
    biases = np.zeros((n_folds, len(scorer.bias)))
    for fold in np.unique(folds) if np.ptp(folds) else ():
        model, _ = _descend(corpus.matrix, design, np.flatnonzero(folds != fold), n_classes)
        _predict(corpus.matrix, np.flatnonzero(folds == fold), model.weights, scores)
        biases[fold] = model.bias - model.prior - scorer.bias
    outputs = scorer.finished(scores, corpus.unknown)
    outputs[:, :-1] += biases[folds]
    return outputs


def _read(column: TrainingColumn, of_pairs: bool) -> tuple[Corpus, Design, int]:
    design, n_classes = column.design, len(column.names.classes)
    assert design is not None
    n_scores = n_classes if n_classes > 2 else 1
    return (
        Corpus.of(units_of(column.cells.tolist(), of_pairs=of_pairs), design.row_cases, n_scores),
        design,
        n_classes,
    )


def _descend(matrix: Matrix, design: Design, rows: Array, n_classes: int) -> tuple[_Model, float]:
    """The model, and the evidence for it: how well the first pass foretold each new case."""
    rng, cases, y = np.random.default_rng(0), design.row_cases, design.y
    weights = np.minimum(design.row_weights, _MOST_WEIGHT).astype(f32)
    prior = np.bincount(y[rows], weights[rows], max(n_classes, 2)) + 0.5
    prior /= prior.sum()
    bias = np.log(prior / prior.mean() if n_classes > 2 else prior[1:] / prior[0]).astype(f32)
    model = _Model(np.zeros((len(matrix.values), len(bias)), f32), bias.copy(), bias)
    n_epochs, work = int(np.clip(_STEPS / len(y), *_EPOCHS)), np.empty(len(bias), f32)
    order = rows[np.argsort(rng.permutation(cases.max() + 1)[cases[rows]], kind="stable")]
    leads, evidence = np.empty(len(rows)), 0.0
    for epoch in range(n_epochs):
        rate = _LEARNING_RATE * (1 - (epoch + 0.5) / n_epochs)
        _epoch(matrix, order, y, weights * f32(rate), prior, model, work, leads)
        if not epoch:
            fresh = leads[np.diff(cases[order], prepend=-1) != 0]
            evidence = float(fresh.sum() / np.sqrt((fresh**2).sum() + 1e-12))
        order = rng.permutation(rows)
    return model, evidence


@kernel(inline=True)
def _forward(matrix: Matrix, row: int, weights: Array, scores: Array) -> None:
    total = f32(0)
    for at in range(len(scores)):
        scores[at] = 0
    for entry in range(matrix.row_starts[row], matrix.row_starts[row + 1]):
        unit, amount = matrix.units[entry], amount_of(matrix.amounts, entry)
        for term in matrix.terms[matrix.unit_starts[unit] : matrix.unit_starts[unit + 1]]:
            own = weights[np.uint32(term)]
            if len(scores) == 1:  # in a register
                total += amount * own[0]
                continue
            for at in range(len(scores)):
                scores[at] += amount * own[at]
    for at in range(len(scores)):
        scores[at] = (scores[at] + total) * matrix.factors[row]


@kernel()
def _predict(matrix: Matrix, rows: Array, weights: Array, scores: Array) -> None:
    for row in rows:
        _forward(matrix, row, weights, scores[row])


@kernel(inline=True)
def _residuals(scores: Array, bias: Array, label: int) -> np.float32:
    """Turn scores into minus the gradient of the loss. Returns the size of that."""
    if len(scores) == 1:
        sign = f32(2 * label - 1)
        scores[0] = sign / (f32(1) + np.exp(sign * (scores[0] + bias[0]) - f32(_MARGIN)))
        return abs(scores[0])  # type: ignore[no-any-return]
    scores[label] -= f32(_MARGIN)
    top, total = f32(-np.inf), f32(0)
    for at in range(len(scores)):
        scores[at] += bias[at]
        top = max(top, scores[at])
    for at in range(len(scores)):
        scores[at] = np.exp(scores[at] - top)
        total += scores[at]
    for at in range(len(scores)):
        scores[at] /= -total
    scores[label] += f32(1)
    return scores[label]  # type: ignore[no-any-return]


@kernel()
def _epoch(
    matrix: Matrix,
    order: Array,
    y: Ints,
    rates: Array,
    prior: Array,
    model: _Model,
    scores: Array,
    leads: Floats,
) -> None:
    """Take a step on each row. ``leads`` gets, from before that, how far its class led the rest."""
    implied = len(prior) - len(scores)  # the first of two classes has the score zero
    for number in range(len(order)):
        row = order[number]
        _forward(matrix, row, model.weights, scores)
        leads[number] = scores[y[row] - implied] if y[row] >= implied else 0.0
        for at in range(len(scores)):
            leads[number] -= prior[at + implied] * scores[at]
        if _residuals(scores, model.bias, y[row]) < _LEAST_GRADIENT:
            continue
        for at in range(len(scores)):
            model.bias[at] += f32(_BIAS_RATE) * rates[row] * scores[at]
            scores[at] *= rates[row] * matrix.factors[row] * f32(1 + implied)
        for entry in range(matrix.row_starts[row], matrix.row_starts[row + 1]):
            unit, amount = matrix.units[entry], amount_of(matrix.amounts, entry)
            for term in matrix.terms[matrix.unit_starts[unit] : matrix.unit_starts[unit + 1]]:
                own = model.weights[np.uint32(term)]
                step = amount * matrix.values[np.uint32(term)] ** 2
                if len(scores) == 1:
                    own[0] += step * scores[0]
                    continue
                for at in range(len(scores)):
                    own[at] += step * scores[at]
