"""Each column's share of a probability: Shapley values, by walks from background rows.

A walk turns a background row into the row to explain, a feature at a time, and credits each
feature with the step that it makes in the probability. So the shares and the probability at the
start always add up to the probability at the end.
"""

import functools
import weakref
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covering_core.data.table import Table
from covering_core.model.fitted import Model
from covering_core.model.summarising import MOST_PLAYERS, leading_features
from covering_core.support.arrays import Array, Bools, Floats, Ints, even_sample
from covering_core.support.compiling import kernel
from covering_core.support.threads import Result, run_each

Answer = Callable[[Floats], Floats]
"""From encoded rows to their class probabilities."""

_BLOCK_CELLS, _FEWEST_STOPS = 1 << 18, 200
_WALKS, _PROBES, _PROBE_STEPS = 20, (16, 48), 250_000
_FEWEST_PLAYERS = 64
"""Every step costs a whole row, so a very wide table gets fewer steps."""
_RIDGE = 0.05


class Walks(NamedTuple):
    """Where each walk starts, the order of its features, and its weight. The weights sum to 1."""

    starts: Floats
    orders: Ints
    weights: Floats
    is_wanted: Bools
    """By feature. A run of the others is one step, whose credit means nothing."""


def _once_a_model(work: Callable[[Model], Result]) -> Callable[[Model], Result]:
    known: weakref.WeakKeyDictionary[Model, Result] = weakref.WeakKeyDictionary()

    @functools.wraps(work)
    def recall(model: Model) -> Result:
        if model not in known:
            known[model] = work(model)
        return known[model]

    return recall


