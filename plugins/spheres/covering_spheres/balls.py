"""How a node's ball is laid out, and the one test of whether it holds a row.

A ball is a run of 32-bit words: its squared radius, the number of the child inside it (the next
node is the child outside), and then a scale and a centre for each of its terms. A term's column
is the low 16 bits of its scale, which change the scale by under 1% and are simply part of it.
That fits a broad ball into one cache line. An unused term has a scale of zero.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from covering_core import Array, kernel
from covering_spheres.lanes import add_square

SHARP, BROAD = 1, 7
"""The most terms of a ball in each family of trees."""
COLUMN_BITS = 0xFFFF
RADIUS, CHILD, TERMS = 0, 1, 2

as_int = cast(Callable[[Any], int], np.int64)
"""Widens a number in a kernel. It also keeps numba from compiling again for each literal."""


def words_of(n_terms: Any) -> Any:
    """The length of a ball."""
    return TERMS + 2 * n_terms


@kernel(inline=True)
def is_outside(
    cells: Array, row_start: int, balls: Array, bits: Array, ball: int, n_terms: int
) -> bool:
    """Whether a row of the flat ``cells`` is outside a ball. ``bits`` is ``balls`` as uint32."""
    total = other = np.float32(0)  # two sums in turn halve the wait for each addition
    for term in range(n_terms):
        at = np.uint64(ball + TERMS + 2 * term)
        value = cells[np.uint64(row_start + (bits[at] & COLUMN_BITS))]
        total, other = add_square(other, (value - balls[at + np.uint64(1)]) * balls[at]), total
    if n_terms > 1:
        total += other
    return total > balls[np.uint64(ball + RADIUS)]  # type: ignore[no-any-return]
