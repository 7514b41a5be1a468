"""The rejection strategy released-rejection."""

from collections.abc import Sequence

import attrs
import numpy as np
from covering_core import Floats, Member, RejectionStrategy, State, TrainingData, Uncovered, hookimpl


@attrs.frozen(eq=False)
class ReleasedRejectionState(State):
    """What is learned. Annotated arrays and plain values are saved with no further code."""

    shares: Floats


@attrs.frozen
class ReleasedRejection(RejectionStrategy):
    """Give an uncovered row the commonest class, unless it is too novel."""

    name = "released-rejection"
    interface_version = 1

    max_novelty: float = 10.0

    def fit(self, data: TrainingData, members: Sequence[Member]) -> State:
        return ReleasedRejectionState(np.bincount(data.y, minlength=data.n_classes) / len(data.y))

    def state_class(self) -> type[State]:
        return ReleasedRejectionState

    def weigh(self, rows: Uncovered, state: ReleasedRejectionState) -> Floats:
        # A row of zeros abstains.
        return np.outer(rows.novelty() <= self.max_novelty, state.shares)


@hookimpl
def covering_rejections() -> list[type[RejectionStrategy]]:
    return [ReleasedRejection]
