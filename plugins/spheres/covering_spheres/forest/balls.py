"""How a node's ball is laid out, and the one test of whether it holds a row.

A ball is a run of 32-bit words: its squared radius, the number of the child inside it (the next
node is the child outside), and then a scale and a centre for each of its terms. A term's column
is the low 16 bits of its scale, which change the scale by under 1% and are simply part of it.
That fits a broad ball into one cache line. An unused term has a scale of zero.

Kernels get the words twice: as float32 in ``balls``, and as uint32 in ``bits``.
"""

from typing import Any

import numpy as np

from covering_core import Array, kernel
from covering_spheres.simd import add_square

SHARP, BROAD = 1, 7
"""The most terms of a ball in each family of trees."""
COLUMN_MASK = 0xFFFF
RADIUS, CHILD, TERMS = 0, 1, 2
"""Where each part of a ball starts."""
SCALE, CENTRE, TERM_WORDS = 0, 1, 2
"""Where each part of a term is, and its length."""


def ball_words(max_terms: Any) -> Any:
    """The length of a ball."""
    return TERMS + TERM_WORDS * max_terms


def columns_of(scales: Array) -> Array:
    """The column of each term."""
    return np.asarray(scales.view(np.uint32) & COLUMN_MASK)


@kernel(inline=True)
def write_term(
    balls: Array, bits: Array, at: int, column: int, scale: np.float32, centre: np.float32
) -> np.float32:
    """Write the term that starts at this word. Returns its scale as the column has changed it."""
    balls[at + SCALE], balls[at + CENTRE] = scale, centre
    bits[at + SCALE] = (bits[at + SCALE] & ~COLUMN_MASK) | column
    return balls[at + SCALE]  # type: ignore[no-any-return]


@kernel(inline=True)
def is_outside(
    cells: Array, row_start: int, balls: Array, bits: Array, ball: int, max_terms: int
) -> bool:
    """Whether a row of the flat ``cells`` is outside a ball.

    Here and in other hot loops, an unsigned index spares numba's test for a negative one.
    """
    total = other = np.float32(0)  # two sums in turn halve the wait for each addition
    for term in range(max_terms):
        at = np.uint64(ball + TERMS + TERM_WORDS * term)
        value = cells[np.uint64(row_start + (bits[at] & COLUMN_MASK))]
        scale, centre = balls[at], balls[at + np.uint64(CENTRE)]
        total, other = add_square(other, (value - centre) * scale), total
    if max_terms > 1:
        total += other
    return total > balls[np.uint64(ball + RADIUS)]  # type: ignore[no-any-return]
