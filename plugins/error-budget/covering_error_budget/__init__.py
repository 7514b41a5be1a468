"""The ``error-budget`` rejection strategy."""

from typing import Any

import attrs
import numpy as np
from attrs.validators import ge, gt, lt

from covering_core import (
    Bools,
    Budget,
    Floats,
    Ints,
    Outlook,
    Polled,
    Reviewer,
    State,
    gather,
    hookimpl,
    least_confidence,
    require,
)


@attrs.frozen(eq=False, kw_only=True)
class Threshold(State):
    """The least confidence that is answered, and how the held-out rows fared."""

    state_version = 2

    confidence: Floats
    """(classes,) By the label; or (1,) for all. Infinite where the budget cannot be met."""
    answered: float
    rows: int

    def answers(self, rows: Polled) -> Bools:
        least = self.confidence
        least = least if len(least) == 1 else gather(least, rows.labels)
        return rows.covered & (rows.confidence >= least)

    def validate(self, n_columns: int, n_classes: int) -> None:
        require(self.confidence.shape in ((1,), (n_classes,)), "one threshold, or one a class")
        is_share = 0 <= self.answered <= 1 and self.rows >= 0
        require((self.confidence >= 0).all() and is_share, "a threshold")

    @classmethod
    def migrate(cls, fields: dict[str, Any], version: int) -> dict[str, Any]:
        return fields | {"confidence": np.array([fields["confidence"]], np.float64)}


@attrs.frozen(kw_only=True)
class ErrorBudget(Reviewer):
    """Reject the uncovered and the ambiguous rows, so that few of the answers are wrong."""

    name = "error-budget"
    interface_version = 1
    keeps_vote = True

    rate: float = attrs.field(default=0.02, validator=[gt(0), lt(1)])
    """At most this share of the answered rows is wrong."""
    confidence: float = attrs.field(default=0.9, validator=[ge(0.5), lt(1)])
    """The chance that a fitted model keeps to that."""
    per_class: bool = False
    """Whether that holds among the rows that are given each label, for all labels at once."""

    def budget(self) -> Budget:
        return Budget(self.rate, self.per_class)

    def fit_out_of_fold(self, rows: Polled, y: Ints) -> Threshold:
        least = self._by_label(rows, y) if self.per_class else self._overall(rows, y)
        state = Threshold(confidence=least, answered=0.0, rows=len(y))
        return attrs.evolve(state, answered=float(state.answers(rows).sum() / max(len(y), 1)))

    def _by_label(self, rows: Polled, y: Ints) -> Floats:
        """The labels share the risk of a broken budget, by Bonferroni's correction."""
        sure, labels, y = rows.confidence[rows.covered], rows.labels[rows.covered], y[rows.covered]
        least, given = np.full(rows.weights.shape[1], np.inf), np.unique(labels)
        for label in given:
            own, level = labels == label, 1 - (1 - self.confidence) / len(given)
            least[label] = least_confidence(sure[own], y[own] != label, self.rate, level)
        return least

    def _overall(self, rows: Polled, y: Ints) -> Floats:
        """Rows are answered in the order of their odds of being right, times their label's weight.

        That spends the budget where the class weights say that a right answer is worth most.
        """
        sure, labels, y = rows.confidence[rows.covered], rows.labels[rows.covered], y[rows.covered]
        if rows.class_weights is None:
            return np.array([least_confidence(sure, labels != y, self.rate, self.confidence)])
        weights = np.maximum(rows.class_weights / rows.class_weights.max(), 1e-6)
        merits = _times_odds(sure, weights[labels])
        least = least_confidence(merits, labels != y, self.rate, self.confidence, 1 - sure)
        # A hair lower, so that rounding does not cost the rows at the threshold their answer.
        return (
            _times_odds(least, 1 / weights) - 1e-12 * (least > 0)
            if least <= 1
            else np.array([np.inf])
        )

    def state_class(self) -> type[Threshold]:
        return Threshold

    def review(self, rows: Polled, state: Threshold) -> Floats:
        return np.where(state.answers(rows)[:, None], rows.weights, 0.0)

    trace_review = review

    def outlook(self, state: Threshold) -> Outlook:
        budget = f"at most {100 * self.rate:g}% errors" + " in each label" * self.per_class
        if state.answered:
            least = state.confidence
            enough = f"of at least {least[0]:.3f}" if len(least) == 1 else "that their label needs"
            note = (
                f"With {budget}, it expects to answer {state.answered:.1%} of new rows: the "
                f"covered ones with a confidence {enough}."
            )
        else:
            note = (
                f"The budget of {budget} cannot be met: among {state.rows:,} held-out rows, not "
                "even the most confident are surely that good. Every row will be rejected; raise "
                "the rate, or fit on more rows."
            )
        return Outlook(state.answered, note)


def _times_odds(probabilities: Floats | float, factors: Floats) -> Floats:
    favoured = probabilities * factors
    return np.asarray(favoured / (favoured + np.maximum(1 - probabilities, 0)))


@hookimpl
def covering_rejections() -> list[type[Reviewer]]:
    return [ErrorBudget]
