"""Choosing the ball that best parts the classes of a node's rows.

A node chooses on a sample of at most 64 rows, so a set of those rows is the bits of one word,
and a class count is one instruction.
"""

from typing import NamedTuple

import numpy as np

from covering_core import Array, Ints, kernel
from covering_spheres.balls import (
    BROAD,
    RADIUS,
    TERMS,
    as_int,
)
from covering_spheres.lanes import (
    LANES,
    add_square,
    at_most,
    count_bits,
    first_bit,
    load,
    spread,
    store,
    sum_of,
)

SAMPLE = 64
f32 = np.float32
_SPREAD_FLOOR = f32(0.0125)
"""Added to a column's variance in a node, so that a tight column cannot take over a ball."""
_RIDGE, _RIDGE_ROWS = 0.01, 1.2

# The rows of ``Bench.vectors`` after those that cache columns, and of ``Bench.terms``.
_SLOTS = 64
_PRESENT, _DISTANCE, _FIRST, _SECOND, _RESIDUALS = range(_SLOTS, _SLOTS + 5)
SCALE, GAP, _START, _DIRECTION, _COVARIANCE = range(5)


class Bench(NamedTuple):
    """A node's sample and the working space around it."""

    random: Array
    sample: Array
    """Where each sampled row starts in the flat cells."""
    kinds: Array
    """Each sampled row's place in ``members``."""
    members: Array
    """The sampled rows of each class that is present."""
    vectors: Array
    """Rows of one value a sampled row."""
    owners: Array
    """The column that each of the first vectors holds."""
    scales: Array
    columns: Array
    """The trial ball's, then the best one's."""
    terms: Array
    by_class: Ints
    spill: Ints

    @classmethod
    def of(cls, seed: int, n_rows: int, n_classes: int) -> "Bench":
        return cls(
            np.array([seed], np.uint64),
            np.zeros(SAMPLE, np.int64),
            np.zeros(SAMPLE, np.int64),
            np.zeros(SAMPLE, np.int64),
            np.zeros((_RESIDUALS + BROAD, SAMPLE), f32),
            np.zeros(_SLOTS, np.int64),
            np.zeros(_SLOTS, f32),
            np.zeros((2, BROAD), np.int64),
            np.zeros((_COVARIANCE + BROAD, BROAD), f32),
            np.zeros(n_classes, np.int32),
            np.empty(n_rows, np.int32),
        )


