"""The voters of all views, and how their votes are joined."""

import itertools
import math
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from covering_core.interfaces.cover import Cover
from covering_core.interfaces.rejection import Uncovered
from covering_core.interfaces.voter import Member, Vote
from covering_core.parts.contracts import call, checked, checked_shares, checked_vote
from covering_core.parts.recipe import Recipe
from covering_core.support.arrays import LARGEST, Array, Floats

_JUST_OVER = 1.000001


@attrs.frozen(eq=False, kw_only=True)
class Committee:
    """Members that vote with equal weight. A model with no splitter has one."""

    cover: Cover
    members: tuple[Member, ...]
    quorum: float
    n_classes: int
    partitions: tuple[int, ...]
    """How many consecutive members grew on each partition. A fit on one machine has one."""
    novelty_limit: float | None = None
    """The novelty past which no row is covered, where partitions had to be calibrated anew."""
    novelty_in_limits: bool = False
    """Whether novelty is given over that limit, so that above 1 is uncovered. Format 1's is not."""

    @classmethod
    def of(cls, recipe: Recipe, partitions: Sequence[tuple[Member, ...]], n_classes: int) -> Self:
        """The members that grew on these partitions of a table."""
        return cls(
            cover=recipe.cover,
            members=tuple(itertools.chain(*partitions)),
            quorum=recipe.quorum,
            n_classes=n_classes,
            partitions=tuple(map(len, partitions)),
        )

    def poll(self, X: Floats, anomalies: Floats, *, with_novelty: bool = False) -> Vote:
        """Which rows a quorum of any one partition covers, and their holders' mean weights."""
        with_novelty = with_novelty or self.novelty_limit is not None
        total, holders = np.zeros((len(X), self.n_classes)), np.zeros(len(X), np.int32)
        covered, novelties, members = np.zeros(len(X), bool), [], iter(self.members)
        for size in self.partitions:
            needed = holders + max(1, math.ceil(self.quorum * size - 1e-9))
            for member in itertools.islice(members, size):
                rows = member.view(X)
                weights, holds, novelty = self.vote_of(member, rows)
                total += weights * holds[:, None]
                holders += holds
                if with_novelty:
                    novelties.append(self._novelty_of(member, rows, novelty))
            covered |= holders >= needed
        if len(self.members) > 1:
            total /= np.maximum(holders, 1)[:, None]
        novelty = _combine(novelties, anomalies) if with_novelty else None
        if novelty is not None and self.novelty_limit is not None:
            covered &= novelty <= self.novelty_limit
        covered &= anomalies == 0
        if novelty is not None and self.novelty_in_limits:
            with np.errstate(over="ignore"):
                novelty = np.minimum(novelty / (self.novelty_limit or 1.0), LARGEST)
            novelty = np.where(covered, np.minimum(novelty, 1), np.maximum(novelty, _JUST_OVER))
        return Vote(total, covered, novelty)

    def vote(self, X: Floats, anomalies: Floats, *, with_novelty: bool = True) -> Vote:
        """The poll, with the best guess for each uncovered row."""
        vote = self.poll(X, anomalies, with_novelty=with_novelty)
        if not vote.covered.all():
            vote.weights[~vote.covered] = self.guess(X[~vote.covered])
        return vote

    def calibrated(self, X: Floats, coverage: float) -> Self:
        """This committee, covering that share of rows like ``X``, on which no voter grew."""
        each = [self._novelty_of(member, member.view(X)) for member in self.members]
        X = X[np.min(each, axis=0, initial=np.inf) > 0]  # copies of training rows would shrink it
        if len(X) < 50:
            return attrs.evolve(self, novelty_in_limits=True)
        _, covered, novelty = self.poll(X, np.zeros(len(X)), with_novelty=True)
        assert novelty is not None
        limit = np.quantile(np.where(covered, novelty, np.inf), coverage, method="higher")
        found = float(limit) if limit < np.inf else None
        return attrs.evolve(self, novelty_limit=found, novelty_in_limits=True)

    def uncovered(self, X: Floats, anomalies: Floats) -> Uncovered:
        """These rows as a strategy is given them."""

        def novelty() -> Floats:
            found = self.poll(X, anomalies, with_novelty=True).novelty
            assert found is not None
            return found

        return Uncovered(
            X=X,
            n_classes=self.n_classes,
            members=self.members,
            nearest_vote=lambda: self.guess(X),
            novelty=novelty,
        )

    def guess(self, X: Floats) -> Floats:
        """The mean weights when every view votes with its best guess."""
        cover, shape = self.cover, (len(X), self.n_classes)
        guesses = (
            checked_shares(cover, "guess", call(cover, member.tree.guess, member.view(X)), shape)
            for member in self.members
        )
        if len(self.members) == 1:
            return next(guesses)
        return sum(guesses, np.zeros(shape)) / len(self.members)

    def classify(self, X: Floats) -> Array:
        """The heaviest class of ``guess``, for a committee of one."""
        (member,) = self.members
        codes = call(self.cover, member.tree.classify, member.view(X))
        return checked(self.cover, "classify", codes, "iu", (len(X),), (0, self.n_classes))

    def vote_of(self, member: Member, rows: Floats) -> Vote:
        """One member's vote on rows in its own columns."""
        vote = call(self.cover, member.tree.vote, rows)
        return checked_vote(self.cover, vote, len(rows), self.n_classes)

    def _novelty_of(self, member: Member, rows: Floats, known: Floats | None = None) -> Floats:
        novelty = call(self.cover, member.tree.novelty, rows) if known is None else known
        novelty = np.minimum(checked(self.cover, "novelty", novelty, "f", (len(rows),)), LARGEST)
        return checked(self.cover, "novelty", novelty, "f", (len(rows),), (0, np.inf))


def _combine(novelties: list[Floats], anomalies: Floats) -> Floats:
    """The root mean square of the views' novelty, raised by one for each anomaly."""
    novelty = novelties[0]
    if len(novelties) > 1:
        peak = np.maximum(np.max(novelties, axis=0), np.finfo(np.float64).tiny)
        novelty = peak * np.sqrt(sum((each / peak) ** 2 for each in novelties) / len(novelties))
    return np.asarray(novelty + anomalies)
