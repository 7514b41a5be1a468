"""Growing one tree: each node gets a ball, and its rows go inside or outside."""

from typing import NamedTuple, Self

import attrs
import numpy as np

from covering_core import Array, ClassCounts, Ints, kernel
from covering_spheres import tuning
from covering_spheres.forest.balls import (
    BROAD,
    CHILD,
    RADIUS,
    SCALE,
    SHARP,
    TERM_WORDS,
    TERMS,
    ball_words,
    is_outside,
    write_term,
)
from covering_spheres.forest.descent import PackedTree
from covering_spheres.forest.discriminant import FISHER, TINY, Fisher, aim_along_discriminant
from covering_spheres.forest.sample import SAMPLE, Sample, TreeData, draw_sample, gini_gain
from covering_spheres.forest.splitting import (
    SPLIT,
    Split,
    aim_along_gap,
    best_radius,
    choose_columns,
    place_ball,
)
from covering_spheres.rng import new_state, random_below, random_within
from covering_spheres.simd import MASK_BITS, add_square, as_int

f32 = np.float32


class SplitSettings(NamedTuple):
    """How a tree's nodes look for their balls."""

    max_terms: int
    n_trials: int
    column_pool: Ints


class Workspace(NamedTuple):
    """What a node works in, since a kernel cannot allocate."""

    rng: Array
    sample: Sample
    split: Split
    fisher: Fisher
    by_label: Ints
    """Zeros between uses."""
    outside_rows: Ints

    @classmethod
    def of(cls, *, n_rows: int, n_classes: int, rng: np.random.Generator) -> Self:
        return cls(
            rng=new_state(rng),
            sample=np.zeros(1, SAMPLE)[0],
            split=np.zeros(1, SPLIT)[0],
            fisher=np.zeros(1, FISHER)[0],
            by_label=np.zeros(n_classes, np.int32),
            outside_rows=np.empty(n_rows, np.int32),
        )


class _Splits(NamedTuple):
    """What splitting nodes writes."""

    balls: Array
    bits: Array
    gains: Array


class _Nodes(NamedTuple):
    """Node ``n`` owns the rows from ``spans[n, 0]`` to ``spans[n, 1]``."""

    spans: Ints
    links: Ints
    starts: Ints
    """With ``classes`` and ``counts``, each leaf's rows by class, as in ``ClassCounts``."""
    classes: Ints
    counts: Ints


@attrs.frozen(eq=False, kw_only=True)
class Tree:
    """One grown tree, breadth first."""

    max_terms: int
    balls: Array
    """Balls by words."""
    links: Ints
    """The word at which each node's ball starts, or -1 for a leaf."""
    counts: ClassCounts
    gains: Array
    """Each column's share of the Gini gains that beat chance."""

    def packed(self) -> PackedTree:
        balls, leaves = self.balls.ravel(), ~np.arange(len(self.links), dtype=np.int32)
        links = np.where(self.links < 0, leaves, self.links)
        return PackedTree(balls, balls.view(np.uint32), links, self.max_terms)

    def compact(self) -> tuple[Array, Array, Array]:
        """The ``n_terms``, ``squared_radii`` and ``terms`` that a ``Forest`` stores."""
        terms = self.balls[:, TERMS:].reshape(-1, TERM_WORDS)
        used = terms[:, SCALE] != 0
        n_terms = np.zeros(len(self.links), np.uint8)
        used_by_ball = used.reshape(-1, self.max_terms).view(np.uint8)
        n_terms[self.links >= 0] = np.einsum("bt->b", used_by_ball)
        return n_terms, self.balls[:, RADIUS].copy(), terms.compress(used, axis=0)


