"""Finding identical rows in one pass."""

import numpy as np

from covering_core.support.arrays import Array, Ints
from covering_core.support.compiling import kernel


def first_copies(X: Array) -> Ints:
    """For each row, the number of the first row equal to it. X is float32 or float64."""
    first = np.empty(len(X), np.int32)
    slots = np.full(1 << (2 * len(X)).bit_length(), -1, np.int32)
    _find_copies(X.view(np.uint32), slots, first)
    return first


@kernel()
def _find_copies(bits: Array, slots: Ints, first: Ints) -> None:
    # Comparing bits is sound because encoded values are never NaN or -0.0.
    n_rows, n_columns = bits.shape
    mask = len(slots) - 1
    for row in range(n_rows):
        code = np.uint64(0)
        for column in range(n_columns):
            word = (bits[row, column] | np.uint64(column) << np.uint64(32)) * np.uint64(
                0xD6E8FEB86659FD93
            )
            code += word ^ (word >> np.uint64(29))
        slot = np.int64((code * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) & mask
        while slots[slot] >= 0:
            column = 0
            while column < n_columns and bits[slots[slot], column] == bits[row, column]:
                column += 1
            if column == n_columns:
                break
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            slots[slot] = row
        first[row] = slots[slot]
