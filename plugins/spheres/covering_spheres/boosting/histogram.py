"""Choosing a tree's splits, a level at a time, from histograms of the sampled rows.

A node's histogram is bins by candidates by quads, summed along the bins, so that a vector holds
the left sides of four candidates' splits. Only the smaller child of a split is counted: the other
is what remains of its parent.
"""

from typing import NamedTuple, Self

import numpy as np

from covering_core import Array, Ints, kernel
from covering_spheres import tuning
from covering_spheres.boosting.isotonic import has_direction
from covering_spheres.boosting.sampling import Sample
from covering_spheres.boosting.trees import DEPTH, LEAVES
from covering_spheres.simd import (
    LANES,
    QUAD,
    aligned_zeros,
    as_int,
    broadcast,
    last_of_quad,
    load,
    load_quad,
    store,
    where_above,
)

f32 = np.float32
_LEAST_GAIN = f32(1e-6)
SPLIT = np.dtype([("candidate", np.int64), ("bin", np.int64), ("gain", np.float64)])


class Histograms(NamedTuple):
    """The nodes of a level that hold sampled rows, in no order."""

    spans: Array
    """Each node's start and end in ``order``."""
    order: Ints
    spare: Ints
    histograms: Array
    gains: Array
    """Laid out like one histogram: each split's gain over all nodes, by direction."""
    signs: Array
    """Candidates by quads: the way that a split must move the scores, or zero for any."""

    @classmethod
    def empty(cls, n_rows: int, n_candidates: int, n_bins: int) -> Self:
        size = n_bins * n_candidates * QUAD
        return cls(
            spans=np.zeros((LEAVES // 2, 2), np.int64),
            order=np.zeros(n_rows + 1, np.int32),
            spare=np.zeros(n_rows + 1, np.int32),
            histograms=aligned_zeros(LEAVES // 2, size),
            gains=aligned_zeros(size),
            signs=aligned_zeros(n_candidates, QUAD),
        )


@kernel(inline=True)
def _count(sample: Sample, width: int, rows: Ints, histogram: Array) -> None:
    line = QUAD * width
    for at in range(0, len(histogram), LANES):
        store(histogram, at, broadcast(0))
    for row in rows:
        quad, cells = load_quad(sample.quads, QUAD * row), sample.cells[row * width :]
        for first in range(0, width, QUAD):
            for offset in range(QUAD):  # a constant, so that the loop is unrolled
                at = QUAD * (first + offset) + line * cells[np.uint64(first + offset)]
                store(histogram, at, load_quad(histogram, at) + quad)
    for at in range(line, len(histogram), LANES):
        store(histogram, at, load(histogram, at) + load(histogram, at - line))


@kernel(inline=True)
def _add_gains(histogram: Array, width: int, signs: Array, is_signed: bool, gains: Array) -> None:
    """Newton's gain, squared residuals over hessians, of one node's every split. One that goes
    against its sign gains nothing there."""
    line, ridge = QUAD * width, f32(tuning.SPLIT_RIDGE)
    last_line = len(histogram) - line
    for first in range(0, line, LANES):
        whole = load(histogram, last_line + first)
        unsplit = whole * whole / (last_of_quad(whole) + ridge)
        for at in range(first, last_line, line):
            left = load(histogram, at)
            right = whole - left
            left_hessian, right_hessian = last_of_quad(left) + ridge, last_of_quad(right) + ridge
            both = left * left * right_hessian + right * right * left_hessian
            gain = both / (left_hessian * right_hessian) - unsplit
            if is_signed:
                against = (left * right_hessian - right * left_hessian) * load(signs, first)
                gain = where_above(against, 0, broadcast(0), gain)
            store(gains, at, load(gains, at) + gain)


@kernel(inline=True)
def _best_split(gains: Array, jitter: Array) -> tuple[int, int, float]:
    best, best_candidate, best_bin = f32(0), 0, 0
    for coarse_bin in range(len(gains) // (QUAD * len(jitter)) - 1):
        line = gains[QUAD * len(jitter) * coarse_bin :]
        for candidate in range(len(jitter)):
            at = QUAD * candidate
            gain = (line[at] + line[at + 1] + line[at + 2]) * jitter[candidate]
            if gain > best:
                best, best_candidate, best_bin = gain, candidate, coarse_bin
    return best_candidate, best_bin, float(best)


@kernel(inline=True)
def _partition(cells: Array, width: int, last_left: int, rows: Ints, spare: Ints) -> int:
    """Move the rows of the left side to the front, in order, and count them."""
    n_left = n_right = np.uint64(0)
    for row in rows:
        right = np.uint64(cells[np.uint64(row * width)] > last_left)
        rows[n_left] = spare[n_right] = row
        n_left, n_right = n_left + np.uint64(1) - right, n_right + right
    for at in range(n_right):
        rows[n_left + at] = spare[at]
    return as_int(n_left)


@kernel()
def choose_splits(
    sample: Sample, n_drawn: int, jitter: Array, nodes: Histograms, splits: Array
) -> int:
    """Write the best split of each level while one gains anything. Returns their number."""
    width, (spans, order, spare, histograms, gains, signs) = jitter.shape[1], nodes
    is_signed = has_direction(signs[:, 0])
    for at in range(n_drawn):
        order[at] = at
    spans[0, 0], spans[0, 1], n_nodes = 0, n_drawn, 1
    _count(sample, width, order[:n_drawn], histograms[0])
    for level in range(DEPTH):
        gains[:] = 0
        for node in range(n_nodes):
            if spans[node, 1] - spans[node, 0] > 1:
                _add_gains(histograms[node], width, signs, is_signed, gains)
        split = splits[level]
        split.candidate, split.bin, split.gain = _best_split(gains, jitter[level])
        if split.gain <= _LEAST_GAIN:
            return level
        for node in range(n_nodes if level < DEPTH - 1 else 0):
            start, end = spans[node, 0], spans[node, 1]
            cells = sample.cells[split.candidate :]
            middle = start + _partition(cells, width, split.bin, order[start:end], spare)
            if start < middle < end:
                low, high = (start, middle) if middle - start < end - middle else (middle, end)
                spans[n_nodes, 0], spans[n_nodes, 1], spans[node, as_int(high == end)] = (
                    low,
                    high,
                    middle,
                )
                parent, child = histograms[node], histograms[n_nodes]
                _count(sample, width, order[low:high], child)
                for at in range(0, len(parent), LANES):
                    store(parent, at, load(parent, at) - load(child, at))
                n_nodes += 1
    return DEPTH
