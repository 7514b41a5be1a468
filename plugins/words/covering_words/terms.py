"""Texts as hashes. A text's *units* are its words, its pairs of words, and the whole of it.

A word also has *grams*: each run of two to four of its letters, with a blank at either end. Units
and grams are *terms*. A model file's hashes depend on all that is here, so none of it can change.
"""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from covering_core import Array, InputError, Ints, kernel

u64 = np.uint64
_BLANK, _LETTER, _ALONE = range(3)
_WORD, _PAIR, _WHOLE, _GRAM = (u64(0x9E3779B97F4A7C15 * at % 2**64) for at in range(1, 5))
_MULTIPLIER = u64(0xFF51AFD7ED558CCD)
_SHORTEST_GRAM, _LONGEST_GRAM = 2, 4
_REMEMBERED = 1024
"""The places for a text's recent units, by which a repeated one counts once."""


class TextUnits(NamedTuple):
    """The units of some texts, end to end."""

    letters: Array
    """The texts in lower case, as code points."""
    row_starts: Array
    hashes: Array
    starts: Ints
    """Where each word starts among the letters."""
    lengths: Ints
    """Zero for a unit that is no word."""
    amounts: Array
    """How much there is of each; empty if that is always 1."""

    @classmethod
    def of(cls, cells: Sequence[str], *, with_repeats: bool = False) -> Self:
        letters = _letters(cells)
        if len(letters) >= 2**31:
            raise InputError(
                "a column has over 2,147,483,647 letters; fit on a sample, or with Dask"
            )
        most = 2 * len(letters)  # untouched pages cost nothing
        rows, hashes = np.zeros(len(cells) + 1, np.int64), np.empty(most, u64)
        starts, lengths = np.empty((2, most), np.int32)
        units = cls(letters, rows, hashes, starts, lengths, np.empty(0, np.float32))
        count = (
            _find_units(units, np.zeros((_REMEMBERED, 2), u64), with_repeats) if len(cells) else 0
        )
        return cls(letters, rows, *(each[:count] for each in units[2:]))


def _letters(cells: Sequence[str]) -> Array:
    """Each text in a normal form, followed by a zero."""
    text = "\0".join(
        cell.lower() if cell.isascii() else unicodedata.normalize("NFKC", cell).casefold()
        for cell in (*cells, "")
    )
    if text.count("\0") > len(cells):
        return _letters([cell.replace("\0", " ") for cell in cells])
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


@kernel(inline=True)
def mixed(state: np.uint64, value: np.uint64) -> np.uint64:
    state = (state ^ value) * _MULTIPLIER
    return state ^ (state >> u64(32))


@kernel(inline=True)
def _kind_of(code: int) -> int:
    """Marks, emoji and the characters of Chinese and Japanese are each a word."""
    if code < 0x80:
        is_letter = (0x61 <= code <= 0x7A) | (0x30 <= code <= 0x39)
        return _LETTER if is_letter else _ALONE if 0x20 < code < 0x7F else _BLANK
    if code <= 0xA0 or 0x2000 <= code <= 0x200F or 0x2028 <= code <= 0x202F or code == 0xFE0F:
        return _BLANK
    is_mark = code <= 0xBF or 0x2010 <= code <= 0x2BFF or code >= 0x1F000
    return _ALONE if is_mark or 0x3000 <= code <= 0x9FFF else _LETTER


@kernel(inline=True)
def _add(
    units: TextUnits, recent: Array, row: int, count: int, found: np.uint64, span: tuple[int, int]
) -> int:
    """Write a unit, unless ``row`` is one that had it already."""
    place = found % u64(_REMEMBERED)
    is_new = (row < 0) | (recent[place, 0] != found) | (recent[place, 1] != u64(row))
    recent[place, 0], recent[place, 1] = found, row
    units.hashes[count], units.starts[count], units.lengths[count] = found, span[0], span[1]
    return count + int(is_new)


@kernel()
def _find_units(units: TextUnits, recent: Array, with_repeats: bool) -> int:
    letters, at, count = units.letters, 0, 0
    for row in range(len(units.row_starts) - 1):
        own, last, whole = -1 if with_repeats else row, _PAIR, _WHOLE
        while letters[at]:
            start, kind = at, _kind_of(letters[at])
            word, at = mixed(_WORD, u64(letters[at])), at + 1
            if kind == _BLANK:
                continue
            while kind == _LETTER and _kind_of(letters[at]) == _LETTER:
                word, at = mixed(word, u64(letters[at])), at + 1
            count = _add(units, recent, own, count, word, (start, at - start))
            count = _add(units, recent, own, count, mixed(mixed(_PAIR, last), word), (at, 0))
            last, whole = word, mixed(whole, word)
        at += 1
        if whole != _WHOLE:
            count = _add(units, recent, own, count, mixed(mixed(_PAIR, last), _PAIR), (at, 0))
            count = _add(units, recent, own, count, whole, (at, 0))
        units.row_starts[row + 1] = count
    return count


@kernel(inline=True)
def amount_of(amounts: Array, unit: int) -> np.float32:
    return amounts[unit] if len(amounts) else np.float32(1)


def most_grams(letters: int) -> int:
    return (_LONGEST_GRAM - _SHORTEST_GRAM + 1) * letters


@kernel(inline=True)
def write_grams(word: Array, out: Array) -> int:
    """Write a word's grams, and count them."""
    count = 0
    for first in range(len(word) + 1 if len(word) else 0):
        gram = _GRAM
        for at in range(first, min(first + _LONGEST_GRAM, len(word) + 2)):
            gram = mixed(gram, u64(word[at - 1] if 0 < at <= len(word) else 0x20))
            if at - first + 1 >= _SHORTEST_GRAM:
                out[count], count = gram, count + 1
    return count


@kernel(inline=True)
def place_of(slots: Ints, keys: Array, key: np.uint64) -> np.uint64:
    """A key's place in an open hash table of numbers among ``keys``; or else a free one, of -1."""
    mask = u64(len(slots) - 1)
    place = key & mask
    while slots[place] >= 0 and keys[slots[place]] != key:
        place = (place + u64(1)) & mask
    return place


class Numbered(NamedTuple):
    """Hashes, numbered in the order in which they first come."""

    numbers: Ints
    keys: Array
    firsts: Array
    slots: Ints

    @classmethod
    def of(cls, hashes: Array) -> Self:
        slots = np.full(2 << len(hashes).bit_length(), -1, np.int32)
        size = len(hashes)
        found = cls(np.empty(size, np.int32), np.empty(size, u64), np.empty(size, np.int64), slots)
        count = _number(hashes, found)
        return cls(found.numbers, found.keys[:count], found.firsts[:count], slots)


@kernel()
def _number(hashes: Array, found: Numbered) -> int:
    count = 0
    for at in range(len(hashes)):
        place = place_of(found.slots, found.keys, hashes[at])
        if found.slots[place] < 0:
            found.slots[place], found.keys[count], found.firsts[count] = count, hashes[at], at
            count += 1
        found.numbers[at] = found.slots[place]
    return count
