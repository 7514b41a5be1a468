"""The voters of all views, and how their votes are joined."""

import itertools
import math
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from covering_core.interfaces.cover import Cover
from covering_core.interfaces.rejection import Uncovered
from covering_core.interfaces.tree import CoverTree
from covering_core.interfaces.voter import Member, Vote
from covering_core.parts.contracts import call, checked, checked_shares, checked_vote
from covering_core.parts.recipe import Recipe
from covering_core.support.arrays import LARGEST, Array, Floats, within


@attrs.frozen(eq=False, kw_only=True)
class Committee:
    """Members that vote with equal weight. A model with no splitter has one."""

    cover: Cover
    members: tuple[Member, ...]
    quorum: float
    n_classes: int
    partitions: tuple[int, ...]
    """How many consecutive members grew on each partition. A fit on one machine has one."""
    judging: int
    """How many of the first partitions say which rows are covered. The others only guess."""

    @classmethod
    def of(cls, recipe: Recipe, partitions: Sequence[tuple[Member, ...]], n_classes: int) -> Self:
        """The members that grew on these random partitions of a table.

        A cover that calibrates its coverage on one partition keeps it on the whole table, so
        asking the others would only cost time, and cover more rows than were promised.
        """
        return cls(
            cover=recipe.cover,
            members=tuple(itertools.chain(*partitions)),
            quorum=recipe.quorum,
            n_classes=n_classes,
            partitions=tuple(map(len, partitions)),
            judging=len(partitions) if recipe.cover.target_coverage is None else 1,
        )

    @property
    def judges(self) -> tuple[Member, ...]:
        """The members that say which rows are covered."""
        return self.members[: sum(self.partitions[: self.judging])]

    @property
    def lone_tree(self) -> CoverTree | None:
        """The voter, if one of its regions decides each row."""
        voter, is_lone = self.members[0].tree, len(self.members) == 1 and not self.cover.is_ensemble
        return voter if is_lone and isinstance(voter, CoverTree) else None

    @property
    def always_guesses(self) -> bool:
        """Whether a covered row's weights are those of ``guess``, like an uncovered one's."""
        return len(self.judges) == 1

    def poll(self, X: Floats, anomalies: Floats, *, with_novelty: bool = False) -> Vote:
        """Which rows a quorum of any judging partition covers, and their holders' mean weights."""
        if len(self.members) == 1:
            (member,) = self.members
            weights, holds, novelty = self.vote_of(member, rows := member.view(X))
            novelty = self._novelty_of(member, rows, novelty) + anomalies if with_novelty else None
            weights = np.multiply(weights, holds[:, None], dtype=np.float64)
            return Vote(weights, holds & (anomalies == 0), novelty)
        total, holders = np.zeros((len(X), self.n_classes)), np.zeros(len(X), np.int32)
        covered, novelties, members = np.zeros(len(X), bool), [], iter(self.members)
        for size in self.partitions[: self.judging]:
            needed = holders + max(1, math.ceil(self.quorum * size - 1e-9))
            for member in itertools.islice(members, size):
                rows = member.view(X)
                weights, holds, novelty = self.vote_of(member, rows)
                total += weights * holds[:, None]
                holders += holds
                if with_novelty:
                    novelties.append(self._novelty_of(member, rows, novelty))
            covered |= holders >= needed
        for member in members:
            total += self._guess_of(member, X)
            holders += 1
        total /= np.maximum(holders, 1)[:, None]
        novelty = _combine(novelties, anomalies) if with_novelty else None
        return Vote(total, covered & (anomalies == 0), novelty)

    def vote(self, X: Floats, anomalies: Floats, *, with_novelty: bool = True) -> Vote:
        """The poll, with the best guess for each uncovered row."""
        vote = self.poll(X, anomalies, with_novelty=with_novelty)
        if not vote.covered.all():
            vote.weights[~vote.covered] = self.guess(X[~vote.covered])
        return vote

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
        guesses = (self._guess_of(member, X) for member in self.members)
        if len(self.members) == 1:
            return next(guesses)
        return sum(guesses, np.zeros((len(X), self.n_classes))) / len(self.members)

    def classify(self, X: Floats) -> Array:
        """The heaviest class of ``guess``."""
        member, *others = self.members
        if others:
            return np.asarray(self.guess(X).argmax(axis=1))
        codes = call(self.cover, member.tree.classify, member.view(X))
        return checked(self.cover, "classify", codes, "iu", (len(X),), (0, self.n_classes))

    def vote_of(self, member: Member, rows: Floats) -> Vote:
        """One member's vote on rows in its own columns."""
        vote = call(self.cover, member.tree.vote, rows)
        return checked_vote(self.cover, vote, len(rows), self.n_classes)

    def _guess_of(self, member: Member, X: Floats) -> Floats:
        guess = call(self.cover, member.tree.guess, member.view(X))
        return checked_shares(self.cover, "guess", guess, (len(X), self.n_classes))

    def _novelty_of(self, member: Member, rows: Floats, known: Floats | None) -> Floats:
        novelty = call(self.cover, member.tree.novelty, rows) if known is None else known
        if within(novelty := checked(self.cover, "novelty", novelty, "f", (len(rows),)), 0, np.inf):
            return novelty
        finite = np.minimum(novelty, LARGEST)
        return checked(self.cover, "novelty", finite, "f", (len(rows),), (0, np.inf))


def _combine(novelties: list[Floats], anomalies: Floats) -> Floats:
    """The root mean square of the views' novelty, raised by one for each anomaly."""
    novelty = novelties[0]
    if len(novelties) > 1:
        peak = np.maximum(np.max(novelties, axis=0), np.finfo(np.float64).tiny)
        novelty = peak * np.sqrt(sum((each / peak) ** 2 for each in novelties) / len(novelties))
    return np.asarray(novelty + anomalies)
