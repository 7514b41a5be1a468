"""How a column's values bear on the answers for some real rows."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from covering_core.data.table import Table
from covering_core.evaluation.segments import bands
from covering_core.explaining import explainer_of
from covering_core.explaining.words import quoted, telling_words, words_in
from covering_core.model.fitted import Model
from covering_core.support.arrays import Array, Floats, even_sample

_COLUMNS, _VALUES, _ROWS = 6, 6, 2000
_WORDS, _WORD_ROWS = 10, 600


class Band(NamedTuple):
    """Some of a column's values."""

    name: str
    rows: int
    label: Any
    effect: float
    """Of two classes, the column's mean share of the label's probability. Of more, how much
    likelier the model finds the label there than overall; the label is the one that gains most."""


class Influence(NamedTuple):
    """A column that matters."""

    name: str
    importance: float
    bands: list[Band]
    is_signed: bool


def effects(model: Model, table: Table, threads: int) -> list[Influence]:
    """The most important columns first."""
    table, labels = table.take(even_sample(len(table), _ROWS)), model.classes.tolist()
    explainer, votes = explainer_of(model), model.votes(table, threads)
    importances, rarer = explainer.importances(), int(model.origin.prior.argmin())
    shown = np.argsort(-importances, kind="stable")[:_COLUMNS]
    credited = explainer.shares(table, rarer, shown, threads) if len(labels) == 2 else None

    def band(feature: int, name: str, rows: Array) -> Band:
        if credited is not None:
            own = credited[rows, shown.tolist().index(feature)]
            return Band(name, int(rows.sum()), labels[rarer], float(own.mean()))
        gains = votes[rows].mean(axis=0) - votes.mean(axis=0)
        return Band(name, int(rows.sum()), labels[gains.argmax()], float(gains.max()))

    return [
        Influence(
            model.encoder.names[at],
            float(importances[at]),
            [
                band(at, name, rows)
                for name, rows in _word_bands(model, table, at, votes) or bands(table, at, _VALUES)
                if rows.any()
            ],
            credited is not None,
        )
        for at in shown.tolist()
        if importances[at] >= 0.001
    ]


def _word_bands(model: Model, table: Table, feature: int, votes: Floats) -> list[tuple[str, Array]]:
    """The words that most often count toward a row's label, each with which rows have it."""
    if (texts := words_in(model, table, feature)) is None:
        return []
    rows = np.arange(len(table))[even_sample(len(table), _WORD_ROWS)]
    named = telling_words(model, table.take(rows), feature, votes[rows].argmax(axis=1), rows + 1)
    common = Counter(word for words in named for word in words[:1]).most_common(_WORDS)
    return [(f"has {quoted([w])}", np.array([w in words for words in texts])) for w, _ in common]
