"""One booster, which grows a tree a round on its own rows."""

from typing import NamedTuple

import attrs
import numpy as np

from covering_core import Array, Ints, kernel
from covering_spheres import tuning
from covering_spheres.boosting.ball_search import BALL_DRAW, Balls, propose_balls
from covering_spheres.boosting.binning import Bins
from covering_spheres.boosting.effects import Effect, refit_effect
from covering_spheres.boosting.histogram import SPLIT, Histograms, choose_splits
from covering_spheres.boosting.leaves import LeafWorkspace, fit_leaves
from covering_spheres.boosting.loss import FINAL, HONEST, Fit, held_out_loss, refresh
from covering_spheres.boosting.sampling import (
    DIRECTIONS,
    FIXED_POINT,
    SKETCH_ROWS,
    Sample,
    SplitSample,
    draw_rows,
    gather_cells,
)
from covering_spheres.boosting.trees import DEPTH, MAX_TERMS, Trees
from covering_spheres.simd import LANES, QUAD, WIDE, aligned_zeros, vectors_for

f32 = np.float32


@attrs.frozen(eq=False, kw_only=True)
class Shuffled:
    """The training rows in random order, padded to whole wide vectors by rows of no weight."""

    features: Array
    bins: Bins
    y: Ints
    weights: Array
    prior: Array
    """The scores before any tree."""
    oversampling: Array
    """What is taken off the scores at the end, for the oversampling of very rare classes."""
    is_oversampled: Array
    """By class."""
    output_weights: Array
    """How much each output's residuals count in choosing splits: more for a rare class."""
    start: Array | None = None
    """By output and row: what is added to the prior before any tree."""
    monotone: Ints | None = None
    """Each feature's direction, and then a zero for any ball; None if no feature has one."""


class Checkpoint(NamedTuple):
    """A booster after some rounds."""

    loss: float
    held_out_scores: Array
    tables: list[Array]
    gains: Array


class _Round(NamedTuple):
    """All that is random about one tree."""

    window: int
    luck_start: int
    projection: Array
    ball_features: Ints
    ball_draws: Array
    candidates: SplitSample


