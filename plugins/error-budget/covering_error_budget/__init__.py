"""The ``error-budget`` rejection strategy."""

import attrs
import numpy as np
from attrs.validators import ge, gt, lt

from covering_core import (
    Floats,
    Ints,
    Outlook,
    Polled,
    Reviewer,
    State,
    hookimpl,
    least_confidence,
    require,
)


@attrs.frozen(eq=False, kw_only=True)
class Threshold(State):
    """The least confidence that is answered, and how the held-out rows fared."""

    confidence: float
    """Infinite where the budget cannot be met."""
    answered: float
    rows: int

    def validate(self, n_columns: int, n_classes: int) -> None:
        require(self.confidence >= 0 and 0 <= self.answered <= 1 and self.rows >= 0, "a threshold")


@attrs.frozen(kw_only=True)
class ErrorBudget(Reviewer):
    """Reject the uncovered and the ambiguous rows, so that few of the answers are wrong."""

    name = "error-budget"
    interface_version = 1

    rate: float = attrs.field(default=0.02, validator=[gt(0), lt(1)])
    """At most this share of the answered rows is wrong."""
    confidence: float = attrs.field(default=0.9, validator=[ge(0.5), lt(1)])
    """The chance that a fitted model keeps to that."""

    def fit_out_of_fold(self, rows: Polled, y: Ints) -> Threshold:
        sure, wrong = rows.confidence[rows.covered], (rows.labels != y)[rows.covered]
        least = least_confidence(sure, wrong, self.rate, self.confidence)
        return Threshold(
            confidence=least, answered=float((sure >= least).sum() / max(len(y), 1)), rows=len(y)
        )

    def state_class(self) -> type[Threshold]:
        return Threshold

    def review(self, rows: Polled, state: Threshold) -> Floats:
        answered = rows.covered & (rows.confidence >= state.confidence)
        return np.where(answered[:, None], rows.weights, 0.0)

    def outlook(self, state: Threshold) -> Outlook:
        budget = f"at most {100 * self.rate:g}% errors"
        if state.answered:
            note = (
                f"With {budget}, it expects to answer {state.answered:.1%} of new rows: the "
                f"covered ones with a confidence of at least {state.confidence:.3f}."
            )
        else:
            note = (
                f"The budget of {budget} cannot be met: among {state.rows:,} held-out rows, not "
                "even the most confident are surely that good. Every row will be rejected; raise "
                "the rate, or fit on more rows."
            )
        return Outlook(state.answered, note)


@hookimpl
def covering_rejections() -> list[type[Reviewer]]:
    return [ErrorBudget]
