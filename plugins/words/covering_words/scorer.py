"""What ``words`` learns: a linear model on TF-IDF, of hashed terms that many rows hold."""

import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import attrs
import numpy as np

from covering_core import (
    Array,
    Encoding,
    Floats,
    Ints,
    Names,
    Output,
    Role,
    kernel,
    require,
    within,
)
from covering_words.pairs import units_of_pairs
from covering_words.terms import Numbered, TextUnits, amount_of, most_grams, place_of, write_grams

_LEAST_EVIDENCE = 2.5


def units_of(cells: Sequence[str], *, of_pairs: bool) -> TextUnits:
    return units_of_pairs(cells) if of_pairs else TextUnits.of(cells)


class _Lookup(NamedTuple):
    slots: Ints
    hashes: Array
    weights: Array
    sizes: Array


@attrs.frozen(eq=False, kw_only=True)
class TextScorer(Encoding):
    """A text's scores are ``bias`` plus the sum of its terms' weights, over the length of those.

    A known word's entry has its grams added in; a word that is not known counts by its grams.
    """

    of_pairs: bool
    """Whether the texts are ``name:value`` pairs, and not prose."""
    hashes: Array  # (terms,)
    weights: Array
    """(terms, scores) In steps of a byte. Two classes have one score, the second's log odds."""
    sizes: Array
    """(terms, 2) The size of a step, and the term's part in the squared length."""
    holders: Ints
    """(terms,) The independent rows that had it, of ``n_cases``."""
    n_cases: int
    bias: Floats  # (scores,)
    strangeness: Floats
    """(4,) What counts in it: the shares of new words and of new pairs, the best score, and 1."""
    evidence: float
    """By how many standard errors the texts told of their classes."""

    def outputs(self, names: Names) -> list[Output]:
        labels = names.classes[-len(self.bias) :]
        scores = (Output(f"score of {c} by {names.column}", Role.SCORE, (0, 1)) for c in labels)
        return [*scores, Output(f"strangeness of {names.column}", Role.STRANGENESS, (0, 1))]

    @property
    def tells_anything(self) -> bool:
        return self.evidence > _LEAST_EVIDENCE

    @cached_property
    def _lookup(self) -> _Lookup:
        return _Lookup(Numbered.of(self.hashes).slots, self.hashes, self.weights, self.sizes)

    def encode(self, cells: Array) -> Floats:
        units, n_scores = units_of(cells.tolist(), of_pairs=self.of_pairs), len(self.bias)
        grams = np.empty(most_grams(int(units.lengths.max(initial=0))), np.uint64)
        scores, unknown = np.zeros((len(cells), n_scores), np.float32), np.empty((len(cells), 2))
        _score(units, self._lookup, grams, scores, unknown)
        return self.finished(scores, unknown)

    def finished(self, scores: Array, unknown: Floats) -> Floats:
        """The outputs, from scores with no bias and each text's shares of new words and pairs."""
        outputs = np.empty((len(scores), len(self.bias) + 1))
        _finish(scores, unknown, self.bias, self.strangeness, outputs)
        return outputs

    def words(self, cells: Sequence[str]) -> list[list[str]]:
        if self.of_pairs:
            return [cell.split() for cell in cells]
        units = TextUnits.of(cells, with_repeats=True)
        text = units.letters.tobytes().decode("utf-32-le", "surrogatepass")
        spans = zip(units.starts.tolist(), units.lengths.tolist(), strict=True)
        found = [text[start : start + length] for start, length in spans]
        rows = itertools.pairwise(units.row_starts.tolist())
        return [list(filter(None, found[first:end])) for first, end in rows]

    def holders_of(self, words: Sequence[str]) -> tuple[Array, int]:
        units = units_of(words, of_pairs=self.of_pairs)
        hashes = np.append(units.hashes, np.uint64(0))[units.row_starts[:-1]].tolist()
        return np.array([self._holders.get(each, 0) for each in hashes], np.int64), self.n_cases

    @cached_property
    def _holders(self) -> dict[int, int]:
        return dict(zip(self.hashes.tolist(), self.holders.tolist(), strict=True))

    def validate(self, n_columns: int, n_classes: int) -> None:
        n_terms, n_scores = len(self.hashes), 1 if n_classes <= 2 else n_classes
        for values, dtype, shape in (
            (self.hashes, np.uint64, (n_terms,)),
            (self.weights, np.int8, (n_terms, n_scores)),
            (self.sizes, np.float32, (n_terms, 2)),
            (self.holders, np.int32, (n_terms,)),
            (self.bias, np.float64, (n_scores,)),
            (self.strangeness, np.float64, (4,)),
        ):
            require(values.dtype == dtype and values.shape == shape, "an entry a term or a class")
        require(within(self.sizes, 0, 1e30) and self.n_cases > 0, "finite weights")


@kernel(inline=True)
def _add_term(lookup: _Lookup, term: int, amount: np.float32, scores: Array) -> float:
    step, weights = lookup.sizes[term, 0] * amount, lookup.weights[term]
    for at in range(len(scores)):
        scores[at] += np.float32(weights[at]) * step
    return float(lookup.sizes[term, 1]) * float(amount) ** 2


@kernel()
def _score(units: TextUnits, lookup: _Lookup, grams: Array, scores: Array, unknown: Floats) -> None:
    for row in range(len(scores)):
        own, squares = scores[row], 1e-12
        n_words = new_words = new_pairs = 0
        first, end = units.row_starts[row], units.row_starts[row + 1]
        for unit in range(first, end):
            term = lookup.slots[place_of(lookup.slots, lookup.hashes, units.hashes[unit])]
            start, length = units.starts[unit], units.lengths[unit]
            n_words += length > 0
            if term >= 0:
                squares += _add_term(lookup, term, amount_of(units.amounts, unit), own)
                continue
            new_words += length > 0
            new_pairs += length == 0
            for at in range(write_grams(units.letters[start : start + length], grams)):
                term = lookup.slots[place_of(lookup.slots, lookup.hashes, grams[at])]
                if term >= 0:
                    squares += _add_term(lookup, term, np.float32(1), own)
        factor = np.float32(1 / np.sqrt(squares))
        for at in range(len(own)):
            own[at] *= factor
        unknown[row, 0] = new_words / max(n_words, 1)
        unknown[row, 1] = new_pairs / max(end - first - n_words, 1)


@kernel()
def _finish(scores: Array, unknown: Floats, bias: Floats, factors: Floats, out: Floats) -> None:
    for row in range(len(scores)):
        own, outputs, best = scores[row], out[row], scores[row, 0]
        for at in range(len(own)):
            outputs[at] = own[at] + bias[at]
        for at in range(len(own)):
            best = own[at] if own[at] > best else best
        new = factors[0] * unknown[row, 0] + factors[1] * unknown[row, 1]
        outputs[len(own)] = new + factors[2] * best + factors[3]