class Booster:
    """Grows trees on ``rows`` of the table, of which ``held_out`` count only in final scores."""

    def __init__(
        self,
        table: Shuffled,
        *,
        rows: slice,
        held_out: Array,
        max_rounds: int,
        rng: np.random.Generator,
    ) -> None:
        self.table, self.rows, self.held_out, self._rng = table, rows, held_out, rng
        n_rows, n_outputs = rows.stop - rows.start, len(table.prior)
        self.fit = _unfitted(table, rows, held_out)
        self.trees, self.n_trees = Trees.empty(max_rounds, n_outputs), 0
        self._live = np.flatnonzero(table.bins.sizes > 1).astype(np.int32)
        self._gains = np.zeros((2, len(table.bins.sizes)))  # of thresholds, and of balls
        self._effects: list[tuple[Effect, Array, Array]] = []

        window, n_live = min(n_rows, tuning.WINDOW_ROWS), len(self._live)
        self._width = QUAD * vectors_for(_features_a_tree(n_live) + tuning.BALLS, QUAD)
        self._n_wanted = tuning.ROW_SHARE * window * float((self.fit.weights[HONEST] > 0).mean())
        self._luck = rng.random(2 * window, f32)
        self._sketch = aligned_zeros(SKETCH_ROWS, window)
        self._sample = Sample(
            rows=np.zeros(window + 1, np.int32),
            quads=aligned_zeros(window, QUAD),
            cells=np.zeros(window * self._width, np.uint8),
        )
        self._n_bins = round(float(np.interp(n_rows, tuning.FEW_AND_MANY_ROWS, tuning.COARSE_BINS)))
        self._jitter = f32(np.interp(n_rows, tuning.FEW_AND_MANY_ROWS, tuning.GAIN_JITTER))
        self._balls = Balls.empty(window, self._n_bins)
        self._nodes = Histograms.empty(window, self._width, self._n_bins)
        self._leaf_workspace, self._splits = (
            LeafWorkspace.of(n_rows, n_outputs),
            np.zeros(DEPTH, SPLIT),
        )

    def adopt(self, effects: list[Effect]) -> None:
        """Fit these effects from now on."""
        for effect in effects:
            cells = effect.grid.cells(self.table.features, self.rows.start, len(self.fit.y))
            self._effects.append(
                (effect, cells, np.zeros((2, len(self.table.prior), effect.size), f32))
            )

    def narrow(self, features: Ints) -> None:
        """Split on these features alone from now on."""
        self._live = features

    def advance(self, n_rounds: int) -> Checkpoint:
        """Refit the effects, and grow more trees."""
        due = self._effects
        if due and self.n_trees >= tuning.EFFECT_SETTLING_ROUNDS:
            due = [due[self.n_trees // n_rounds % len(due)]]
        for effect, cells, table in due:
            sums = np.empty((effect.size, QUAD), f32)
            refit_effect(cells, effect.ridge, self._leaf_workspace.scratch, sums, table, self.fit)
        for plan in self._plan(n_rounds):
            self._grow(plan)
        return self.checkpoint()

    def checkpoint(self) -> Checkpoint:
        """An oversampled class's mean probability grows with the rows of it that the leaves learn
        from. A common row hardly sways that class's final score, so it gives that one."""
        scores = self.fit.scores[HONEST].take(self.held_out, axis=1)
        oversampled = self.table.oversampling != 0
        if oversampled.any():
            is_common = ~self.table.is_oversampled[self.table.y[self.rows][self.held_out]]
            final = self.fit.scores[FINAL].take(self.held_out, axis=1)
            scores = np.where(oversampled[:, None] & is_common, final, scores)
        return Checkpoint(
            loss=held_out_loss(self.fit, self.held_out),
            held_out_scores=scores,
            tables=[table[FINAL].copy() for _, _, table in self._effects],
            gains=self._gains.sum(axis=0),
        )

    def _grow(self, plan: _Round) -> None:
        features, bins, sample, balls = (
            self.table.features,
            self.table.bins,
            self._sample,
            self._balls,
        )
        start, luck, depth = self.rows.start + plan.window, self._luck[plan.luck_start :], 0
        n_drawn = draw_rows(
            self.fit, plan.window, plan.projection, self._n_wanted, luck, self._sketch, sample
        )
        if n_drawn:
            balls.features[:, : plan.ball_features.shape[1]] = plan.ball_features
            propose_balls(
                features, start, self._sketch, sample.rows[:n_drawn], plan.ball_draws, balls
            )
            gather_cells(bins.codes, start, balls.codes, n_drawn, plan.candidates, sample)
            if (monotone := self.table.monotone) is not None:
                self._nodes.signs[:, 0] = monotone[np.maximum(plan.candidates.features, -1)]
            depth = choose_splits(
                sample, n_drawn, plan.candidates.jitter, self._nodes, self._splits
            )
            if monotone is not None:
                chosen = self._splits["candidate"]
                self._leaf_workspace.directions[:] = self._nodes.signs[chosen, 0]
            _record(
                self._splits[:depth],
                plan.candidates,
                bins.edges,
                balls,
                self.trees,
                self.n_trees,
                self._gains,
            )
        rate = min(
            tuning.FIRST_RATE * (1 + self.n_trees / tuning.RATE_RAMP_ROUNDS), tuning.MAX_RATE
        )
        fit_leaves(
            features,
            self.rows.start,
            self.trees,
            self.n_trees,
            depth,
            rate,
            self.fit,
            self._leaf_workspace,
        )
        self.n_trees += 1

    def _plan(self, n_rounds: int) -> list[_Round]:
        """Draw for several rounds at once, since numpy's cost is by the call."""
        rng, window, live = self._rng, self._sketch.shape[1], self._live
        gains = self._gains[0, live]
        merit = gains + tuning.GAIN_FLOOR * gains.mean() + 1e-9
        keys = (
            rng.standard_exponential((n_rounds, tuning.BALLS, len(live)))
            / merit**tuning.BALL_GAIN_POWER
        )
        keys[..., ~self._is_free] = np.inf
        ball_features = live[np.argsort(keys)[..., :MAX_TERMS]]
        windows = WIDE * rng.integers(0, (len(self.fit.y) - window) // WIDE + 1, n_rounds)
        return list(
            map(
                _Round,
                windows.tolist(),
                rng.integers(0, window, n_rounds).tolist(),
                _projections(self._output_weights(), n_rounds, rng),
                ball_features,
                self._ball_draws(n_rounds),
                self._candidates(n_rounds, merit),
            )
        )

    @property
    def _is_free(self) -> Array:
        """Which live features may be in a ball: a distance would not keep a direction."""
        monotone = self.table.monotone
        return np.ones(len(self._live), bool) if monotone is None else monotone[self._live] == 0

    @property
    def _is_oversampled_turn(self) -> bool:
        """Oversampled classes have the first trees to themselves. Later ones cut for the common
        classes too, and would learn a rare one only in the few cells that hold its rows."""
        return self.n_trees < tuning.OVERSAMPLED_FIRST_ROUNDS and bool(
            (self.table.oversampling > 0).any()
        )

    @property
    def _is_mostly_noise(self) -> bool:
        """Whether a tree that drew its features evenly would often lack one that matters."""
        gains = np.sort(self._gains.sum(axis=0)[self._live])[::-1]
        few = gains[: int(tuning.FEW_FEATURES * len(gains))].sum()
        is_clear = self.n_trees >= tuning.NARROW_AFTER_ROUNDS
        is_wide = len(gains) > tuning.FAVOUR_GAIN_FEATURES
        return is_wide or (is_clear and few > tuning.FEW_FEATURES_GAIN * gains.sum())

    def _output_weights(self) -> Array:
        weights = self.table.output_weights
        return weights * (self.table.oversampling > 0) if self._is_oversampled_turn else weights

    def _rare_merit(self) -> Array:
        """How far an oversampled class lies along each feature. Any few features could part its
        few rows from the rest, so a tree must be offered those that really do."""
        table = self.table
        scores, n_implied = (
            table.features[len(table.bins.sizes) :],
            2 - min(len(table.oversampling), 2),
        )
        oversampled = np.flatnonzero(table.oversampling > 0) + n_implied
        means = [scores[:, table.y == code].mean(axis=1) for code in oversampled]
        return np.asarray(np.max(np.abs(means), axis=0)[self._live] ** 4 + 0.01)

    def _ball_draws(self, n_rounds: int) -> Array:
        rng, shape = self._rng, (n_rounds, tuning.BALLS)
        spare_rows = self._sketch.shape[1] - self._balls.lines.shape[1]
        draws, (near, setback) = np.empty(shape, BALL_DRAW), rng.random((2, *shape))
        n_free = max(int(self._is_free.sum()), 1)
        draws["n_terms"] = np.minimum(rng.integers(2, MAX_TERMS + 1, shape), n_free)
        draws["direction"] = rng.integers(0, min(len(self.table.prior), DIRECTIONS), shape)
        draws["anchor"] = rng.random(shape)
        draws["first_row"] = LANES * rng.integers(0, spare_rows // LANES + 1, shape)
        draws["focus"] = np.take(tuning.FOCUSES, rng.integers(0, len(tuning.FOCUSES), shape))
        draws["setback"] = np.where(
            near < tuning.NEAR_SHARE, setback * tuning.NEAR_SETBACK, tuning.FAR_SETBACK
        )
        draws["faintest"] = np.where(near < tuning.NEAR_SHARE, 0, tuning.FAINTEST_TERM)
        return draws

    def _candidates(self, n_rounds: int, merit: Array) -> list[SplitSample]:
        """Each tree merges fine bins at an offset of its own, so that all edges get a turn."""
        rng, live, width = self._rng, self._live, self._width
        n_features = min(len(live), width - tuning.BALLS)
        favour = merit if self._is_mostly_noise else 1.0
        favour = self._rare_merit() if self._is_oversampled_turn else favour
        keys = rng.standard_exponential((n_rounds, len(live))) / favour
        features = np.full((n_rounds, width), -1, np.int32)
        features[:, : tuning.BALLS] = ~np.arange(tuning.BALLS)
        features[:, tuning.BALLS :][:, :n_features] = live[np.argsort(keys)[:, :n_features]]
        sizes = np.where(features < 0, 1, self.table.bins.sizes.take(features, mode="clip"))
        merged = FIXED_POINT * (self._n_bins - 1) // sizes
        multipliers = np.where(sizes > self._n_bins, merged, FIXED_POINT)
        shifts = rng.random(sizes.shape) * FIXED_POINT / multipliers
        jitter = np.exp(self._jitter * rng.standard_normal((n_rounds, DEPTH, width), f32))
        jitter[..., : tuning.BALLS] *= tuning.BALL_GAIN_SHARE * bool(self._is_free.any())
        jitter[..., tuning.BALLS + n_features :] = 0
        repeated = (np.tile(each.astype(np.uint16), LANES) for each in (shifts, multipliers))
        return list(map(SplitSample, features, *repeated, jitter))


def _features_a_tree(n_live: int) -> int:
    most = tuning.MAX_TREE_FEATURES + int(n_live * tuning.WIDE_FEATURE_SHARE)
    return min(n_live, max(tuning.MIN_TREE_FEATURES, min(int(n_live * tuning.FEATURE_SHARE), most)))


def _unfitted(table: Shuffled, rows: slice, held_out: Array) -> Fit:
    shape = (2, len(table.prior), rows.stop - rows.start)
    fit = Fit(
        y=table.y[rows].astype(f32),
        weights=np.stack([table.weights[rows]] * 2),
        scores=aligned_zeros(*shape),
        probabilities=aligned_zeros(*shape),
    )
    fit.weights[HONEST, held_out], fit.scores[:] = 0, table.prior[:, None]
    odds = np.exp(table.prior)
    fit.probabilities[:] = (odds / (odds.sum() + (len(odds) == 1)))[:, None]
    if table.start is not None:
        fit.scores[:] += table.start[:, rows]
        refresh(fit)
    return fit


def _projections(output_weights: Array, n_rounds: int, rng: np.random.Generator) -> Array:
    """For each round, three orthogonal directions among the outputs, and the hessians' weights."""
    n_outputs = len(output_weights)
    if n_outputs <= DIRECTIONS:
        directions = np.tile(np.eye(DIRECTIONS, n_outputs), (n_rounds, 1, 1))
    else:
        directions = np.linalg.qr(rng.standard_normal((n_rounds, n_outputs, DIRECTIONS)))[0].mT
    directions = directions * output_weights
    hessians = (directions**2).sum(axis=1, keepdims=True) / min(n_outputs, DIRECTIONS)
    return np.ascontiguousarray(np.concatenate([directions, hessians], axis=1), f32)


@kernel()
def _record(
    splits: Array,
    candidates: SplitSample,
    edges: Array,
    balls: Balls,
    trees: Trees,
    tree: int,
    gains: Array,
) -> None:
    """Write a tree's splits in the features' own values, and credit their gains to the features."""
    for level in range(len(splits)):
        split = splits[level]
        feature = candidates.features[split.candidate]
        if feature >= 0:
            last = ((split.bin + 1) * FIXED_POINT - 1) // candidates.multipliers[split.candidate]
            edge = min(max(last - candidates.shifts[split.candidate], 0), edges.shape[1] - 1)
            trees.features[tree, level, 0], trees.limits[tree, level] = (
                feature,
                edges[feature, edge],
            )
            gains[0, feature] += split.gain
            continue
        ball, length = ~feature, 1e-30
        trees.limits[tree, level] = balls.lows[ball] + (split.bin + 0.5) * balls.steps[ball]
        trees.n_terms[tree, level] = balls.n_terms[ball]
        for term in range(balls.n_terms[ball]):
            trees.features[tree, level, term] = balls.features[ball, term]
            trees.centres[tree, level, term] = balls.centres[ball, term]
            length += balls.centres[ball, term] ** 2
        for term in range(balls.n_terms[ball]):
            gains[1, balls.features[ball, term]] += (
                split.gain * balls.centres[ball, term] ** 2 / length
            )
