"""Training texts as a sparse matrix in two steps: rows have units, and units have terms."""

from typing import NamedTuple, Self

import numpy as np

from covering_core import LEAST_HOLDERS, Array, Floats, Ints, kernel
from covering_words.terms import Numbered, TextUnits, amount_of, most_grams, write_grams

_WORD_WEIGHT, _PAIR_WEIGHT, _GRAM_WEIGHT = 1.0, 0.7, 0.5
_LEAST_SIZE = 1e-12
_MOST_TERMS, _MOST_WEIGHTS = 300_000, 12_000_000
"""The commonest terms are kept, so that a file stays under 20 MB."""


class Matrix(NamedTuple):
    """Each row's entry for a term is that term's ``values``, times its amount and ``factors``."""

    row_starts: Array
    units: Ints
    amounts: Array
    unit_starts: Array
    terms: Ints
    values: Array
    factors: Array


class Corpus(NamedTuple):
    """The matrix, over the terms that enough independent rows hold."""

    matrix: Matrix
    hashes: Array
    holders: Ints
    own_terms: Ints
    """For each unit, the term that it is itself, or -1."""
    unknown: Floats
    """Each row's shares of words, and of pairs, that would be new had it not been learned from."""

    @classmethod
    def of(cls, found: TextUnits, cases: Ints, n_scores: int) -> Self:
        row_starts, (units, _, firsts, _) = found.row_starts, Numbered.of(found.hashes)
        is_word, unit_starts = found.lengths[firsts] > 0, np.zeros(len(firsts) + 1, np.int64)
        listed = np.empty(len(firsts) + most_grams(int(found.lengths[firsts].sum())), np.uint64)
        _list_terms(found, firsts, unit_starts, listed)
        amounts = found.amounts
        del found, firsts
        terms, hashes, _, _ = Numbered.of(listed[: unit_starts[-1]])
        ones = np.ones(0, np.float32)
        matrix = Matrix(row_starts, units, amounts, unit_starts, terms, ones, ones)
        holders, order = np.zeros(len(hashes), np.int32), np.argsort(cases, kind="stable")
        _count_holders(matrix, order, cases, np.full(len(hashes), -1, np.int32), holders)

        most = min(_MOST_TERMS, _MOST_WEIGHTS // n_scores)
        least = max(
            LEAST_HOLDERS, int(np.sort(holders)[-most - 1]) + 1 if len(holders) > most else 0
        )
        is_kept, own_terms = holders >= least, terms[unit_starts[:-1]]
        weights = np.full(len(hashes), _GRAM_WEIGHT)
        weights[own_terms] = np.where(is_word, _WORD_WEIGHT, _PAIR_WEIGHT)
        if len(amounts):  # in units of each one's usual size
            sizes = np.bincount(units, np.square(amounts, dtype=float)) / np.bincount(units)
            weights[own_terms] /= np.sqrt(sizes).clip(_LEAST_SIZE)
        rarity = np.log((len(np.unique(cases)) + 1) / (holders[is_kept] + 1)) + 1
        numbers = np.where(is_kept, np.cumsum(is_kept, dtype=np.int32) - 1, np.int32(-1))
        matrix = matrix._replace(
            unit_starts=np.append(0, np.cumsum(is_kept[terms]))[unit_starts],
            terms=numbers[terms[is_kept[terms]]],
            values=(weights[is_kept] * rarity).astype(np.float32),
            factors=np.empty(len(cases), np.float32),
        )
        unknown = np.empty((len(cases), 2))
        _measure(
            matrix,
            unit_sums(matrix, matrix.values**2),
            is_word,
            holders[own_terms] <= least,
            unknown,
        )
        return cls(matrix, hashes[is_kept], holders[is_kept], numbers[own_terms], unknown)


def unit_sums(matrix: Matrix, by_term: Array, units: Array | slice = slice(None)) -> Array:
    """For each of these units, the sum over its terms."""
    starts, ends = matrix.unit_starts[:-1][units], matrix.unit_starts[1:][units]
    sums = np.zeros((len(starts), *by_term.shape[1:]), np.float32)
    width = int(np.prod(by_term.shape[1:]))
    _sum_terms(matrix.terms, starts, ends, by_term.reshape(-1, width), sums.reshape(-1, width))
    return sums


@kernel()
def _sum_terms(terms: Ints, starts: Array, ends: Array, by_term: Array, sums: Array) -> None:
    for unit in range(len(starts)):
        for term in terms[starts[unit] : ends[unit]]:
            for at in range(sums.shape[1]):
                sums[unit, at] += by_term[term, at]


@kernel()
def _list_terms(units: TextUnits, firsts: Array, unit_starts: Array, hashes: Array) -> None:
    for number in range(len(firsts)):
        unit, at = firsts[number], unit_starts[number]
        word = units.letters[units.starts[unit] : units.starts[unit] + units.lengths[unit]]
        hashes[at] = units.hashes[unit]
        unit_starts[number + 1] = at + 1 + write_grams(word, hashes[at + 1 :])


@kernel()
def _count_holders(matrix: Matrix, order: Array, cases: Ints, last: Ints, holders: Ints) -> None:
    for row in order:
        for unit in matrix.units[matrix.row_starts[row] : matrix.row_starts[row + 1]]:
            for term in matrix.terms[matrix.unit_starts[unit] : matrix.unit_starts[unit + 1]]:
                holders[term] += last[term] != cases[row]
                last[term] = cases[row]


@kernel()
def _measure(
    matrix: Matrix, squares: Array, is_word: Array, is_new: Array, unknown: Floats
) -> None:
    for row in range(len(unknown)):
        units = matrix.units[matrix.row_starts[row] : matrix.row_starts[row + 1]]
        total, n_words, new_words, new_pairs = 1e-12, 0, 0, 0
        for entry, unit in enumerate(units, matrix.row_starts[row]):
            total += float(amount_of(matrix.amounts, entry)) ** 2 * squares[unit]
            n_words += is_word[unit]
            new_words += is_new[unit] & is_word[unit]
            new_pairs += is_new[unit] & ~is_word[unit]
        matrix.factors[row] = 1 / np.sqrt(total)
        unknown[row, 0] = new_words / max(n_words, 1)
        unknown[row, 1] = new_pairs / max(len(units) - n_words, 1)
