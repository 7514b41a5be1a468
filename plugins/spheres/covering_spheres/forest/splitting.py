"""Choosing the ball that best parts the classes of a node's sample.

A ball is built on two rows of different classes: it holds the anchor, and not the rival. Its
centre is set back behind the anchor, and its border crosses the gap between the two.

    centre <-- setback --> anchor <-- crossing --> border        rival
                           |<------------------ gap ------------->|

``choose_columns`` picks the pair and the columns. Then ``aim_along_gap``, or the discriminant,
gives the direction in which ``place_ball`` sets the centre back, and ``best_radius`` finishes.
"""

from typing import Any, TypeAlias

import numpy as np

from covering_core import Array, Ints, kernel
from covering_spheres import tuning
from covering_spheres.forest.balls import BROAD, TERM_WORDS, TERMS, write_term
from covering_spheres.forest.sample import (
    CACHE_SLOTS,
    SAMPLE_ROWS,
    Sample,
    add_to_distances,
    cache_column,
    local_scale,
    split_purity,
)
from covering_spheres.rng import random_below, random_within
from covering_spheres.simd import add_square, as_int, lowest_bit

f32 = np.float32
_JUST_OVER_HALF = f32(0.500002)
"""Of few values, many rows share a distance. Were that a radius, rounding would pick their side."""

Split: TypeAlias = Any
SPLIT = np.dtype(
    [
        ("anchor", np.int64),
        ("rival", np.int64),
        ("n_terms", np.int64),
        # The rest are by term.
        ("trial_columns", np.int64, BROAD),
        ("columns", np.int64, BROAD),
        ("scales", f32, BROAD),
        ("origin", f32, BROAD),  # the anchor, or the mean of its class
        ("gap", f32, BROAD),  # the origin less the rival, or less the mean of its class
        ("direction", f32, BROAD),  # towards the centre, and as long as the gap
    ],
    align=True,
)


@kernel(inline=True)
def _draw_pair(rng: Array, sample: Sample) -> tuple[int, int]:
    """An anchor, and the next row of another class from a random one on."""
    anchor, first = random_below(rng, sample.n_rows), random_below(rng, sample.n_rows)
    all_rows = np.int64(~np.uint64(0) >> np.uint64(SAMPLE_ROWS - sample.n_rows))
    rivals = all_rows & ~sample.members[sample.classes[anchor]]
    later = rivals & (-1 << first)
    return anchor, lowest_bit(later if later else rivals)


@kernel(inline=True)
def _draw_columns(
    cells: Array, row_starts: tuple[int, int], max_terms: int, pool: Ints, rng: Array, split: Split
) -> int:
    """Draw trial columns in which two rows differ, no two of one cache slot. Returns how many."""
    n_wanted = 2 + random_below(rng, max_terms - 1) if max_terms > 1 else 1
    (anchor_start, rival_start), n_found, used_slots = row_starts, 0, 0
    for _ in range(tuning.DRAWS_PER_TERM * n_wanted + tuning.SPARE_DRAWS):
        column = as_int(pool[random_below(rng, len(pool))])
        differs = cells[np.uint64(anchor_start + column)] != cells[np.uint64(rival_start + column)]
        # A column is always written and only sometimes counted: a branch would be mispredicted.
        new_slot = (as_int(differs) << (column & (CACHE_SLOTS - 1))) & ~used_slots
        split.trial_columns[n_found] = column
        n_found, used_slots = n_found + (new_slot != 0), used_slots | new_slot
        if n_found == n_wanted:
            break
    return n_found


@kernel()
def choose_columns(
    cells: Array,
    max_terms: int,
    n_trials: int,
    pool: Ints,
    rng: Array,
    sample: Sample,
    split: Split,
) -> None:
    """Keep the pair and the columns of the best of some random balls; no terms if none parts."""
    best_purity, split.n_terms = f32(0), 0
    for _ in range(min(n_trials, tuning.TRIALS_PER_ROW * (sample.n_rows - 2) + 1)):
        anchor, rival = _draw_pair(rng, sample)
        row_starts = sample.row_starts[anchor], sample.row_starts[rival]
        n_terms = _draw_columns(cells, row_starts, max_terms, pool, rng, split)
        setback, crossing = random_within(rng, tuning.SETBACK), random_within(rng, tuning.CROSSING)
        squared_radius = f32(0)
        for term in range(n_terms):
            slot = cache_column(cells, split.trial_columns[term], sample)
            origin = sample.values[slot, anchor]
            gap = origin - sample.values[slot, rival]
            scale = local_scale(slot, sample) if n_terms > 1 else f32(1) / abs(gap)
            add_to_distances(term, slot, origin + setback * gap, scale, sample)
            squared_radius = add_square(squared_radius, (setback + crossing) * gap * scale)
        purity = split_purity(squared_radius, sample) if n_terms else f32(0)
        if purity > best_purity:
            best_purity, split.n_terms, split.anchor, split.rival = purity, n_terms, anchor, rival
            for term in range(n_terms):
                split.columns[term] = split.trial_columns[term]


@kernel(inline=True)
def aim_along_gap(cells: Array, sample: Sample, split: Split) -> None:
    """Put the centre on the line through the rival and the anchor."""
    for term in range(split.n_terms):
        slot = cache_column(cells, split.columns[term], sample)
        origin = sample.values[slot, split.anchor]
        gap = origin - sample.values[slot, split.rival]
        split.origin[term], split.gap[term], split.direction[term] = origin, gap, gap
        split.scales[term] = local_scale(slot, sample) if split.n_terms > 1 else f32(1) / abs(gap)


@kernel(inline=True)
def place_ball(
    cells: Array,
    setback: np.float32,
    crossing: np.float32,
    sample: Sample,
    split: Split,
    balls: Array,
    bits: Array,
    ball: int,
) -> np.float32:
    """Write the ball's terms, and measure the sample. Returns the crossing's squared radius."""
    squared_radius = f32(0)
    for term in range(split.n_terms):
        column, origin, gap = split.columns[term], split.origin[term], split.gap[term]
        midpoint, border = origin - f32(0.5) * gap, origin - crossing * gap
        centre = midpoint + (setback + f32(0.5)) * split.direction[term]
        at = ball + TERMS + TERM_WORDS * term
        scale = write_term(balls, bits, at, column, split.scales[term], centre)
        add_to_distances(term, cache_column(cells, column, sample), centre, scale, sample)
        squared_radius = add_square(squared_radius, (border - centre) * scale)
    return squared_radius


@kernel(inline=True)
def best_radius(
    first: np.float32, min_rows: int, rng: Array, sample: Sample
) -> tuple[np.float32, np.float32]:
    """The best squared radius, and its purity. A sample of under ``min_rows`` keeps the first.

    The others are halfway from a random row: in turn, to another, and to the first radius.
    """
    n_rows, best, best_purity = sample.n_rows, first, split_purity(first, sample)
    n_trials = min(tuning.RADIUS_TRIALS, tuning.TRIALS_PER_ROW * n_rows)
    for trial in range(n_trials if n_rows >= min_rows else 0):
        other = first if trial & 1 else sample.distances[random_below(rng, n_rows)]
        candidate = _JUST_OVER_HALF * (sample.distances[random_below(rng, n_rows)] + other)
        purity = split_purity(candidate, sample)
        best, best_purity = candidate if purity > best_purity else best, max(purity, best_purity)
    return best, best_purity
