"""The grown forest: one ``CoverTree`` with many roots."""

from functools import cached_property
from itertools import pairwise

import attrs
import numpy as np

from covering_core import (
    Array,
    Ball,
    Box,
    CoverTree,
    Floats,
    Ints,
    Nearest,
    Shape,
    Vote,
    is_offsets,
    require,
    within,
)
from covering_spheres import calibration, walking
from covering_spheres.balls import BROAD, COLUMN_BITS, RADIUS, SHARP, TERMS, words_of
from covering_spheres.lanes import LANES
from covering_spheres.neighbours import Memory
from covering_spheres.units import Envelope, Units

_EVERYWHERE = float(np.finfo(np.float64).max)


def can_shrink(n_classes: int) -> bool:
    """Shrinking needs a share of every class in every leaf, which is only cheap for a few."""
    return n_classes <= LANES


def shrunk_shares(
    links: Ints, starts: Ints, classes: Ints, counts: Ints, strengths: Array
) -> Array:
    """One tree's class shares, as strengths by nodes by lanes."""
    shares = np.empty((len(strengths) + 1, len(links), LANES), np.float32)
    walking.shrink(
        links, starts, classes, counts, strengths, np.empty(len(links), np.float32), shares
    )
    return shares[1:]


@attrs.frozen(eq=False)
class Forest(CoverTree):
    """Binary trees, each breadth first, whose leaves fill all space.

    So a row is covered not by being in a leaf, but by being near enough to the training rows:
    its novelty is its strangeness over ``reach``, and is at most 1 when covered.
    """

    units: Units
    widths: Array
    """The number of terms in each node's ball; zero for a leaf."""
    radii: Array
    terms: Array
    """The scale and centre of every ball's terms, end to end. See ``balls``."""
    node_starts: Ints
    n_terms: Ints
    tree_weights: Floats
    neighbour_weight: float
    """The say of the nearest remembered row. With the trees' weights it sums to 1."""
    shrinkage: float
    power: float
    floor: float
    memory: Memory
    envelope: Envelope
    reach: float
    gains: Floats
    n_conflicts: int

    @cached_property
    def voting(self) -> tuple[walking.Trees, Array]:
        """The trees as kernels walk them, and the ballots. The first are those of pure leaves."""
        counts, n_classes = self.counts, self.counts.n_classes
        node_starts = self.node_starts.astype(np.int64)
        # Every tree starts on a cache line, so that no ball lies across two.
        lines = -(-(np.diff(node_starts) // 2 * words_of(self.n_terms)) // LANES)
        ball_starts = np.concatenate([[0], np.cumsum(lines)]) * LANES
        room = np.zeros(ball_starts[-1] + LANES, np.float32)
        balls = room[-room.ctypes.data // 4 % LANES :][: ball_starts[-1]]
        links = np.empty(len(self.widths), np.int32)
        trees = walking.Trees(
            balls, balls.view(np.uint32), links, node_starts, ball_starts, self.n_terms
        )
        own = self.widths == 0 if self.shrinkage else counts.is_mixed
        stored = self.widths, self.radii, self.terms.ravel(), counts.starts, counts.classes
        walking.unpack(*stored, own, n_classes, trees)

        ballots = np.zeros((n_classes + int(own.sum())) * n_classes + LANES, np.float32)
        table = ballots[:-LANES].reshape(-1, n_classes)
        np.fill_diagonal(table, 1)
        if self.shrinkage:
            strength, filled = np.array([self.shrinkage], np.float32), n_classes
            for start, end in pairwise(node_starts):
                tallies = counts.starts[start : end + 1], counts.classes, counts.counts
                shares = shrunk_shares(links[start:end], *tallies, strength)[0]
                shares = shares.compress(own[start:end], axis=0)[:, :n_classes]
                table[filled : filled + len(shares)] = shares
                filled += len(shares)
        else:
            mixed = counts.dense(np.flatnonzero(own))
            table[n_classes:] = mixed / mixed.sum(axis=1, keepdims=True)
        return trees, np.maximum(ballots, 0, out=ballots)

    def _tree_shares(self, Z: Array, *, winner_only: bool = False) -> tuple[Array, Array]:
        """The trees' votes, and with ``winner_only`` the rows that they leave open."""
        (trees, ballots), (n_rows, width), n_classes = self.voting, Z.shape, self.counts.n_classes
        totals = np.zeros((n_rows, -(-n_classes // LANES) * LANES), np.float32)
        step = max(1, min(n_rows, 4096, max(128, (1 << 17) // width)))  # rows that stay in cache
        walkers, ends = np.empty((step, 3), np.int32), np.empty(step, np.int32)
        undecided = [np.empty(0, np.int32)]
        for start in range(0, n_rows, step):
            block = slice(start, start + step)
            rows = np.arange(len(Z[block]), dtype=np.int32)
            votes = trees, self.tree_weights, ballots, n_classes, winner_only
            left = walking.tally(
                Z[block].ravel(), width, *votes, rows, walkers, ends, totals[block]
            )
            undecided.append(rows[:left] + start)
        return totals[:, :n_classes], np.concatenate(undecided)

    def _shares(self, Z: Array, *, winner_only: bool = False, labels: Ints | None = None) -> Array:
        shares, rows = self._tree_shares(Z, winner_only=winner_only)
        if self.neighbour_weight and rows.size:
            labels = self.memory.search(Z[rows]).labels if labels is None else labels
            shares[rows, labels] += np.float32(self.neighbour_weight)
        return shares

    def vote(self, X: Floats) -> Vote:
        Z = self.units.convert(X)
        distances, labels, _ = self.memory.search(Z)
        shares, excess = self._shares(Z, labels=labels), self.envelope.excess(Z)
        novelty = calibration.strangeness(distances, shares) / self.reach
        outside = excess > 0
        novelty[outside] = np.maximum(novelty[outside], 1.000001 + excess[outside])
        return Vote(calibration.temper(shares, self.power, self.floor), novelty <= 1, novelty)

    def guess(self, X: Floats) -> Floats:
        return calibration.temper(self._shares(self.units.convert(X)), self.power, self.floor)

    def classify(self, X: Floats) -> Array:
        return np.asarray(self._shares(self.units.convert(X), winner_only=True).argmax(axis=1))

    def novelty(self, X: Floats) -> Floats:
        novelty = self.vote(X).novelty
        assert novelty is not None
        return novelty

    def voters(self, X: Floats) -> Array:
        """Rows by trees: each row's leaves."""
        Z, (trees, _) = self.units.convert(X), self.voting
        rows, walkers = np.arange(len(Z), dtype=np.int32), np.empty((len(Z), 3), np.int32)
        leaves = np.empty((len(self.n_terms), len(Z)), np.int32)
        for tree, ends in enumerate(leaves):
            walking.descend(Z.ravel(), Z.shape[1], rows, trees, tree, walkers, ends)
        return np.asarray(leaves.T + self.node_starts[:-1])

    def nearest(self, X: Floats) -> Nearest:
        """Of each row's own leaves, the best-supported one that agrees with the vote.

        A sharp tree's leaf comes first, because it reads as plain thresholds.
        """
        leaves, (weights, _, novelty) = self.voters(X), self.vote(X)
        agree = self.labels()[leaves] == weights.argmax(axis=1)[:, None]
        best = ((self.counts.support[leaves] + (self.n_terms == SHARP) * 2**31) * agree).argmax(
            axis=1
        )
        assert novelty is not None
        return Nearest(leaves[np.arange(len(X)), best], np.where(novelty > 1, novelty, 0.0))

    def locate(self, X: Floats) -> Array:
        leaves, distances = self.nearest(X)
        return np.where(distances > 0, -1, leaves)

    @cached_property
    def _parents(self) -> Array:
        is_root = np.zeros(len(self.widths), bool)
        is_root[self.node_starts[:-1]] = True
        parents = np.full(len(is_root), -1, np.int32)
        parents[~is_root] = np.flatnonzero(self.widths).repeat(2)
        return parents

    def parents(self) -> Array:
        return self._parents

    def shapes(self, regions: Array) -> list[Shape]:
        return [self._shape(region) for region in regions.tolist()]

    def _shape(self, region: int) -> Shape:
        tree = int(np.searchsorted(self.node_starts, region, side="right")) - 1
        number, side = divmod(region - int(self.node_starts[tree]) - 1, 2)
        if number < 0:
            return Box(*np.full((2, len(self.gains)), [[-_EVERYWHERE], [_EVERYWHERE]]))
        trees = self.voting[0]
        ball = trees.balls[trees.ball_starts[tree] + number * words_of(int(self.n_terms[tree])) :]
        width = int(self.widths[self._parents[region]])
        scales, centres = ball[TERMS : words_of(width)].reshape(-1, 2).T
        columns = (scales.view(np.uint32) & COLUMN_BITS).astype(np.intp)
        offset, scale = self.units.offset[columns], self.units.scale[columns]
        with np.errstate(over="ignore"):
            centre = np.clip(offset + centres * scale, -_EVERYWHERE, _EVERYWHERE)
            return Ball(
                centre,
                float(ball[RADIUS]),
                columns,
                np.minimum(scales / scale, _EVERYWHERE),
                inside=side == 0,
            )

    def closest(self, x: Floats) -> Floats:
        """The nearest remembered row. A wild value would choose it alone, so it has no say."""
        Z = self.units.convert(x[None])
        tame = Z * ((self.envelope.low <= Z) & (self.envelope.high >= Z))
        (row,) = self.memory.rows[self.memory.search(tame).rows]
        return np.where(row == Z[0], x, self.units.offset + row * self.units.scale)

    def readable_regions(self) -> Array:
        narrowest = np.repeat(self.n_terms == self.n_terms.min(), np.diff(self.node_starts))
        return np.flatnonzero(narrowest & (self.widths == 0))

    def importances(self, n_columns: int) -> Floats:
        return self.gains

    def conflicts(self) -> int:
        return self.n_conflicts

    def validate(self, n_columns: int, n_classes: int) -> None:
        n_nodes, sizes = len(self.counts), np.diff(self.node_starts)
        require(self.widths.dtype == np.uint8 and self.widths.shape == (n_nodes,), "a width a node")
        require(is_offsets(self.node_starts, n_nodes) and sizes.all(), "whole trees")
        require(sizes.shape == self.n_terms.shape == self.tree_weights.shape, "a weight a tree")
        require(np.isin(self.n_terms, (SHARP, BROAD)).all(), "known families")
        firsts, has_ball = self.node_starts[:-1], self.widths > 0
        require((np.maximum.reduceat(self.widths, firsts) <= self.n_terms).all(), "narrow balls")
        n_balls = np.add.reduceat(has_ball, firsts, dtype=np.int64)
        require((sizes == 2 * n_balls + 1).all(), "two children a ball")
        super().validate(n_columns, n_classes)
        require(((np.diff(self.counts.starts) == 0) == has_ball).all(), "rows in the leaves")
        for values, shape in (self.radii, (n_balls.sum(),)), (self.terms, (self.widths.sum(), 2)):
            require(values.dtype == np.float32 and values.shape == shape, "whole balls")
            require(np.isfinite(values).all(), "finite balls")
        require(
            within(self.terms[:, 0].view(np.uint32) & COLUMN_BITS, 0, n_columns), "known columns"
        )
        weights = np.append(self.tree_weights, self.neighbour_weight)
        require(within(weights, 0, 1.1) and abs(weights.sum() - 1) < 1e-6, "weights that sum to 1")
        require(
            self.shrinkage == 0 or (0 < self.shrinkage < 1e6 and can_shrink(n_classes)),
            "a shrinkage",
        )
        require(
            0.1 < self.power < 10 and 0 < self.floor < 1 and 1e-9 < self.reach < np.inf,
            "a calibration",
        )
        self.units.validate(n_columns)
        self.memory.validate(n_columns, n_classes)
        for values in (self.envelope.low, self.envelope.high, self.gains):
            require(values.shape == (n_columns,) and np.isfinite(values).all(), "a number a column")
