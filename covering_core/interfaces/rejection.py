"""Rejection strategies: what becomes of the rows that no region holds, or of every row."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import attrs
import numpy as np

from covering_core.interfaces.part import Part, State
from covering_core.interfaces.training import TrainingData
from covering_core.interfaces.voter import Member
from covering_core.support.arrays import Array, Bools, Floats, Ints


@attrs.frozen(eq=False, kw_only=True)
class Uncovered:
    """A batch of uncovered rows, and what the voters can say of them on request."""

    X: Floats
    n_classes: int
    members: Sequence[Member]
    """Each view's voter as ``tree``, with ``view(X)`` to pick the columns that it knows."""
    nearest_vote: Callable[[], Floats]
    """Gives the class weights when every view votes with its best guess."""
    novelty: Callable[[], Floats]
    """Gives the novelty that users see for these rows."""


@attrs.frozen(eq=False, kw_only=True)
class Polled:
    """A batch of rows, covered or not, with the answers that they would get."""

    X: Floats
    weights: Floats
    """Rows by classes: each row's probabilities."""
    labels: Array
    """The class that each row would be given."""
    covered: Bools
    novelty: Floats
    classes: Sequence[Any] = ()
    """In a fit: the labels as the user has them."""
    class_weights: Floats | None = None
    """In a fit: the user's weight for each class, if any were given."""

    @property
    def confidence(self) -> Floats:
        """The probability of each row's label."""
        return np.take_along_axis(self.weights, self.labels[:, None], axis=1)[:, 0]


class Outlook(NamedTuple):
    """What a fitted strategy expects of new rows."""

    answered: float
    """The share that will get a label."""
    note: str
    """The same for the user, in whole sentences."""


class RejectionStrategy(Part):
    """A way to label uncovered rows, or to abstain."""

    kind: ClassVar[str] = "rejection"

    @property
    def can_abstain(self) -> bool:
        """Whether it may leave a row with no label."""
        return True

    @property
    def follows_nearest(self) -> bool:
        """Whether its answer is always ``nearest_vote``, so labels need no test of coverage."""
        return False

    @property
    def keeps_vote(self) -> bool:
        """Whether what it answers has the vote's probabilities, as monotone columns need."""
        return self.follows_nearest

    def fit(self, data: TrainingData, members: Sequence[Member]) -> State | None:
        """Learn what ``weigh`` needs from the training rows and the voters, if anything."""
        return None

    def state_class(self) -> type[State] | None:
        """The class of what it learns."""
        return None

    @abstractmethod
    def weigh(self, rows: Uncovered, state: Any) -> Floats:
        """Class weights, rows by classes, none negative. A row of zeros abstains."""

    def evidence(self, x: Floats, state: Any) -> Floats | None:
        """For explanations: input columns by classes, the weights from each column of ``x``."""
        return None

    def outlook(self, state: Any) -> Outlook | None:
        """What to tell the user after a fit, if anything."""
        return None


class Reviewer(RejectionStrategy):
    """A strategy that sees every row, and has the last word on it."""

    def weigh(self, rows: Uncovered, state: Any) -> Floats:
        """What an uncovered row brings to its review: by default, the voters' best guess."""
        return rows.nearest_vote()

    @abstractmethod
    def review(self, rows: Polled, state: Any) -> Floats:
        """The final class weights of all rows. A row of zeros abstains."""


@runtime_checkable
class LearnsOutOfFold(Protocol):
    """A strategy that learns from how the cover does on rows that it has not seen."""

    def fit_out_of_fold(self, rows: Polled, y: Ints) -> State:
        """Called in place of ``fit``, with out-of-fold votes and the true classes."""


class Budget(NamedTuple):
    """The share of the answers that may be wrong: of all, or of those with each label."""

    rate: float
    per_class: bool = False


@runtime_checkable
class HasBudget(Protocol):
    """A strategy that promises few errors, so that an evaluation says whether it kept to that."""

    def budget(self) -> Budget:
        """The promise."""


class Costs(NamedTuple):
    """What it costs to get a row of each true class wrong, and to give a row no label."""

    miss: Floats
    refer: float

    def of(self, truth: Array, codes: Array) -> Floats:
        """Each answer's cost. -1 is no label, and missing a class past the known ones costs 1."""
        missed = np.append(self.miss, 1.0).take(truth, mode="clip") * (codes != truth)
        return np.where(codes < 0, self.refer, missed)


@runtime_checkable
class HasCosts(Protocol):
    """A reviewer that labels rows by what mistakes cost, so that an evaluation adds those up."""

    def costs(self, state: Any) -> Costs:
        """By class."""

    def cheapest(self, probabilities: Floats, state: Any) -> Array:
        """Each row's label, if it must have one. This takes the place of the likeliest."""