@kernel(inline=True)
def below(random: Array, limit: int) -> int:
    random[0] = random[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(((random[0] >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))  # type: ignore[return-value]


@kernel(inline=True)
def _between(random: Array, low: float, high: float) -> np.float32:
    return f32(low) + f32(below(random, 1 << 20)) * f32((high - low) / (1 << 20))


@kernel(inline=True)
def draw_sample(
    y: Ints, rows: Ints, start: int, size: int, stranger: int, width: int, bench: Bench
) -> int:
    """Sample a node, and return how many classes that holds. ``stranger`` ensures two."""
    n_kinds = 0
    for at in range(min(size, SAMPLE)):
        row = rows[start + at]
        if size > SAMPLE and at:
            row = rows[stranger if at == 1 else start + below(bench.random, size)]
        if not bench.by_class[y[row]]:
            bench.members[n_kinds] = 0
            n_kinds += 1
            bench.by_class[y[row]] = n_kinds
        bench.sample[at], bench.kinds[at] = as_int(row) * width, bench.by_class[y[row]] - 1
        bench.members[bench.kinds[at]] |= 1 << at
        bench.spill[at] = y[row]
    for at in range(min(size, SAMPLE)):
        bench.by_class[bench.spill[at]] = 0
    for at in range(SAMPLE):
        bench.vectors[_PRESENT, at] = at < size
    for slot in range(_SLOTS):
        bench.owners[slot] = -1
    return n_kinds


@kernel(inline=True)
def _gather(cells: Array, column: int, m: int, bench: Bench) -> int:
    """The vector that holds a column of the sample."""
    slot = column & (_SLOTS - 1)
    if bench.owners[slot] != column:
        bench.owners[slot], bench.scales[slot] = column, 0
        for at in range(m):
            bench.vectors[slot, at] = cells[np.uint64(bench.sample[at] + column)]
    return slot


@kernel(inline=True)
def _mean(vectors: Array, values: int, weights: int, m: int, count: int) -> np.float32:
    total = spread(0)
    for at in range(0, m, LANES):
        total += load(vectors, values * SAMPLE + at) * load(vectors, weights * SAMPLE + at)
    return sum_of(total) / f32(count)  # type: ignore[no-any-return]


@kernel(inline=True)
def _local_scale(slot: int, m: int, bench: Bench) -> np.float32:
    """Balls are round in the node's own units: one over each column's spread there."""
    if bench.scales[slot] == 0:
        mean, total = _mean(bench.vectors, slot, _PRESENT, m, m), spread(0)
        for at in range(0, m, LANES):
            offset = load(bench.vectors, slot * SAMPLE + at) - mean
            total = add_square(total, offset * load(bench.vectors, _PRESENT * SAMPLE + at))
        bench.scales[slot] = f32(1) / np.sqrt(sum_of(total) / f32(m) + _SPREAD_FLOOR)
    return bench.scales[slot]  # type: ignore[no-any-return]


@kernel(inline=True)
def _add_term(
    vectors: Array, slot: int, centre: np.float32, scale: np.float32, first: bool, m: int
) -> None:
    for at in range(0, m, LANES):
        total = spread(0) if first else load(vectors, _DISTANCE * SAMPLE + at)
        term = (load(vectors, slot * SAMPLE + at) - centre) * scale
        store(vectors, _DISTANCE * SAMPLE + at, add_square(total, term))


@kernel(inline=True)
def _purity(radius: np.float32, m: int, n_kinds: int, bench: Bench) -> np.float32:
    """Gini's measure of the split at this radius, higher for better; zero if it parts nothing."""
    inside = 0
    for at in range(0, m, LANES):
        inside |= at_most(load(bench.vectors, _DISTANCE * SAMPLE + at), radius) << at
    n_inside = squares_inside = squares_outside = 0
    for kind in range(n_kinds):
        held, left = (
            count_bits(bench.members[kind] & inside),
            count_bits(bench.members[kind] & ~inside),
        )
        n_inside += held
        squares_inside += held * held
        squares_outside += left * left
    n_outside = m - n_inside
    both = squares_inside * n_outside + squares_outside * n_inside
    return f32(both) / f32(max(n_inside * n_outside, 1))


@kernel(inline=True)
def _draw_pair(m: int, bench: Bench) -> tuple[int, int]:
    """Two sampled rows of different classes."""
    a, skip = below(bench.random, m), below(bench.random, m)
    others = ~bench.members[bench.kinds[a]] & np.int64(~np.uint64(0) >> np.uint64(SAMPLE - m))
    later = others & (-1 << skip)
    return a, first_bit(later if later else others)


@kernel(inline=True)
def _draw_columns(cells: Array, a: int, b: int, wanted: int, deck: Ints, bench: Bench) -> int:
    """Up to ``wanted`` columns in which two rows differ, each with a vector of its own."""
    found = used = 0
    for _ in range(3 * wanted + 6):
        column = as_int(deck[below(bench.random, len(deck))])
        differs = (
            cells[np.uint64(bench.sample[a] + column)] != cells[np.uint64(bench.sample[b] + column)]
        )
        slot_bit = (as_int(differs) << (column & (_SLOTS - 1))) & ~used
        bench.columns[0, found] = column
        found, used = found + (slot_bit != 0), used | slot_bit
        if found == wanted:
            break
    return found


@kernel()
def choose_columns(
    cells: Array, m: int, n_kinds: int, n_terms: int, trials: int, deck: Ints, bench: Bench
) -> tuple[int, int, int]:
    """Try random balls, each around one row and away from a row of another class.

    Returns the best one's number of columns, or 0, and its two rows.
    """
    best, best_count, best_a, best_b = f32(0), 0, 0, 0
    for _ in range(min(trials, 2 * m - 3)):
        a, b = _draw_pair(m, bench)
        wanted = 2 + below(bench.random, n_terms - 1) if n_terms > 1 else 1
        count = _draw_columns(cells, a, b, wanted, deck, bench)
        behind, across = _between(bench.random, 0.0, 1.5), _between(bench.random, 0.3, 0.7)
        radius = f32(0)
        for term in range(count):
            slot = _gather(cells, bench.columns[0, term], m, bench)
            gap = bench.vectors[slot, a] - bench.vectors[slot, b]
            scale = _local_scale(slot, m, bench) if count > 1 else f32(1) / abs(gap)
            _add_term(
                bench.vectors, slot, bench.vectors[slot, a] + behind * gap, scale, term == 0, m
            )
            radius = add_square(radius, (behind + across) * gap * scale)
        purity = _purity(radius, m, n_kinds, bench) if count else f32(0)
        if purity > best:
            best, best_count, best_a, best_b = purity, count, a, b
            for term in range(count):
                bench.columns[1, term] = bench.columns[0, term]
    return best_count, best_a, best_b


@kernel()
def discriminate(cells: Array, m: int, count: int, a: int, b: int, bench: Bench) -> None:
    """Aim the ball along Fisher's discriminant between the classes of rows ``a`` and ``b``."""
    vectors, terms = bench.vectors, bench.terms
    n_first, n_second = (
        count_bits(bench.members[bench.kinds[a]]),
        count_bits(bench.members[bench.kinds[b]]),
    )
    for at in range(SAMPLE if m > LANES else LANES):
        vectors[_FIRST, at] = (bench.kinds[at] == bench.kinds[a]) & (at < m)
        vectors[_SECOND, at] = (bench.kinds[at] == bench.kinds[b]) & (at < m)
    trace = length = f32(1e-30)
    for term in range(count):
        slot = _gather(cells, bench.columns[1, term], m, bench)
        first, second = (
            _mean(vectors, slot, _FIRST, m, n_first),
            _mean(vectors, slot, _SECOND, m, n_second),
        )
        scale = terms[SCALE, term] = _local_scale(slot, m, bench)
        for at in range(0, m, LANES):
            values = load(vectors, slot * SAMPLE + at)
            residuals = (values - first) * load(vectors, _FIRST * SAMPLE + at)
            residuals += (values - second) * load(vectors, _SECOND * SAMPLE + at)
            store(vectors, (_RESIDUALS + term) * SAMPLE + at, residuals * scale)
        for other in range(term + 1):
            terms[_COVARIANCE + other, term] = _mean(
                vectors, _RESIDUALS + term, _RESIDUALS + other, m, 1
            )
        terms[_START, term], terms[GAP, term] = first, first - second
        terms[_DIRECTION, term] = (first - second) * scale
        trace += terms[_COVARIANCE + term, term]
        length = add_square(length, terms[_DIRECTION, term])
    ridge = trace / f32(count) * f32(_RIDGE + _RIDGE_ROWS / (n_first + n_second)) + f32(1e-6)
    for term in range(count):  # Gaussian elimination on the upper triangle
        inverse = f32(1) / (terms[_COVARIANCE + term, term] + ridge)
        terms[_COVARIANCE + term, term] = inverse
        for lower in range(term + 1, count):
            factor = terms[_COVARIANCE + term, lower] * inverse
            terms[_DIRECTION, lower] -= factor * terms[_DIRECTION, term]
            for other in range(lower, count):
                terms[_COVARIANCE + lower, other] -= factor * terms[_COVARIANCE + term, other]
    solved_length = f32(1e-30)
    for term in range(count - 1, -1, -1):
        for other in range(term + 1, count):
            terms[_DIRECTION, term] -= terms[_COVARIANCE + term, other] * terms[_DIRECTION, other]
        terms[_DIRECTION, term] *= terms[_COVARIANCE + term, term]
        solved_length = add_square(solved_length, terms[_DIRECTION, term])
    for term in range(count):
        terms[_DIRECTION, term] *= np.sqrt(length / solved_length) / terms[SCALE, term]


@kernel()
def place_ball(
    cells: Array,
    m: int,
    n_kinds: int,
    count: int,
    a: int,
    b: int,
    aimed: bool,
    balls: Array,
    bits: Array,
    ball: int,
    bench: Bench,
) -> np.float32:
    """Write the ball, with the best of a few radii. Returns its purity."""
    vectors, terms = bench.vectors, bench.terms
    behind = _between(bench.random, 6.0, 20.0) if aimed else _between(bench.random, 0.0, 1.5)
    across, radius = _between(bench.random, 0.3, 0.7), f32(0)
    for term in range(count):
        column, at = bench.columns[1, term], ball + TERMS + 2 * term
        slot = _gather(cells, column, m, bench)
        if not aimed:
            gap = terms[GAP, term] = terms[_DIRECTION, term] = vectors[slot, a] - vectors[slot, b]
            terms[_START, term] = vectors[slot, a]
            terms[SCALE, term] = _local_scale(slot, m, bench) if count > 1 else f32(1) / abs(gap)
        balls[at] = terms[SCALE, term]
        bits[at] = (bits[at] >> 16 << 16) | column
        start, gap = terms[_START, term], terms[GAP, term]
        centre = start - f32(0.5) * gap + (behind + f32(0.5)) * terms[_DIRECTION, term]
        balls[at + 1] = centre
        _add_term(vectors, slot, centre, balls[at], term == 0, m)
        radius = add_square(radius, (start - across * gap - centre) * balls[at])
    best, first_radius = _purity(radius, m, n_kinds, bench), radius
    for trial in range(min(16, 2 * m) if m > (24 if aimed else 3) else 0):
        other = first_radius if trial & 1 else vectors[_DISTANCE, below(bench.random, m)]
        candidate = f32(0.5) * (vectors[_DISTANCE, below(bench.random, m)] + other)
        purity = _purity(candidate, m, n_kinds, bench)
        best, radius = max(purity, best), candidate if purity > best else radius
    balls[ball + RADIUS] = radius
    return best
