"""The words of a text that count toward a label: those whose removal lowers its probability."""

import attrs
import numpy as np

from covering_core.data.table import Table
from covering_core.explaining.wording import cell_phrase
from covering_core.interfaces.capabilities import HasWords
from covering_core.model.fitted import Model
from covering_core.parts.contracts import call
from covering_core.support.arrays import Array

_MOST_NAMED, _MOST_TRIED, _BLOCK_ROWS = 3, 300, 64
_LEAST_SHARE = 0.2
"""Of the effect of the word that counts most."""


def words_in(model: Model, table: Table, feature: int) -> list[list[str]] | None:
    """Each row's words; None unless the feature's encoding knows of such."""
    own = model.encoder.features[feature]
    if not isinstance(own.encoding, HasWords):
        return None
    cells = [table.cell(row, feature) or "" for row in range(len(table))]
    return call(own.encoder, own.encoding.words, cells)


def telling_words(
    model: Model, table: Table, feature: int, labels: Array, signs: Array
) -> list[list[str]]:
    """For each row, the words that most raise its label's odds; with a negative sign, lower."""
    texts, found = words_in(model, table, feature) or [], []
    for first in range(0, len(texts), _BLOCK_ROWS):
        block = texts[first : first + _BLOCK_ROWS]
        tried = [[*dict.fromkeys(words)][:_MOST_TRIED] for words in block]
        variants = [
            " ".join(word for word in words if word != removed)
            for words, own in zip(block, tried, strict=True)
            for removed in (None, *own)
        ]
        rows = first + np.arange(len(block)).repeat([len(own) + 1 for own in tried])
        changed = attrs.evolve(table.take(rows), unseen=table.unseen | {feature: variants})
        changed.values[:, feature] = np.arange(len(rows))
        votes, places = model.votes(changed), (np.arange(len(rows)), labels[rows])
        own_votes, votes[places] = votes[places], 0
        odds = np.sign(signs[rows]) * (
            np.log(own_votes + 1e-300) - np.log(votes.sum(axis=1) + 1e-300)
        )
        for own, logs in zip(tried, np.split(odds, np.flatnonzero(np.diff(rows)) + 1), strict=True):
            effects = logs[0] - logs[1:]
            best = np.argsort(-effects, kind="stable")[:_MOST_NAMED]
            found.append(
                [own[at] for at in best if effects[at] > _LEAST_SHARE * max(effects.max(), 0)]
            )
    return found


def phrases(model: Model, table: Table, features: Array, labels: Array, signs: Array) -> list[str]:
    """For each row, its cell of one feature; or of a text, the words that counted."""
    found = [cell_phrase(table, row, at) for row, at in enumerate(features.tolist())]
    for at in model.encoder.derived:
        rows = np.flatnonzero((features == at) & ~np.isnan(table.values[:, at]))
        named = telling_words(model, table.take(rows), at, labels[rows], signs[rows])
        for row, words in zip(rows.tolist(), named, strict=False):
            name = table.schema.names[at]
            found[row] = f"{name} has {quoted(words)}" if words else f"{name}, by no one word"
    return found


def quoted(words: list[str]) -> str:
    return ", ".join(f'"{word}"' for word in words)
