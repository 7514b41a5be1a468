"""The ``lbbr`` rejection strategy (He, Luo, Zhuang and Shi, section 3.3)."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs
import numpy as np
from attrs.validators import in_

from covering_core import (
    Floats,
    Member,
    RejectionStrategy,
    TrainingData,
    Uncovered,
    hookimpl,
    whole,
)

if TYPE_CHECKING:
    from covering_lbbr.local_areas import LocalAreas


@attrs.frozen
class Lbbr(RejectionStrategy):
    """Label an uncovered row by the training rows that share its bin in each column."""

    name = "lbbr"
    interface_version = 1
    variants = ("combine=union",)

    bins: int = attrs.field(default=10, validator=whole(1, 1000))
    combine: str = attrs.field(default="product", validator=in_(("product", "union")))

    @property
    def can_abstain(self) -> bool:
        return False

    def state_class(self) -> type["LocalAreas"]:
        from covering_lbbr.local_areas import LocalAreas

        return LocalAreas

    def fit(self, data: TrainingData, members: Sequence[Member]) -> "LocalAreas":
        return self.state_class().of(data, self.bins, keep_rows=self.combine == "union")

    def weigh(self, rows: Uncovered, state: "LocalAreas") -> Floats:
        return state.product(rows.X) if self.combine == "product" else state.union(rows.X)

    def evidence(self, x: Floats, state: "LocalAreas") -> Floats:
        (bins,) = state.bins(x[None])
        weights = (
            np.exp(state.log_likelihoods[bins]) if self.combine == "product" else state.counts[bins]
        )
        return np.where(((bins >= 0) & state.counts[bins].any(axis=1))[:, None], weights, 0.0)


@hookimpl
def covering_rejections() -> list[type[RejectionStrategy]]:
    return [Lbbr]
