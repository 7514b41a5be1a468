"""How a node's ball is laid out, and how far rows are from its centre.

A ball is a run of 32-bit words: its squared radius, the number of the child inside it (the next
node is the child outside), and then a scale and a centre for each of its terms. A term's column
is the low 16 bits of its scale, which change the scale by under 1% and are simply part of it.
That fits a broad ball into one cache line. An unused term has a scale of zero.

Kernels get the words twice: as float32 in ``balls``, and as uint32 in ``bits``.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from covering_core import Array, kernel
from covering_spheres.emitting import INT, address, call, shuffle
from covering_spheres.simd import add_square, broadcast_wide, load_wide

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


def _emit_broad_distance(typing: Any, cells: Any, row_start: Any, balls: Any, ball: Any) -> Any:
    """A row's squared distance from a broad ball. Its terms are worked out side by side."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        n_words, real = ball_words(BROAD), ir.FloatType()
        row = address(context, builder, cells, values, real)
        words = address(context, builder, balls, values[2:], ir.VectorType(real, n_words))
        halves = builder.bitcast(words, ir.IntType(16).as_pointer())
        found = ir.VectorType(real, BROAD + 1)(None)
        for term in range(BROAD):
            # An atomic load stays one instruction. Plain ones are merged, and slow to take apart.
            low_half = builder.gep(halves, [INT(2 * (TERMS + TERM_WORDS * term + SCALE))])
            column = builder.zext(builder.load_atomic(low_half, "monotonic", 2), INT)
            value = builder.load(builder.gep(row, [column]))
            found = builder.insert_element(found, value, INT(term))
        line = builder.load(words, align=4)
        scales, centres = (
            shuffle(builder, line, line.type(None), range(TERMS + part, n_words + 2, TERM_WORDS))
            for part in (SCALE, CENTRE)
        )
        terms = builder.fmul(builder.fsub(found, centres), scales)
        first, *pairs = (shuffle(builder, terms, terms, (at, at + 1)) for at in range(0, BROAD, 2))
        sums = builder.fmul(first, first)  # saved trees were grown on sums in just this order
        for pair in pairs:
            sums = call(builder, "fmuladd", pair, pair, sums)
        return builder.fadd(*(builder.extract_element(sums, INT(at)) for at in (0, 1)))

    return types.float32(cells, types.intp, balls, types.intp), generate


_broad_distance: Any = intrinsic(_emit_broad_distance)


@kernel(inline=True)
def is_outside(
    cells: Array, row_start: int, balls: Array, bits: Array, ball: int, max_terms: int
) -> bool:
    """Whether a row of the flat ``cells`` is outside a ball.

    Here and in other hot loops, an unsigned index spares numba's test for a negative one.
    """
    if max_terms == BROAD:
        total = _broad_distance(cells, row_start, balls, ball)
    else:
        at = np.uint64(ball + TERMS)
        value = cells[np.uint64(row_start + (bits[at] & COLUMN_MASK))]
        term = (value - balls[at + np.uint64(CENTRE)]) * balls[at]
        total = term * term
    return total > balls[np.uint64(ball + RADIUS)]  # type: ignore[no-any-return]


@kernel(inline=True)
def wide_distances(
    columns: Array, first: int, balls: Array, bits: Array, ball: int, max_terms: int
) -> Any:
    """What ``is_outside`` sets against the radius, to the bit, for ``WIDE`` rows held by column."""
    total = other = broadcast_wide(0)
    for at in range(ball + TERMS, ball + TERMS + TERM_WORDS * max_terms, TERM_WORDS):
        if not bits[at]:
            break
        values = load_wide(columns, (bits[at] & COLUMN_MASK) * columns.shape[1] + first)
        total, other = add_square(other, (values - balls[at + CENTRE]) * balls[at]), total
    return total + other
