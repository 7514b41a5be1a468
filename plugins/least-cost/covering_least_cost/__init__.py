"""The ``least-cost`` rejection strategy."""

from typing import Any

import attrs
import numpy as np
from attrs.validators import ge, lt

from covering_core import (
    Array,
    Costs,
    Floats,
    Ints,
    OptionError,
    Outlook,
    Polled,
    Reviewer,
    State,
    hookimpl,
    require,
    within,
)

_SHRINKAGES = np.append(0, np.geomspace(0.002, 1, 40))


@attrs.frozen(eq=False, kw_only=True)
class Policy(State):
    """The costs by class, how far the vote can be trusted, and how the held-out rows fared."""

    miss: Floats  # (classes,)
    prior: Floats  # (classes,)
    shrinkage: float
    """The prior's share in a row's chances. Pure regions claim a certainty that they lack."""
    answered: float = 0.0
    cost: float = 0.0

    def stakes(self, probabilities: Floats) -> Floats:
        """Rows by classes: the expected cost of not giving each."""
        return ((1 - self.shrinkage) * probabilities + self.shrinkage * self.prior) * self.miss

    def validate(self, n_columns: int, n_classes: int) -> None:
        for each in self.miss, self.prior:
            require(each.shape == (n_classes,) and within(each, 0, np.inf), "a number a class")
        require(0 <= self.shrinkage <= 1 and 0 <= self.answered <= 1, "shares from 0 to 1")


@attrs.frozen(kw_only=True)
class LeastCost(Reviewer):
    """Give the label of least expected cost; refer the uncovered, and where that is cheaper."""

    name = "least-cost"
    interface_version = 1
    keeps_vote = True

    miss: dict[Any, float] | None = attrs.field(default=None, hash=False)
    """By true label: the cost of giving such a row another. It is 1 for a label not named."""
    refer: float = attrs.field(default=0.25, validator=[ge(0), lt(np.inf)])
    """The cost of giving a row no label."""

    def fit_out_of_fold(self, rows: Polled, y: Ints) -> Policy:
        from covering_core import by_class

        if rows.class_weights is not None:
            raise OptionError("least-cost weighs the classes by `miss`; drop the class weights")
        sizes = np.bincount(y[rows.covered], minlength=len(rows.classes)) + 0.5
        prior, own = sizes / sizes.sum(), rows.weights[np.arange(len(y)), y]
        state = Policy(
            miss=by_class(self.miss or {}, rows.classes, "least-cost: miss"),
            prior=prior,
            shrinkage=_shrinkage(own[rows.covered], prior[y[rows.covered]]),
        )
        if not len(y):
            return state
        is_answered = self.review(rows, state).any(axis=1)
        codes = np.where(is_answered, self.cheapest(rows.weights, state), -1)
        cost = self.costs(state).of(y, codes).mean()
        return attrs.evolve(state, answered=float(is_answered.mean()), cost=float(cost))

    def state_class(self) -> type[Policy]:
        return Policy

    def costs(self, state: Policy) -> Costs:
        return Costs(state.miss, self.refer)

    def cheapest(self, probabilities: Floats, state: Policy) -> Array:
        codes: Array = state.stakes(probabilities).argmax(axis=1)
        return codes

    def review(self, rows: Polled, state: Policy) -> Floats:
        stakes = state.stakes(rows.weights)
        answered = rows.covered & (stakes.sum(axis=1) - stakes.max(axis=1) <= self.refer)
        return np.where(answered[:, None], rows.weights, 0.0)

    trace_review = review

    def outlook(self, state: Policy) -> Outlook:
        named = [f"{cost:g} for {label}" for label, cost in (self.miss or {}).items()]
        if len(named) < len(state.miss):
            named.append("1 for any other class" if named else "1")
        return Outlook(
            state.answered,
            f"A miss costs {', '.join(named)}; a referral costs {self.refer:g}. It expects to "
            f"answer {state.answered:.1%} of new rows, at a cost of {state.cost:.4g} a row.",
        )


def _shrinkage(own: Floats, prior: Floats) -> float:
    """The prior's share of greatest likelihood, given each row's probabilities of its true class.

    It is zero unless it earns its place by the Bayesian information criterion.
    """
    fits = np.array([np.log((1 - s) * own + s * prior + 1e-12).sum() for s in _SHRINKAGES])
    fits[0] += np.log(len(own) + 1) / 2
    return float(_SHRINKAGES[fits.argmax()])


@hookimpl
def covering_rejections() -> list[type[Reviewer]]:
    return [LeastCost]
