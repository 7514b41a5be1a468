"""Texts of ``name:value`` pairs as units. A model file's hashes depend on all that is here."""

from collections.abc import Sequence

import numpy as np

from covering_core import Array, kernel
from covering_words.terms import TextUnits, mixed

_NAME, _LARGEST = np.uint64(0x2545F4914F6CDD1D), 1e15
_BLANK, _COLON, _POINT, _MINUS, _PLUS, _ZERO, _EXPONENT = b" :.-+0e"


def units_of_pairs(cells: Sequence[str]) -> TextUnits:
    """Blanks part the pairs. Any other word is a name with the value 1."""
    text = "\0".join(cell.replace("\0", " ") for cell in cells) + "\0"
    letters = np.frombuffer(text.encode("utf-8", "surrogatepass"), np.uint8)
    most, rows = np.count_nonzero(letters <= _BLANK), np.zeros(len(cells) + 1, np.int64)
    hashes, amounts = np.empty(most, np.uint64), np.empty(most, np.float32)
    _find_pairs(letters, rows, hashes, amounts)
    size, no_letters = rows[-1], np.frombuffer(b"", np.uint32)
    zeros = np.zeros(size, np.int32)
    return TextUnits(no_letters, rows, hashes[:size], zeros, zeros, amounts[:size])


@kernel(inline=True)
def _decimal(letters: Array, at: int) -> tuple[float, int]:
    """The number that starts here, with no exponent, or NaN; and where it ends."""
    sign, value, unit, n_digits = -1.0 if letters[at] == _MINUS else 1.0, 0.0, 0.0, 0
    at += letters[at] == _MINUS or letters[at] == _PLUS
    while _ZERO <= letters[at] <= _ZERO + 9 or (letters[at] == _POINT and not unit):
        if letters[at] == _POINT:
            unit = 1.0
        else:
            value, unit, n_digits = 10 * value + (letters[at] - _ZERO), 10 * unit, n_digits + 1
        at += 1
    return (sign * value / max(unit, 1.0) if n_digits else np.nan), at


@kernel()
def _find_pairs(letters: Array, row_starts: Array, hashes: Array, amounts: Array) -> None:
    at = count = 0
    for row in range(len(row_starts) - 1):
        while letters[at]:
            start, name, amount = at, _NAME, 1.0
            while letters[at] > _BLANK:
                if letters[at] == _COLON:
                    value, end = _decimal(letters, at + 1)
                    if letters[end] | 0x20 == _EXPONENT:
                        power, end = _decimal(letters, end + 1)
                        value *= 10.0**power
                    if letters[end] <= _BLANK and not np.isnan(value):
                        amount, at = min(max(value, -_LARGEST), _LARGEST), end
                        break
                name, at = mixed(name, np.uint64(letters[at])), at + 1
            if at == start:
                at += 1
            elif amount:
                hashes[count], amounts[count], count = name, amount, count + 1
        at, row_starts[row + 1] = at + 1, count