def _all_walks(model: Model) -> Walks:
    """One from each background row."""
    assert model.surrogate
    encoder, rng = model.encoder, np.random.default_rng(0)
    starts = encoder.encode_all(Table(model.surrogate.background, encoder.wide_schema)).X
    most = int(np.clip(_BLOCK_CELLS // encoder.width, _FEWEST_PLAYERS, MOST_PLAYERS))
    players = leading_features(model, most, most).astype(np.int32)
    orders = rng.permuted(np.tile(players, (len(starts), 1)), axis=1)
    orders[1::2] = orders[: len(orders) - 1 : 2, ::-1]  # opposite orders have opposite errors
    return Walks(
        starts, orders, np.full(len(starts), 1 / len(starts)), np.ones(len(encoder.names), bool)
    )


def shares(
    model: Model, X: Floats, labels: Array, walks: Walks, answer: Answer, threads: int = 1
) -> Floats:
    """Rows by features, with the baseline last. Each row sums to its probability of its label."""
    step = max(1, _BLOCK_CELLS // (len(walks.starts) * X.shape[1]))

    def explain_block(start: int) -> Floats:
        rows = slice(start, start + step)
        credits = _by_walk(model, X[rows], labels[rows], walks, answer)
        return np.asarray((credits * walks.weights[:, None]).sum(axis=1))

    blocks = run_each(explain_block, range(0, len(X), step), threads)
    return np.concatenate([np.empty((0, len(model.encoder.names) + 1)), *blocks])


@_once_a_model
def walks_of(model: Model) -> Walks:
    """A few walks that are weighted to give, on typical rows, nearly the same shares as all."""
    walks = _all_walks(model)
    n_probes = int(np.clip(_PROBE_STEPS // walks.orders.size, *_PROBES))
    probes = np.ascontiguousarray(walks.starts[even_sample(len(walks.starts), n_probes)])
    credits = _by_walk(model, probes, model.vote_on(probes).argmax(axis=1), walks, model.vote_on)
    errors = credits - credits.mean(axis=1, keepdims=True)
    errors = errors.swapaxes(0, 1).reshape(len(walks.starts), -1)
    chosen, weights = _cancelling(errors @ errors.T)
    return Walks(walks.starts[chosen], walks.orders[chosen], weights, walks.is_wanted)


@_once_a_model
def mean_shares(model: Model) -> Floats:
    """Each feature's mean absolute share, over all the background rows."""
    X = _all_walks(model).starts
    found = shares(model, X, model.labels_of(model.vote_on(X)), walks_of(model), model.vote_on)
    return np.asarray(np.abs(found[:, :-1]).mean(axis=0))


def _cancelling(gram: Floats) -> tuple[Array, Floats]:
    """The few walks whose errors cancel best, by exchanging one at a time; and their weights."""
    gram = gram + (_RIDGE * np.median(np.diag(gram)) + 1e-12) * np.eye(len(gram))
    chosen = np.argsort(np.diag(gram), kind="stable")[:_WALKS]
    for at in np.tile(np.arange(len(chosen)), 4):
        others = np.delete(chosen, at)
        solved = np.linalg.solve(gram[np.ix_(others, others)], gram[others])
        # The least error is 1 / sum(inverse), to which a further walk adds its Schur term.
        unexplained = np.maximum(np.diag(gram) - (gram[others] * solved).sum(axis=0), 1e-300)
        gains = np.maximum(1 - solved.sum(axis=0), 0) ** 2 / unexplained
        gains[others] = -1
        chosen[at] = gains.argmax()
    weights = np.maximum(np.linalg.solve(gram[np.ix_(chosen, chosen)], np.ones(len(chosen))), 0)
    return chosen, weights / weights.sum()


def _by_walk(model: Model, X: Floats, labels: Array, walks: Walks, answer: Answer) -> Floats:
    """Rows by walks by features, with the probability at the start last."""
    (n_walks, n_players), n_features = walks.orders.shape, len(model.encoder.names)
    n_pairs, width = len(X) * n_walks, X.shape[1] + len(model.classes)
    n_stops = min(n_players, 2 * int(walks.is_wanted.sum()) + 1) + 1
    step = min(n_pairs, max(1, _BLOCK_CELLS // (width * n_stops), _FEWEST_STOPS // n_stops))
    stops = np.empty((step * n_stops, X.shape[1]))
    places, credits = np.empty(len(stops), np.intp), np.zeros((len(X), n_walks, n_features + 1))
    labels = labels.astype(np.intp)
    for first in range(0, n_pairs, step):
        pairs = first, min(first + step, n_pairs)
        count = _walk(X, walks, model.encoder.starts, *pairs, stops, places)
        probabilities = np.require(answer(stops[:count]), np.float64, ("C", "A", "W"))
        _credit(probabilities, places, labels, credits.reshape(len(X), -1), n_features)
    return credits


@kernel()
def _walk(
    X: Floats,
    walks: Walks,
    columns: Ints,
    first_pair: int,
    end_pair: int,
    stops: Floats,
    places: Array,
) -> int:
    """Write each row on the way, and its flat place among the credits. Idle steps are left out."""
    count, n_features, (starts, orders, _, is_wanted) = 0, len(columns) - 1, walks
    for pair in range(first_pair, end_pair):
        row, start, order = (
            X[pair // len(starts)],
            starts[pair % len(starts)],
            orders[pair % len(starts)],
        )
        for column in range(len(row)):
            stops[count, column] = row[column]
        for feature in order:
            for column in range(columns[feature], columns[feature + 1]):
                stops[count, column] = start[column]
        places[count], count = pair * (n_features + 1) + n_features, count + 1
        is_in_run = False
        for feature in order:
            differs = False
            for column in range(columns[feature], columns[feature + 1]):
                differs |= row[column] != start[column]
            if differs:
                goes_on, is_in_run = is_in_run and not is_wanted[feature], not is_wanted[feature]
                count -= goes_on
                last, stop = stops[count - 1], stops[count]
                for column in range(0 if goes_on else len(row)):
                    stop[column] = last[column]
                for column in range(columns[feature], columns[feature + 1]):
                    stop[column] = row[column]
                places[count], count = pair * (n_features + 1) + feature, count + 1
    return count


@kernel()
def _credit(
    probabilities: Floats, places: Array, labels: Array, credits: Floats, n_features: int
) -> None:
    for stop in range(len(probabilities)):
        row, place = divmod(places[stop], credits.shape[1])
        is_start = place % (n_features + 1) == n_features
        before = 0.0 if is_start else probabilities[stop - 1, labels[row]]
        credits[row, place] = probabilities[stop, labels[row]] - before
