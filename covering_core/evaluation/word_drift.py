"""The words that have become common since training."""

from collections import Counter

import attrs
import numpy as np

from covering_core.evaluation.shifts import chance_of_peak
from covering_core.interfaces.capabilities import HasWords
from covering_core.interfaces.design import LEAST_HOLDERS

_KEPT_WORDS, _MOST_NAMED = 5000, 5


@attrs.define
class WordCounts:
    """The distinct texts that have each of the commonest words: copies would count as chance's."""

    rows: int = 0
    holders: Counter[str] = attrs.Factory(Counter)

    def add(self, texts: list[list[str]]) -> None:
        distinct = dict.fromkeys(map(tuple, filter(None, texts)))
        self.rows += len(distinct)
        self.holders.update(word for words in distinct for word in dict.fromkeys(words))
        self.holders = Counter(dict(self.holders.most_common(_KEPT_WORDS)))

    def risen(self, encoding: HasWords, level: float) -> tuple[float, str] | None:
        """The greatest rise in a word's share, and words for the few greatest; beyond chance."""
        known, n_known = encoding.holders_of(words := list(self.holders))
        rows, found = np.array([n_known, self.rows]), []
        for word, count in zip(words, known.tolist(), strict=True):
            peaks = np.array([max(count, LEAST_HOLDERS - 1), self.holders[word]])
            before, now = peaks / rows
            if now > 2 * before and chance_of_peak(peaks, rows) < level:
                against = f"{'' if count else 'at most '}{before:.1%}"
                found.append((now - before, f'"{word}" in {now:.1%} of texts, against {against}'))
        found.sort(key=lambda each: -each[0])
        notes = "; ".join(note for _, note in found[:_MOST_NAMED])
        return (float(found[0][0]), f"has {notes} in training") if found else None