def grow_tree(
    table: TreeData, rows: Ints, n_classes: int, settings: SplitSettings, rng: np.random.Generator
) -> Tree:
    """Grow a tree on these rows of the table. It reorders them."""
    n_rows, n_words = len(rows), ball_words(settings.max_terms)
    balls = np.empty(n_rows * n_words, np.float32)
    splits = _Splits(balls=balls, bits=balls.view(np.uint32), gains=np.zeros(table.n_columns))
    nodes = _Nodes(
        spans=np.empty((2 * n_rows, 2), np.int32),
        links=np.empty(2 * n_rows, np.int32),
        starts=np.empty(2 * n_rows, np.int32),
        classes=np.empty(n_rows, np.int32),
        counts=np.empty(n_rows, np.int32),
    )
    workspace = Workspace.of(n_rows=n_rows, n_classes=n_classes, rng=rng)
    n_nodes = _grow_nodes(table, rows, settings, workspace, splits, nodes)
    n_entries = nodes.starts[n_nodes]
    return Tree(
        max_terms=settings.max_terms,
        balls=balls.reshape(-1, n_words)[: n_nodes // 2],
        links=nodes.links[:n_nodes],
        counts=ClassCounts(
            starts=nodes.starts[: n_nodes + 1].copy(),
            classes=nodes.classes[:n_entries].copy(),
            counts=nodes.counts[:n_entries].copy(),
            n_classes=n_classes,
        ),
        gains=splits.gains,
    )


@kernel()
def _grow_nodes(
    table: TreeData,
    all_rows: Ints,
    settings: SplitSettings,
    workspace: Workspace,
    splits: _Splits,
    nodes: _Nodes,
) -> int:
    """Split nodes, breadth first, until each is pure, has too few cases, or has equal rows.

    Returns the number of nodes. The attempts stay in this kernel because numba optimises a callee
    again within each caller, so one more level of calls would slow the first fit by a tenth.
    """
    (rng, sample, split, _, by_label, outside_rows), spans = workspace, nodes.spans
    spans[0, 0], spans[0, 1], nodes.starts[0] = 0, len(all_rows), 0
    node, n_nodes, n_words = as_int(0), as_int(1), TERMS + TERM_WORDS * settings.max_terms
    is_tiny = len(table.y) < tuning.MIN_ROWS_TO_HIDE
    while node < n_nodes:
        rows, ball = all_rows[spans[node, 0] : spans[node, 1]], n_nodes // 2 * n_words
        other_class = _first_of_other_class(table.y, rows)
        is_pure, n_inside = other_class == len(rows), as_int(0)
        is_leaf = is_pure or not (is_tiny or _has_three_cases(table.cases, rows))
        for attempt in range(0 if is_leaf else tuning.SPLIT_ATTEMPTS + 1):
            for word in range(n_words):
                splits.bits[ball + word] = 0
            if attempt < tuning.SPLIT_ATTEMPTS:
                draw_sample(table, rows, other_class, rng, by_label, sample)
                purity = _fit_ball(table.cells, attempt == 0, settings, workspace, splits, ball)
                if purity == 0:
                    continue
                _credit_columns(purity, len(rows), node == 0, sample, split, splits.gains)
            elif not _isolate_value(table, rows, rng, split, splits, ball):
                break
            if split.n_terms == SHARP:  # a constant lets the compiler unroll the test
                n_inside = _partition(table, rows, splits, ball, as_int(SHARP), outside_rows)
            else:
                n_inside = _partition(table, rows, splits, ball, as_int(BROAD), outside_rows)
            if 0 < n_inside < len(rows):
                break
        if 0 < n_inside < len(rows):
            splits.bits[ball + CHILD] = n_nodes
            _record_branch(node, ball, n_nodes, n_inside, nodes)
            n_nodes += 2
        else:
            _record_leaf(node, table.y, rows, is_pure, by_label, nodes)
        node += 1
    return n_nodes


@kernel(inline=True)
def _first_of_other_class(y: Ints, rows: Ints) -> int:
    """The position of the first row whose class is not that of ``rows[0]``, or else their count."""
    at = 1
    while at < len(rows) and y[rows[at]] == y[rows[0]]:
        at += 1
    return at


@kernel(inline=True)
def _has_three_cases(cases: Ints, rows: Ints) -> bool:
    """A ball between two cases would give both away."""
    first = second = cases[rows[0]]
    for at in range(1, len(rows)):
        case = cases[rows[at]]
        if case != first and case != second:
            if second != first:
                return True
            second = case
    return False


@kernel(inline=True)
def _fit_ball(
    cells: Array,
    may_aim: bool,
    settings: SplitSettings,
    workspace: Workspace,
    splits: _Splits,
    ball: int,
) -> np.float32:
    """Write the best ball found for the sample. Returns its purity: zero if it parts nothing."""
    (max_terms, n_trials, pool), (rng, sample, split, fisher, _, _) = settings, workspace
    choose_columns(cells, max_terms, n_trials, pool, rng, sample, split)
    if not split.n_terms:
        return f32(0)
    if may_aim and split.n_terms > 1 and sample.n_rows >= tuning.MIN_ROWS_TO_AIM:
        aim_along_discriminant(cells, sample, split, fisher)
        setbacks, min_rows = tuning.AIMED_SETBACK, as_int(tuning.MIN_ROWS_TO_TRY_AIMED_RADII)
    else:
        aim_along_gap(cells, sample, split)
        setbacks, min_rows = tuning.SETBACK, as_int(tuning.MIN_ROWS_TO_TRY_RADII)
    setback, crossing = random_within(rng, setbacks), random_within(rng, tuning.CROSSING)
    first = place_ball(cells, setback, crossing, sample, split, splits.balls, splits.bits, ball)
    splits.balls[ball + RADIUS], purity = best_radius(first, min_rows, rng, sample)
    return purity


@kernel(inline=True)
def _credit_columns(
    purity: np.float32, n_rows: int, is_root: bool, sample: Sample, split: Split, gains: Array
) -> None:
    """Share the gain over chance among a ball's columns, by their parts of the squared gap."""
    over_chance = gini_gain(purity, sample) - tuning.CHANCE_GAIN
    if over_chance > 0 or is_root:
        gain = f32(np.maximum(over_chance, tuning.MIN_CREDITED_GAIN) * n_rows / sample.n_rows)
        gap_squared = TINY
        for term in range(split.n_terms):
            gap_squared = add_square(gap_squared, split.gap[term] * split.scales[term])
        for term in range(split.n_terms):
            share = (split.gap[term] * split.scales[term]) ** 2 / gap_squared
            gains[split.columns[term]] += gain * share


@kernel(inline=True)
def _isolate_value(
    table: TreeData, rows: Ints, rng: Array, split: Split, splits: _Splits, ball: int
) -> bool:
    """The last resort: a ball around one value of the first row, halfway to another row's.

    False if all the rows are the same.
    """
    cells, n_columns, _, _ = table
    first_start, shift = as_int(rows[0]) * n_columns, random_below(rng, n_columns)
    for at in range(1, len(rows)):
        for step in range(n_columns):
            column = (step + shift) % n_columns
            centre = cells[first_start + column]
            gap = cells[as_int(rows[at]) * n_columns + column] - centre
            if gap != 0:
                split.n_terms, splits.balls[ball + RADIUS] = 1, 0.5 * 0.5
                scale = f32(1) / abs(gap)
                write_term(splits.balls, splits.bits, ball + TERMS, column, scale, centre)
                return True
    return False


@kernel(inline=True)
def _partition(
    table: TreeData, rows: Ints, splits: _Splits, ball: int, max_terms: int, outside_rows: Ints
) -> int:
    """Move the rows inside the ball to the front, keeping their order. Returns how many."""
    (cells, n_columns, _, _), (balls, bits, _) = table, splits
    n_inside, n_outside, one = np.uint64(0), np.uint64(0), np.uint64(1)
    for first in range(0, len(rows), MASK_BITS):
        # Test a batch before moving it: a store whose address waits on a test stalls later loads.
        n_batch, outside = np.uint64(min(MASK_BITS, len(rows) - first)), np.uint64(0)
        for bit in range(n_batch):
            row_start = as_int(rows[np.uint64(first) + bit]) * n_columns
            outside |= np.uint64(is_outside(cells, row_start, balls, bits, ball, max_terms)) << bit
        for bit in range(n_batch):
            rows[n_inside] = outside_rows[n_outside] = rows[np.uint64(first) + bit]
            n_inside += ~outside >> bit & one
            n_outside += outside >> bit & one
    for at in range(as_int(n_outside)):
        rows[n_inside + np.uint64(at)] = outside_rows[np.uint64(at)]
    return as_int(n_inside)


@kernel(inline=True)
def _record_branch(node: int, ball: int, child: int, n_inside: int, nodes: _Nodes) -> None:
    """Link a node to its ball, and hand its rows to ``child`` and the node after that."""
    spans = nodes.spans
    start, end = spans[node, 0], spans[node, 1]
    spans[child, 0], spans[child, 1] = start, start + n_inside
    spans[child + 1, 0], spans[child + 1, 1] = start + n_inside, end
    nodes.links[node], nodes.starts[node + 1] = ball, nodes.starts[node]


@kernel(inline=True)
def _record_leaf(
    node: int, y: Ints, rows: Ints, is_pure: bool, by_label: Ints, nodes: _Nodes
) -> None:
    """Append a count for each class among the leaf's rows."""
    entry = as_int(nodes.starts[node])
    if is_pure:
        nodes.classes[entry], nodes.counts[entry] = y[rows[0]], len(rows)
        entry += 1
    else:
        for at in range(len(rows)):
            by_label[y[rows[at]]] += 1
        for label in range(len(by_label)):
            if by_label[label]:
                nodes.classes[entry], nodes.counts[entry] = label, by_label[label]
                entry, by_label[label] = entry + 1, 0
    nodes.links[node], nodes.starts[node + 1] = -1, entry
