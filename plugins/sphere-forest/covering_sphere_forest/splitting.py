"""Growing one tree: each node spawns the ball that best parts the classes of its rows.

A node chooses on a sample of at most 64 rows, so a set of those rows is the bits of one word,
and a class count is one instruction.
"""

from typing import NamedTuple

import numpy as np

from covering_core import Array, Ints, kernel
from covering_sphere_forest.balls import BROAD, CHILD, COLUMN_BITS, RADIUS, SHARP, TERMS, is_outside
from covering_sphere_forest.lanes import (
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
_CHANCE_GAIN = 2.0
"""The Gini gain that the best of a few useless balls shows."""

# The rows of ``Bench.vectors`` after those that cache columns, and of ``Bench.terms``.
_SLOTS = 64
_PRESENT, _DISTANCE, _FIRST, _SECOND, _RESIDUALS = range(_SLOTS, _SLOTS + 5)
_SCALE, _GAP, _START, _DIRECTION, _COVARIANCE = range(5)


class Tree(NamedTuple):
    """Room for a tree. Node ``n`` owns ``rows[spans[n, 0]:spans[n, 1]]``."""

    balls: Array
    bits: Array
    links: Ints
    """Where each node's ball starts, or -1 for a leaf."""
    spans: Ints
    rows: Ints
    starts: Ints
    """With ``classes`` and ``counts``, each leaf's rows by class, as in ``ClassCounts``."""
    classes: Ints
    counts: Ints
    gains: Array
    """Each column's share of the gains that beat chance."""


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
            *np.zeros((3, SAMPLE), np.int64),
            np.zeros((_RESIDUALS + BROAD, SAMPLE), f32),
            np.zeros(_SLOTS, np.int64),
            np.zeros(_SLOTS, f32),
            np.zeros((2, BROAD), np.int64),
            np.zeros((_COVARIANCE + BROAD, BROAD), f32),
            np.zeros(n_classes, np.int32),
            np.empty(n_rows, np.int32),
        )


