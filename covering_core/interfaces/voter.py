"""What a cover grows: something that votes."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import attrs
import numpy as np

from covering_core.interfaces.part import State
from covering_core.support.arrays import Array, Bools, Floats, Ints


class Vote(NamedTuple):
    """A voter's answer for a batch of rows."""

    weights: Floats
    """Rows by classes, none negative. An uncovered row's are its best guess, or zeros for none."""
    covered: Bools
    novelty: Floats | None = None
    """Zero or more, higher for stranger rows. If it is left out, ``Voter.novelty`` is asked."""


@attrs.frozen(eq=False)
class Voter(State, ABC):
    """A fitted cover. Implement ``vote``; the other methods follow from it.

    They are called from several threads on batches of encoded rows, and a row's answer must not
    depend on its batch.
    """

    @abstractmethod
    def vote(self, X: Floats) -> Vote:
        """Each row's class weights, and whether it is covered."""

    def guess(self, X: Floats) -> Floats:
        """Class weights for every row, covered or not. Override it to skip the test of that."""
        weights = np.asarray(self.vote(X).weights)
        return np.where(weights.any(axis=1, keepdims=True), weights, 1.0)

    def classify(self, X: Floats) -> Array:
        """The first heaviest class of ``guess``. Override it only to be faster."""
        return np.asarray(self.guess(X).argmax(axis=1))

    def novelty(self, X: Floats) -> Floats:
        """The vote's novelty; if it has none, 1 for an uncovered row and else 0."""
        _, covered, novelty = self.vote(X)
        return np.where(covered, 0.0, 1.0) if novelty is None else novelty


@attrs.frozen(eq=False)
class Member:
    """One view's voter."""

    tree: Voter
    columns: Ints
    """(columns,) The encoded ones that it was grown on, ascending."""

    def view(self, X: Floats) -> Floats:
        """Encoded rows as this member sees them."""
        return X if len(self.columns) == X.shape[1] else X.take(self.columns, axis=1)
