"""Rejection strategies: what becomes of the rows that no region holds."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from covering_core.arrays import Floats
from covering_core.interfaces.part import Part, State
from covering_core.interfaces.training import TrainingData

if TYPE_CHECKING:
    from covering_core.committee import Committee, Member


@attrs.frozen(eq=False)
class Uncovered:
    """A batch of uncovered rows, and what the trees can say of them on request."""

    X: Floats
    n_classes: int
    _committee: "Committee"
    _oddness: Floats

    @property
    def members(self) -> Sequence["Member"]:
        """Each view's ``tree``, with ``view(X)`` to pick the columns that it knows."""
        return self._committee.members

    def nearest_vote(self) -> Floats:
        """Class weights when every view votes with its holding or nearest region."""
        return self._committee.guess(self.X)

    def novelty(self) -> Floats:
        """The novelty that users see for these rows."""
        return self._committee.novelty(self.X, self._oddness)


class RejectionStrategy(Part):
    """A way to label uncovered rows, or to abstain."""

    kind: ClassVar[str] = "rejection"

    @property
    def can_abstain(self) -> bool:
        """Whether ``weigh`` may leave a row with no label."""
        return True

    @property
    def follows_nearest(self) -> bool:
        """Whether ``weigh`` is always ``nearest_vote``, so labels need no test of coverage."""
        return False

    def fit(self, data: TrainingData, members: Sequence["Member"]) -> State | None:
        """Learn what ``weigh`` needs from the training rows and the grown trees, if anything."""
        return None

    def state_class(self) -> type[State] | None:
        """The class that ``fit`` returns."""
        return None

    @abstractmethod
    def weigh(self, rows: Uncovered, state: Any) -> Floats:
        """Class weights, rows by classes, none negative. A row of zeros abstains."""

    def evidence(self, x: Floats, state: Any) -> Floats | None:
        """For explanations: input columns by classes, the weights from each column of ``x``."""
        return None
