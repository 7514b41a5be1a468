"""A fitted model: the one thing behind the estimator and the CLI."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np

from covering_core.data.table import Table
from covering_core.encoding.table_encoder import Encoded, TableEncoder
from covering_core.interfaces.part import State
from covering_core.interfaces.rejection import (
    Budget,
    Costs,
    HasBudget,
    HasCosts,
    Outlook,
    Polled,
    Reviewer,
)
from covering_core.interfaces.voter import Vote
from covering_core.model.class_weights import ClassWeights, choose
from covering_core.model.committee import Committee
from covering_core.model.expectations import Expectations
from covering_core.model.surrogate import Surrogate
from covering_core.parts.contracts import broken, call, checked
from covering_core.parts.recipe import Recipe
from covering_core.support.arrays import Array, Bools, Floats, Ints, require, within
from covering_core.support.threads import row_blocks, run_each

STATUSES = ("covered", "fallback", "rejected")
COVERED, FALLBACK, REJECTED = range(3)


@attrs.frozen(eq=False)
class Origin:
    """What a model remembers of its training table."""

    target: str | None
    class_rows: Array
    """(classes,) The number of training rows of each class."""
    prior: Floats
    """(classes,) Each class's share of their weight."""
    seed: int
    file_columns: tuple[str, ...] = ()
    """All columns of the training file, by which a later file with no header is read."""
    skipped_rows: Array = attrs.Factory(lambda: np.empty(0, np.int64))
    """(skipped,) The training file's rows, from 0, that were left out."""
    reject_label: Any = None
    """The estimator's, if it was given one."""

    def validate(self, n_classes: int) -> None:
        """Raise ValueError if what was read from a file is inconsistent."""
        rows = self.class_rows
        require(rows.shape == (n_classes,) and rows.dtype.kind == "i", "a row count a class")
        require(within(rows, 0, 2**48) and rows.any(), "some training rows")
        require(self.prior.shape == rows.shape and within(self.prior, 0, 1.001), "a prior")
        skipped = self.skipped_rows
        require(skipped.ndim == 1 and skipped.dtype.kind == "i", "numbers of skipped rows")


class Verdicts(NamedTuple):
    """Decided rows, in codes."""

    codes: Ints
    """The class, or -1 when rejected."""
    status: Array
    """A position in ``STATUSES``."""
    covered: Bools
    """Whether the cover holds the row, which a strategy that reviews may still reject."""
    confidence: Floats
    novelty: Floats
    probabilities: Floats
    """Rows by classes; no columns unless they were asked for."""