@kernel(inline=True)
def _below(random: Array, limit: int) -> int:
    random[0] = random[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(((random[0] >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))  # type: ignore[return-value]


@kernel(inline=True)
def _between(random: Array, low: float, high: float) -> np.float32:
    return f32(low) + f32(_below(random, 1 << 20)) * f32((high - low) / (1 << 20))


@kernel(inline=True)
def _draw_sample(
    y: Ints, rows: Ints, start: int, size: int, stranger: int, width: int, bench: Bench
) -> int:
    """Sample a node, and return how many classes that holds. ``stranger`` ensures two."""
    n_kinds = 0
    for at in range(min(size, SAMPLE)):
        row = rows[start + at]
        if size > SAMPLE and at:
            row = rows[stranger if at == 1 else start + _below(bench.random, size)]
        if not bench.by_class[y[row]]:
            bench.members[n_kinds] = 0
            n_kinds += 1
            bench.by_class[y[row]] = n_kinds
        bench.sample[at], bench.kinds[at] = np.int64(row) * width, bench.by_class[y[row]] - 1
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
    a, skip = _below(bench.random, m), _below(bench.random, m)
    others = ~bench.members[bench.kinds[a]] & np.int64(~np.uint64(0) >> np.uint64(SAMPLE - m))
    later = others & (-1 << skip)
    return a, first_bit(later if later else others)


@kernel(inline=True)
def _draw_columns(cells: Array, a: int, b: int, wanted: int, deck: Ints, bench: Bench) -> int:
    """Up to ``wanted`` columns in which two rows differ, each with a vector of its own."""
    found = used = 0
    for _ in range(3 * wanted + 6):
        column = np.int64(deck[_below(bench.random, len(deck))])
        differs = (
            cells[np.uint64(bench.sample[a] + column)] != cells[np.uint64(bench.sample[b] + column)]
        )
        slot_bit = (np.int64(differs) << (column & (_SLOTS - 1))) & ~used
        bench.columns[0, found] = column
        found, used = found + (slot_bit != 0), used | slot_bit
        if found == wanted:
            break
    return found


@kernel()
def _choose_columns(
    cells: Array, m: int, n_kinds: int, n_terms: int, trials: int, deck: Ints, bench: Bench
) -> tuple[int, int, int]:
    """Try random balls, each around one row and away from a row of another class.

    Returns the best one's number of columns, or 0, and its two rows.
    """
    best, best_count, best_a, best_b = f32(0), 0, 0, 0
    for _ in range(min(trials, 2 * m - 3)):
        a, b = _draw_pair(m, bench)
        wanted = 2 + _below(bench.random, n_terms - 1) if n_terms > 1 else 1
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
def _discriminate(cells: Array, m: int, count: int, a: int, b: int, bench: Bench) -> None:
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
        scale = terms[_SCALE, term] = _local_scale(slot, m, bench)
        for at in range(0, m, LANES):
            values = load(vectors, slot * SAMPLE + at)
            residuals = (values - first) * load(vectors, _FIRST * SAMPLE + at)
            residuals += (values - second) * load(vectors, _SECOND * SAMPLE + at)
            store(vectors, (_RESIDUALS + term) * SAMPLE + at, residuals * scale)
        for other in range(term + 1):
            terms[_COVARIANCE + other, term] = _mean(
                vectors, _RESIDUALS + term, _RESIDUALS + other, m, 1
            )
        terms[_START, term], terms[_GAP, term] = first, first - second
        terms[_DIRECTION, term] = (first - second) * scale
        trace += terms[_COVARIANCE + term, term]
        length = add_square(length, terms[_DIRECTION, term])
    ridge = trace / f32(count) * f32(_RIDGE + _RIDGE_ROWS / (n_first + n_second)) + f32(1e-6)
    for term in range(count):  # Gaussian elimination on the upper triangle
        inverse = f32(1) / (terms[_COVARIANCE + term, term] + ridge)
        terms[_COVARIANCE + term, term] = inverse
        for below in range(term + 1, count):
            factor = terms[_COVARIANCE + term, below] * inverse
            terms[_DIRECTION, below] -= factor * terms[_DIRECTION, term]
            for other in range(below, count):
                terms[_COVARIANCE + below, other] -= factor * terms[_COVARIANCE + term, other]
    solved_length = f32(1e-30)
    for term in range(count - 1, -1, -1):
        for other in range(term + 1, count):
            terms[_DIRECTION, term] -= terms[_COVARIANCE + term, other] * terms[_DIRECTION, other]
        terms[_DIRECTION, term] *= terms[_COVARIANCE + term, term]
        solved_length = add_square(solved_length, terms[_DIRECTION, term])
    for term in range(count):
        terms[_DIRECTION, term] *= np.sqrt(length / solved_length) / terms[_SCALE, term]


@kernel()
def _place_ball(
    cells: Array,
    m: int,
    n_kinds: int,
    count: int,
    a: int,
    b: int,
    aimed: bool,
    tree: Tree,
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
            gap = terms[_GAP, term] = terms[_DIRECTION, term] = vectors[slot, a] - vectors[slot, b]
            terms[_START, term] = vectors[slot, a]
            terms[_SCALE, term] = _local_scale(slot, m, bench) if count > 1 else f32(1) / abs(gap)
        tree.balls[at] = terms[_SCALE, term]
        tree.bits[at] = (tree.bits[at] >> 16 << 16) | column
        start, gap = terms[_START, term], terms[_GAP, term]
        centre = start - f32(0.5) * gap + (behind + f32(0.5)) * terms[_DIRECTION, term]
        tree.balls[at + 1] = centre
        _add_term(vectors, slot, centre, tree.balls[at], term == 0, m)
        radius = add_square(radius, (start - across * gap - centre) * tree.balls[at])
    best, first_radius = _purity(radius, m, n_kinds, bench), radius
    for trial in range(min(16, 2 * m) if m > (24 if aimed else 3) else 0):
        other = first_radius if trial & 1 else vectors[_DISTANCE, _below(bench.random, m)]
        candidate = f32(0.5) * (vectors[_DISTANCE, _below(bench.random, m)] + other)
        purity = _purity(candidate, m, n_kinds, bench)
        best, radius = max(purity, best), candidate if purity > best else radius
    tree.balls[ball + RADIUS] = radius
    return best


@kernel()
def _isolate(
    cells: Array, width: int, start: int, end: int, tree: Tree, ball: int, bench: Bench
) -> bool:
    """The last resort: a ball around one row's value. False if all the rows are the same."""
    first, shift = np.int64(tree.rows[start]) * width, _below(bench.random, width)
    for at in range(start + 1, end):
        for step in range(width):
            column = (step + shift) % width
            gap = cells[np.int64(tree.rows[at]) * width + column] - cells[first + column]
            if gap != 0:
                tree.balls[ball + RADIUS], tree.balls[ball + TERMS] = 0.25, f32(1) / abs(gap)
                tree.bits[ball + TERMS] = (tree.bits[ball + TERMS] >> 16 << 16) | column
                tree.balls[ball + TERMS + 1] = cells[first + column]
                return True
    return False


@kernel(inline=True)
def _partition(
    cells: Array, width: int, start: int, end: int, tree: Tree, ball: int, n_terms: int, spill: Ints
) -> int:
    """Move the rows inside the ball to the front, keeping their order. Returns where they end."""
    middle, spilled, one = np.uint64(start), np.uint64(0), np.uint64(1)
    for first in range(start, end, 64):
        # Test a batch before moving it: a store whose address waits on a test stalls later loads.
        batch, outside = np.uint64(min(64, end - first)), np.uint64(0)
        for bit in range(batch):
            row_start = np.int64(tree.rows[np.uint64(first) + bit]) * width
            outside |= (
                np.uint64(is_outside(cells, row_start, tree.balls, tree.bits, ball, n_terms)) << bit
            )
        for bit in range(batch):
            tree.rows[middle] = spill[spilled] = tree.rows[np.uint64(first) + bit]
            middle += ~outside >> bit & one
            spilled += outside >> bit & one
    for at in range(np.int64(spilled)):
        tree.rows[middle + np.uint64(at)] = spill[np.uint64(at)]
    return np.int64(middle)  # type: ignore[return-value]


@kernel(inline=True)
def _credit(gain: np.float32, count: int, tree: Tree, ball: int, bench: Bench) -> None:
    total = f32(1e-30)
    for term in range(count):
        total = add_square(total, bench.terms[_GAP, term] * bench.terms[_SCALE, term])
    for term in range(count):
        share = (bench.terms[_GAP, term] * bench.terms[_SCALE, term]) ** 2 / total
        tree.gains[tree.bits[ball + TERMS + 2 * term] & COLUMN_BITS] += gain * share


@kernel(inline=True)
def _count_leaf(
    y: Ints, start: int, end: int, pure: bool, entry: int, tree: Tree, bench: Bench
) -> int:
    if pure:
        tree.classes[entry], tree.counts[entry] = y[tree.rows[start]], end - start
        return entry + 1
    for at in range(start, end):
        bench.by_class[y[tree.rows[at]]] += 1
    for label in range(len(bench.by_class)):
        if bench.by_class[label]:
            tree.classes[entry], tree.counts[entry] = label, bench.by_class[label]
            entry, bench.by_class[label] = entry + 1, 0
    return entry


@kernel()
def grow_tree(
    cells: Array,
    width: int,
    y: Ints,
    n_terms: int,
    trials: int,
    deck: Ints,
    tree: Tree,
    bench: Bench,
) -> int:
    """Split nodes, breadth first, until each is pure or its rows are all the same.

    Columns are drawn from ``deck``. Returns the number of nodes.
    """
    rows, words = tree.rows, TERMS + 2 * n_terms
    tree.spans[0, 0], tree.spans[0, 1], tree.starts[0] = 0, len(rows), 0
    node, n_nodes = 0, 1
    while node < n_nodes:
        start, end = np.int64(tree.spans[node, 0]), np.int64(tree.spans[node, 1])
        stranger, ball, middle = start + 1, n_nodes // 2 * words, start
        while stranger < end and y[rows[stranger]] == y[rows[start]]:
            stranger += 1
        for attempt in range(4 if stranger < end else 0):
            for word in range(words):
                tree.bits[ball + word] = 0
            count = 1
            if attempt == 3:
                if not _isolate(cells, width, start, end, tree, ball, bench):
                    break
            else:
                m = min(end - start, SAMPLE)
                n_kinds = _draw_sample(y, rows, start, end - start, stranger, width, bench)
                count, a, b = _choose_columns(cells, m, n_kinds, n_terms, trials, deck, bench)
                aimed = count > 1 and m > 2 and attempt == 0
                if aimed:
                    _discriminate(cells, m, count, a, b, bench)
                gain = (
                    _place_ball(cells, m, n_kinds, count, a, b, aimed, tree, ball, bench)
                    if count
                    else f32(0)
                )
                if gain == 0:
                    continue
                for kind in range(n_kinds):
                    gain -= f32(count_bits(bench.members[kind]) ** 2 / m)
                if gain > _CHANCE_GAIN or node == 0:
                    _credit(
                        f32(max(gain - _CHANCE_GAIN, 0.01) * (end - start) / m),
                        count,
                        tree,
                        ball,
                        bench,
                    )
            if count == SHARP:
                middle = _partition(
                    cells, width, start, end, tree, ball, np.int64(SHARP), bench.spill
                )
            else:
                middle = _partition(
                    cells, width, start, end, tree, ball, np.int64(BROAD), bench.spill
                )
            if start < middle < end:
                break
        entry = np.int64(tree.starts[node])
        if start < middle < end:
            tree.links[node], tree.bits[ball + CHILD] = ball, n_nodes
            tree.spans[n_nodes, 0], tree.spans[n_nodes, 1] = start, middle
            tree.spans[n_nodes + 1, 0], tree.spans[n_nodes + 1, 1] = middle, end
            n_nodes += 2
        else:
            tree.links[node] = -1
            entry = _count_leaf(y, start, end, stranger == end, entry, tree, bench)
        node += 1
        tree.starts[node] = entry
    return n_nodes
