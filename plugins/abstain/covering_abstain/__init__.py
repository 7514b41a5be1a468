"""The ``abstain`` rejection strategy."""

import attrs
import numpy as np

from covering_core import Floats, Polled, RejectionStrategy, Uncovered, hookimpl


@attrs.frozen
class Abstain(RejectionStrategy):
    """Give an uncovered row no label."""

    name = "abstain"
    interface_version = 1
    keeps_vote = True

    def weigh(self, rows: Uncovered, state: None) -> Floats:
        return np.zeros((len(rows.X), rows.n_classes))

    def trace_review(self, rows: Polled, state: None) -> Floats:
        return rows.weights * rows.covered[:, None]


@hookimpl
def covering_rejections() -> list[type[RejectionStrategy]]:
    return [Abstain]