@attrs.frozen(eq=False)
class Model:
    """Encodes rows, polls the voters, and hands the uncovered rows to the strategy."""

    recipe: Recipe
    encoder: TableEncoder
    classes: Array  # (classes,)
    committee: Committee
    rejection_state: State | None
    origin: Origin
    class_weights: ClassWeights | None
    expectations: Expectations
    surrogate: Surrogate | None = None
    """None if one tree's regions decide, and so explain themselves."""

    @property
    def expected_coverage(self) -> float | None:
        """The share of rows like the training rows that is covered, if that is known."""
        promised = self.recipe.cover.target_coverage
        return promised if promised and not self.recipe.splitter else self.expectations.coverage

    @property
    def outlook(self) -> Outlook | None:
        """What the strategy expects of new rows, if it says."""
        strategy = self.recipe.rejection
        return call(strategy, strategy.outlook, self.rejection_state)

    @cached_property
    def budget(self) -> Budget | None:
        """The strategy's promise of few errors, if it makes one."""
        strategy = self.recipe.rejection
        return call(strategy, strategy.budget) if isinstance(strategy, HasBudget) else None

    @cached_property
    def costs(self) -> Costs | None:
        """What mistakes and referrals cost, if the strategy goes by that."""
        strategy = self.recipe.rejection
        if isinstance(strategy, HasCosts):
            return call(strategy, strategy.costs, self.rejection_state)
        return None

    def labels_of(self, probabilities: Floats) -> Array:
        """The class that each row gets if it gets any: by the costs, or else the class weights."""
        if self.costs is None:
            return choose(probabilities, self.class_weights)
        strategy: Any = self.recipe.rejection
        codes = call(strategy, strategy.cheapest, probabilities, self.rejection_state)
        return checked(
            strategy, "cheapest", codes, "iu", probabilities.shape[:1], (0, len(self.classes))
        )

    @cached_property
    def _coverage_is_moot(self) -> bool:
        """Whether a row gets the same weights covered or not, so that nobody need check."""
        strategy = self.recipe.rejection
        plain = strategy.follows_nearest and not isinstance(strategy, Reviewer)
        return plain and self.committee.always_guesses

    def predict(self, table: Table, labels: Array, threads: int = 1) -> Array:
        """Each row's entry of ``labels``: one a class and, if rows can be rejected, a last one."""
        predictions = np.empty(len(table), labels.dtype)

        def predict_block(rows: slice, block: Encoded) -> None:
            if not self._coverage_is_moot:
                codes = self._chosen(*self._weigh(block)[:2])
            elif self.class_weights:
                codes = self.labels_of(self.committee.guess(block.X))
            else:
                codes = self.committee.classify(block.X)
            labels.take(codes, out=predictions[rows], mode="wrap")

        self._each_block(table, predict_block, threads)
        return predictions

    def probabilities(self, table: Table, threads: int = 1) -> Floats:
        """Each row's class probabilities; the prior where nothing speaks for any class."""
        probabilities = np.empty((len(table), len(self.classes)))

        def weigh_block(rows: slice, block: Encoded) -> None:
            moot = self._coverage_is_moot
            probabilities[rows] = self.committee.guess(block.X) if moot else self._weigh(block)[0]

        self._each_block(table, weigh_block, threads)
        return probabilities

    def votes(self, table: Table, threads: int = 1) -> Floats:
        """Each row's class probabilities, before the strategy has any say."""
        votes = np.empty((len(table), len(self.classes)))

        def vote_block(rows: slice, block: Encoded) -> None:
            votes[rows] = self.vote_on(*block)

        self._each_block(table, vote_block, threads)
        return votes

    def vote_on(self, X: Floats, anomalies: Floats | None = None) -> Floats:
        """The same of encoded rows."""
        if self.committee.always_guesses:
            return self.committee.guess(X)
        anomalies = np.zeros(len(X)) if anomalies is None else anomalies
        return self.committee.vote(X, anomalies, with_novelty=False).weights

    def sets(self, table: Table, level: float, threads: int = 1) -> Bools:
        """Rows by classes: sets that hold the true class that often, and always the label."""
        least, votes = self.expectations.least_in_set(level), self.votes(table, threads)
        sets = votes >= least
        sets[np.arange(len(votes)), self.labels_of(votes)] = True
        return sets

    def decide(self, table: Table, threads: int = 1, *, probabilities: bool = False) -> Verdicts:
        """Each row's class, status, confidence and novelty."""
        n_rows, n_shares = len(table), len(self.classes) * probabilities

        def verdicts_on(block: Encoded) -> Verdicts:
            weights, status, covered, novelty = self._weigh(block, with_novelty=True)
            assert novelty is not None
            codes = self._chosen(weights, status).astype(np.int32)
            confidence = np.where(codes < 0, np.nan, weights[np.arange(len(codes)), codes])
            return Verdicts(codes, status, covered, confidence, novelty, weights[:, :n_shares])

        if n_rows == 1:  # as in a service, where the steps below would be a tenth of the time
            return verdicts_on(self.encoder.encode(table, slice(0, 1)))
        fields = (np.empty(n_rows, dtype) for dtype in (np.int32, np.int8, bool, float, float))
        out = Verdicts._make((*fields, np.empty((n_rows, n_shares))))

        def decide_block(rows: slice, block: Encoded) -> None:
            for field, found in zip(out, verdicts_on(block), strict=True):
                field[rows] = found

        self._each_block(table, decide_block, threads)
        return out

    def _each_block(
        self, table: Table, work: Callable[[slice, Encoded], None], threads: int
    ) -> None:
        blocks = row_blocks(len(table), self.encoder.width + len(self.classes), threads)
        run_each(lambda rows: work(rows, self.encoder.encode(table, rows)), blocks, threads)

    def _weigh(
        self, block: Encoded, *, with_novelty: bool = False
    ) -> tuple[Floats, Array, Bools, Floats | None]:
        is_reviewed = isinstance(self.recipe.rejection, Reviewer)
        with_novelty = with_novelty or is_reviewed
        weights, covered, novelty = self.committee.poll(*block, with_novelty=with_novelty)
        status = np.full(len(covered), COVERED, np.int8)
        (uncovered,) = (~covered).nonzero()
        if uncovered.size:
            weights[uncovered], answered = self.fall_back(block, uncovered)
            status[uncovered] = np.where(answered, FALLBACK, REJECTED)
            if self.encoder.schema.directions and (left := uncovered[~answered]).size:
                weights[left] = self.committee.guess(block.X[left])  # the prior has no direction
        if is_reviewed:
            weights, answered = self.review(block.X, Vote(weights, covered, novelty))
            status[~answered] = REJECTED
        return weights, status, covered, novelty

    def review(self, X: Floats, vote: Vote) -> tuple[Floats, Bools]:
        """A reviewer's probabilities, and which rows it answers. The others keep their own."""
        strategy, (weights, covered, novelty) = self.recipe.rejection, vote
        if not isinstance(strategy, Reviewer):
            return weights, np.ones(len(X), bool)
        assert novelty is not None
        labels = self.labels_of(weights)
        rows = Polled(X=X, weights=weights, labels=labels, covered=covered, novelty=novelty)
        reviewed = call(strategy, strategy.review, rows, self.rejection_state)
        shares, answered = self._shares("review", reviewed, len(X))
        return np.where(answered[:, None], shares, weights), answered

    def answers_to(self, rows: Polled) -> Array:
        """The codes that the covered among some held-out votes would get."""
        weights, answered = self.review(rows.X, Vote(rows.weights, rows.covered, rows.novelty))
        return np.where(answered, self.labels_of(weights), -1)

    def fall_back(self, block: Encoded, rows: Array) -> tuple[Floats, Bools]:
        """The strategy's probabilities for these rows, and whether it answered for each."""
        strategy = self.recipe.rejection
        uncovered = self.committee.uncovered(block.X[rows], block.anomalies[rows])
        weights = call(strategy, strategy.weigh, uncovered, self.rejection_state)
        return self._shares("weigh", weights, len(rows))

    def _shares(self, method: str, result: object, n_rows: int) -> tuple[Floats, Bools]:
        strategy, shape = self.recipe.rejection, (n_rows, len(self.classes))
        weights = checked(strategy, f"{method}'s result", result, "biuf", shape, (0, np.inf))
        sums = weights.sum(axis=1, dtype=np.float64)
        answered = sums > 0
        if not (strategy.can_abstain or answered.all()):
            raise broken(strategy, f"{method} abstained, although can_abstain is false")
        # Shares are left alone: dividing by a rounded 1 could make or break a tie.
        shares = weights / np.where(answered & (np.abs(sums - 1) > 1e-9), sums, 1.0)[:, None]
        shares[~answered] = self.origin.prior
        return shares, answered

    def _chosen(self, weights: Floats, status: Array) -> Array:
        return np.where(status == REJECTED, -1, self.labels_of(weights))
