"""The sample of a node's rows on which its ball is chosen.

A sample has at most 64 rows, so a set of them is the bits of one word, and a class count is one
instruction. It is a numpy record, which kernels hand to each other as a single pointer.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from covering_core import Array, Ints, kernel
from covering_spheres import tuning
from covering_spheres.rng import random_below
from covering_spheres.simd import (
    LANES,
    add_square,
    as_int,
    broadcast,
    load,
    mask_at_most,
    popcount,
    reduce_sum,
    store,
)

f32 = np.float32

SAMPLE_ROWS = 64
CACHE_SLOTS = 64
"""Column ``c`` is cached in slot ``c % CACHE_SLOTS``, so a set of slots is one word too."""

Sample: TypeAlias = Any
SAMPLE = np.dtype(
    [
        ("n_rows", np.int64),
        ("n_classes", np.int64),  # those present, numbered as they were met
        ("labels", np.int64, SAMPLE_ROWS),  # by class: its label in the table
        ("members", np.int64, SAMPLE_ROWS),  # by class: the set of its rows
        ("row_starts", np.int64, SAMPLE_ROWS),  # by row: where it starts in the flat cells
        ("classes", np.int64, SAMPLE_ROWS),  # by row
        ("present", f32, SAMPLE_ROWS),  # by row: 1, and 0 past the last
        ("distances", f32, SAMPLE_ROWS),  # by row: squared, from the centre being tried
        ("columns", np.int64, CACHE_SLOTS),  # by slot: the column held, or -1
        ("scales", f32, CACHE_SLOTS),  # by slot: its local scale, or 0 until that is needed
        ("values", f32, (CACHE_SLOTS, SAMPLE_ROWS)),  # by slot and row
    ]
)


class TreeData(NamedTuple):
    """The training rows as kernels read them."""

    cells: Array
    """``Z``, flat."""
    n_columns: int
    y: Ints
    cases: Ints


@kernel(inline=True)
def draw_sample(
    table: TreeData, rows: Ints, other_class: int, rng: Array, by_label: Ints, sample: Sample
) -> None:
    """Take all of a node's rows, or else draw some, with replacement.

    ``rows[0]`` and ``rows[other_class]`` are always taken, so that there are two classes.
    ``by_label`` is zeros, before and after.
    """
    n_rows, n_classes = min(len(rows), SAMPLE_ROWS), 0
    for at in range(n_rows):
        row = rows[at]
        if len(rows) > SAMPLE_ROWS and at:
            row = rows[other_class if at == 1 else random_below(rng, len(rows))]
        label = table.y[row]
        if not by_label[label]:
            sample.labels[n_classes], sample.members[n_classes] = label, 0
            n_classes += 1
            by_label[label] = n_classes
        own_class = by_label[label] - 1
        sample.row_starts[at], sample.classes[at] = as_int(row) * table.n_columns, own_class
        sample.members[own_class] |= 1 << at
    sample.n_rows, sample.n_classes = n_rows, n_classes
    for each in range(n_classes):
        by_label[sample.labels[each]] = 0
    for at in range(SAMPLE_ROWS):
        sample.present[at] = at < n_rows
    for slot in range(CACHE_SLOTS):
        sample.columns[slot] = -1


@kernel(inline=True)
def cache_column(cells: Array, column: int, sample: Sample) -> int:
    """The slot that now holds a column's values."""
    slot = column & (CACHE_SLOTS - 1)
    if sample.columns[slot] != column:
        sample.columns[slot], sample.scales[slot] = column, 0
        for at in range(sample.n_rows):
            sample.values[slot, at] = cells[np.uint64(sample.row_starts[at] + column)]
    return slot


@kernel(inline=True)
def dot(a: Array, b: Array, n_rows: int) -> np.float32:
    """The sum of products over the sampled rows. One of the two must be zero past them."""
    total = broadcast(0)
    for at in range(0, n_rows, LANES):
        total += load(a, at) * load(b, at)
    return reduce_sum(total)  # type: ignore[no-any-return]


@kernel(inline=True)
def local_scale(slot: int, sample: Sample) -> np.float32:
    """Balls are round in the node's own units: one over each column's deviation there."""
    if sample.scales[slot] == 0:
        values, n_rows = sample.values[slot], sample.n_rows
        mean, squares = dot(values, sample.present, n_rows) / f32(n_rows), broadcast(0)
        for at in range(0, n_rows, LANES):
            squares = add_square(squares, (load(values, at) - mean) * load(sample.present, at))
        variance = reduce_sum(squares) / f32(n_rows)
        sample.scales[slot] = f32(1) / np.sqrt(variance + f32(tuning.VARIANCE_FLOOR))
    return sample.scales[slot]  # type: ignore[no-any-return]


@kernel(inline=True)
def add_to_distances(
    term: int, slot: int, centre: np.float32, scale: np.float32, sample: Sample
) -> None:
    """Add one term of a ball to each row's squared distance. Term 0 starts afresh."""
    for at in range(0, sample.n_rows, LANES):
        so_far = load(sample.distances, at) if term else broadcast(0)
        offset = (load(sample.values, slot * SAMPLE_ROWS + at) - centre) * scale
        store(sample.distances, at, add_square(so_far, offset))


@kernel(inline=True)
def split_purity(squared_radius: np.float32, sample: Sample) -> np.float32:
    """Over both sides, the squared class counts over the rows; zero if a side is empty.

    The higher this is, the lower the split's Gini impurity.
    """
    inside = 0
    for at in range(0, sample.n_rows, LANES):
        inside |= mask_at_most(load(sample.distances, at), squared_radius) << at
    n_inside = squares_inside = squares_outside = 0
    for each in range(sample.n_classes):
        members = sample.members[each]
        class_inside, class_outside = popcount(members & inside), popcount(members & ~inside)
        n_inside += class_inside
        squares_inside += class_inside * class_inside
        squares_outside += class_outside * class_outside
    n_outside = sample.n_rows - n_inside
    numerator = squares_inside * n_outside + squares_outside * n_inside
    return f32(numerator) / f32(max(n_inside * n_outside, 1))


@kernel(inline=True)
def gini_gain(purity: np.float32, sample: Sample) -> np.float32:
    """How much a split's purity exceeds that of the whole sample."""
    for each in range(sample.n_classes):
        purity -= f32(popcount(sample.members[each]) ** 2 / sample.n_rows)
    return purity
