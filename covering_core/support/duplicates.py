"""Finding identical rows in one pass."""

import numpy as np

from covering_core.support.arrays import Array, Ints
from covering_core.support.compiling import kernel
from covering_core.support.threads import row_blocks, run_each


def first_copies(X: Array, threads: int = 1) -> Ints:
    """For each row, the number of the first row with the same bits, of 32 or 64 a cell."""
    bits, codes, first = X.view(np.uint32), np.empty(len(X), np.uint32), np.empty(len(X), np.int32)
    run_each(
        lambda rows: _hash(bits[rows], codes[rows]),
        row_blocks(len(X), X.shape[1], threads),
        threads,
    )
    _find_copies(bits, codes, np.full(1 << (2 * len(X)).bit_length(), -1, np.int32), first)
    return first


@kernel()
def _hash(bits: Array, codes: Array) -> None:
    for row in range(len(bits)):
        code = np.uint64(0)
        for column in range(bits.shape[1]):
            word = bits[row, column] | np.uint64(column) << np.uint64(32)
            word *= np.uint64(0xD6E8FEB86659FD93)
            code += word ^ (word >> np.uint64(29))
        codes[row] = (code * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)


@kernel()
def _find_copies(bits: Array, codes: Array, slots: Ints, first: Ints) -> None:
    n_columns, mask = bits.shape[1], len(slots) - 1
    for row in range(len(bits)):
        slot = np.int64(codes[row]) & mask
        while slots[slot] >= 0:
            column = 0 if codes[slots[slot]] == codes[row] else -1
            while 0 <= column < n_columns and bits[slots[slot], column] == bits[row, column]:
                column += 1
            if column == n_columns:
                break
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            slots[slot] = row
        first[row] = slots[slot]
