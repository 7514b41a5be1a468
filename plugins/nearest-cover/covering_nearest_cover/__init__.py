"""The ``nearest-cover`` rejection strategy."""

import attrs
from attrs.validators import ge, optional

from covering_core import Floats, Polled, RejectionStrategy, Uncovered, hookimpl


@attrs.frozen
class NearestCover(RejectionStrategy):
    """Give an uncovered row the label of its nearest region."""

    name = "nearest-cover"
    interface_version = 1
    keeps_vote = True

    max_distance: float | None = attrs.field(default=None, validator=optional(ge(0)))
    """It abstains on an uncovered row whose ``novelty``, as ``decide`` reports it, is greater."""

    @property
    def can_abstain(self) -> bool:
        return self.max_distance is not None

    @property
    def follows_nearest(self) -> bool:
        return self.max_distance is None

    def weigh(self, rows: Uncovered, state: None) -> Floats:
        weights = rows.nearest_vote()
        if self.max_distance is not None:
            weights[rows.novelty() > self.max_distance] = 0.0
        return weights

    def trace_review(self, rows: Polled, state: None) -> Floats:
        if self.max_distance is None:
            return rows.weights
        return rows.weights * (rows.covered | (rows.novelty <= self.max_distance))[:, None]


@hookimpl
def covering_rejections() -> list[type[RejectionStrategy]]:
    return [NearestCover]
