"""The trees of all views, and how they vote."""

import itertools
import math
from typing import NamedTuple

import attrs
import numpy as np

from covering_core.interfaces.cover import Cover
from covering_core.interfaces.rejection import Uncovered
from covering_core.interfaces.voter import Member, Vote
from covering_core.parts.contracts import broken, call, checked
from covering_core.support.arrays import LARGEST, Array, Bools, Floats

_NOT_NEGATIVE = (0, np.inf)


class Poll(NamedTuple):
    """The committee's answer for a batch of rows."""

    weights: Floats
    """The mean weights of the views that hold the row."""
    covered: Bools
    novelty: Floats | None


@attrs.frozen(eq=False)
class Committee:
    """Members that vote with equal weight. A model with no splitter has one."""

    cover: Cover
    members: tuple[Member, ...]
    quorum: float
    n_classes: int
    partitions: tuple[int, ...]
    """How many consecutive members grew on each partition. A fit on one machine has one."""
    reach: float | None = None
    """The novelty past which no row is covered, where partitions had to be calibrated anew."""

    def poll(self, X: Floats, oddness: Floats, *, with_novelty: bool = False) -> Poll:
        """Which rows are covered, by a quorum of any one partition, and with what weights."""
        with_novelty = with_novelty or self.reach is not None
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
        novelty = _combine(novelties, oddness) if with_novelty else None
        if novelty is not None and self.reach is not None:
            covered &= novelty <= self.reach
        return Poll(total, covered & (oddness == 0), novelty)

    def calibrated(self, X: Floats, coverage: float) -> "Committee":
        """This committee, covering that share of rows like ``X``, on which no tree grew."""
        each = [self._novelty_of(member, member.view(X)) for member in self.members]
        X = X[np.min(each, axis=0, initial=np.inf) > 0]  # copies of training rows would shrink it
        if len(X) < 50:
            return self
        _, covered, novelty = self.poll(X, np.zeros(len(X)), with_novelty=True)
        assert novelty is not None
        reach = np.quantile(np.where(covered, novelty, np.inf), coverage, method="higher")
        return attrs.evolve(self, reach=float(reach) if reach < np.inf else None)

    def uncovered(self, X: Floats, oddness: Floats) -> Uncovered:
        """These rows as a strategy is given them."""
        return Uncovered(
            X=X,
            n_classes=self.n_classes,
            members=self.members,
            nearest_vote=lambda: self.guess(X),
            novelty=lambda: self.novelty(X, oddness),
        )

    def guess(self, X: Floats) -> Floats:
        """The mean weights when every view votes with its holding or nearest region."""
        guesses = (
            self._shares("guess", call(self.cover, member.tree.guess, member.view(X)), len(X))
            for member in self.members
        )
        if len(self.members) == 1:
            return next(guesses)
        return sum(guesses, np.zeros((len(X), self.n_classes))) / len(self.members)

    def classify(self, X: Floats) -> Array:
        """The heaviest class of ``guess``, for a committee of one."""
        (member,) = self.members
        codes = call(self.cover, member.tree.classify, member.view(X))
        return checked(self.cover, "classify", codes, "iu", (len(X),), (0, self.n_classes))

    def novelty(self, X: Floats, oddness: Floats) -> Floats:
        """The root mean square of the views' novelty, raised for odd rows."""
        return _combine([self._novelty_of(each, each.view(X)) for each in self.members], oddness)

    def vote_of(self, member: Member, rows: Floats) -> Vote:
        """One member's vote on rows in its own columns."""
        vote = call(self.cover, member.tree.vote, rows)
        if not isinstance(vote, Vote):
            raise broken(self.cover, f"vote must return a Vote, got {type(vote).__name__}")
        covered = checked(self.cover, "vote's covered", vote.covered, "b", (len(rows),))
        return vote._replace(weights=self._shares("vote", vote.weights, len(rows), covered))

    def _shares(self, what: str, weights: object, n_rows: int, used: Bools | bool = True) -> Floats:
        shape = (n_rows, self.n_classes)
        shares = checked(self.cover, f"{what}'s weights", weights, "f", shape, _NOT_NEGATIVE)
        sums = np.einsum("ij->i", shares)
        unscaled = used & (np.abs(sums - 1) > 1e-9)
        if not unscaled.any():
            return shares
        if not sums[unscaled].all():
            raise broken(self.cover, f"{what} gave a row no weight for any class")
        return shares / np.where(unscaled, sums, 1.0)[:, None]

    def _novelty_of(self, member: Member, rows: Floats, known: Floats | None = None) -> Floats:
        novelty = call(self.cover, member.tree.novelty, rows) if known is None else known
        novelty = np.minimum(checked(self.cover, "novelty", novelty, "f", (len(rows),)), LARGEST)
        return checked(self.cover, "novelty", novelty, "f", (len(rows),), _NOT_NEGATIVE)


def _combine(novelties: list[Floats], oddness: Floats) -> Floats:
    novelty = novelties[0]
    if len(novelties) > 1:
        peak = np.maximum(np.max(novelties, axis=0), np.finfo(np.float64).tiny)
        novelty = peak * np.sqrt(sum((each / peak) ** 2 for each in novelties) / len(novelties))
    return np.asarray(novelty + oddness)
