"""The rows of all trials end to end, and the figures that any part of them has."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np

from covering_core.evaluation.estimates import Estimate
from covering_core.evaluation.scores import Scored, label_scores, probability_scores
from covering_core.evaluation.trials import Trial
from covering_core.interfaces.rejection import Budget, Costs
from covering_core.model.fitted import COVERED, FALLBACK, Verdicts
from covering_core.support.arrays import Array, Bools, Floats

Estimates = dict[str, tuple[Estimate | None, Array]]
"""Each figure by its name, with the case of each row that it rests on."""


@attrs.frozen(eq=False, kw_only=True)
class Tested:
    """The fields of a ``Trial``. A row of the table that was tested again stands here again."""

    rows: Array
    truth: Array
    weights: Floats
    forced: Array
    verdicts: Verdicts
    scored: Scored
    budget: Budget | None
    costs: Costs | None
    cases: Array
    """For each row of the table: those with one number are not independent."""

    @classmethod
    def of(cls, trials: Sequence[Trial], cases: Array | None = None) -> Self:
        names = "rows", "truth", "weights", "forced"
        by_row = {name: np.concatenate([getattr(t, name) for t in trials]) for name in names}
        return cls(
            **by_row,
            verdicts=Verdicts(
                *map(np.concatenate, zip(*(t.verdicts for t in trials), strict=True))
            ),
            scored=Scored.joined([trial.scored for trial in trials]),
            budget=trials[0].budget,
            costs=trials[0].costs,
            cases=np.arange(by_row["rows"].max() + 1) if cases is None else cases,
        )

    def within(self, chosen: Bools) -> Self:
        """Those of some rows of the table."""
        kept = np.flatnonzero(chosen[self.rows])
        return attrs.evolve(
            self,
            **{name: getattr(self, name)[kept] for name in ("rows", "truth", "weights", "forced")},
            verdicts=Verdicts._make(each[kept] for each in self.verdicts),
            scored=self.scored.take(np.flatnonzero(chosen[self.scored.rows])),
        )

    def estimates(self) -> Estimates:
        codes, status, weights = self.verdicts.codes, self.verdicts.status, self.weights
        right, answered = codes == self.truth, weights * (codes >= 0)
        commonest = np.bincount(self.truth, answered).argmax()
        found = label_scores(self.truth, codes, weights) | {
            "coverage": Estimate.mean(self.verdicts.covered, weights),
            "rejection_rate": Estimate.mean(~self.verdicts.covered, weights),
            "rejected": Estimate.mean(codes < 0, weights),
            "accuracy_covered": Estimate.mean(right, weights * (status == COVERED)),
            "accuracy_fallback": Estimate.mean(right, weights * (status == FALLBACK)),
            "accuracy_answered": Estimate.mean(right, answered),
            "majority_accuracy_answered": Estimate.mean(self.truth == commonest, answered),
        }
        for name, answers in self._answers_to_cost().items():
            found[name] = self.costs and Estimate.mean(self.costs.of(self.truth, answers), weights)
        of_scores, cases = probability_scores(self.scored), self.cases[self.rows]
        return {name: (each, cases) for name, each in found.items()} | {
            name: (each, self.cases[self.scored.rows]) for name, each in of_scores.items()
        }

    def _answers_to_cost(self) -> dict[str, Array]:
        constant = np.full(len(self.truth), self.best_constant)
        return {
            "cost": self.verdicts.codes,
            "cost_never_referring": self.forced,
            "cost_constant": constant,
        }

    @property
    def best_constant(self) -> int:
        """The one answer that costs least on these rows; -1 is to refer them all."""
        if not self.costs:
            return -1
        missed = self.costs.of(self.truth, self.truth + 1) * self.weights
        stakes = np.bincount(self.truth, missed)[: len(self.costs.miss)]
        is_cheaper = missed.sum() - stakes.max() <= self.costs.refer * self.weights.sum()
        return int(stakes.argmax()) if is_cheaper else -1

    def figures(self, classes: Sequence[Any]) -> dict[str, Any]:
        """Shares are by weight, and None where there are no rows."""
        found, codes = self.estimates(), self.verdicts.codes
        given = np.bincount(codes + 1, self.weights, len(classes) + 1)[1:] / self.weights.sum()
        checks = self._budget_checks(classes)
        return {
            "rows": len(self.truth),
            **{name: each and each.value for name, (each, _) in found.items()},
            "intervals": {name: each.interval(own) for name, (each, own) in found.items() if each},
            "answers": dict(zip(map(str, classes), given.tolist(), strict=True)),
            "best_constant": None if self.best_constant < 0 else classes[self.best_constant],
            "budget": self.budget and self.budget._asdict() | {"checks": checks},
            "budget_kept": self.budget and all(each["kept"] for each in checks),
        }

    def _budget_checks(self, classes: Sequence[Any]) -> list[dict[str, Any]]:
        """The errors among all the answers, or among those with each label."""
        if not self.budget:
            return []
        codes, checks = self.verdicts.codes, []
        for code in np.unique(codes[codes >= 0]).tolist() if self.budget.per_class else [None]:
            own = np.flatnonzero(codes >= 0 if code is None else codes == code)
            if errors := Estimate.mean(codes[own] != self.truth[own], self.weights[own]):
                checks.append(
                    {
                        "class": None if code is None else classes[code],
                        "rows": len(own),
                        "errors": errors.value,
                        "interval": errors.interval(self.cases[self.rows[own]]),
                        "kept": errors.value <= self.budget.rate,
                    }
                )
        return checks


def budget_sentences(figures: dict[str, Any]) -> list[str]:
    """Whether the model's budget was kept on these rows, and by how much."""
    if not (budget := figures["budget"]):
        return []
    rate, verdict = budget["rate"], "is kept" if figures["budget_kept"] else "is BROKEN"
    each_label = " in each label" * budget["per_class"]
    found = [f"The budget of {100 * rate:g}% errors{each_label} {verdict} on these rows."]
    for check in sorted(budget["checks"], key=lambda each: -each["errors"])[:10]:
        (low, high), label = check["interval"], check["class"]
        found.append(
            f"Of {check['rows']:,} rows {'answered' if label is None else f'given {label}'}, "
            f"{check['errors']:.1%} are wrong ({low:.1%} to {high:.1%})"
            + (
                "."
                if check["kept"]
                else ", which chance could explain."
                if low <= rate
                else ", which is beyond chance."
            )
        )
    return found + ["No row was answered."] * (not budget["checks"])
