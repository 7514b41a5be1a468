"""Why a row got its answer. The answer itself comes from ``decide``, so the two cannot differ."""

from typing import Any

import attrs
import numpy as np

from covering_core.data.table import Table
from covering_core.explaining.changes import Change, smallest_change
from covering_core.explaining.departures import Departure, departures
from covering_core.explaining.reasons import Credits, credits
from covering_core.explaining.regions import region_for
from covering_core.explaining.rules import Rule, describe_regions
from covering_core.explaining.shapley import all_walks
from covering_core.explaining.summary import rule_for
from covering_core.explaining.wording import ViewWording, cell_phrase
from covering_core.interfaces.capabilities import HasRegions
from covering_core.interfaces.training import Role
from covering_core.model.class_weights import choose
from covering_core.model.fitted import STATUSES, Model
from covering_core.parts.contracts import call, checked
from covering_core.support.arrays import Array, Floats
from covering_core.support.messages import rounded
from covering_core.support.pages import render

_FEW = 5


@attrs.frozen(eq=False)
class Explanation:
    """One row's decision and the reasons for it. Print it, or call ``to_json``."""

    prediction: Any
    status: str
    confidence: float
    novelty: float
    region: Rule | None
    """The region that decided the row, or the nearest; where many trees vote, its summary rule."""
    vote: dict[Any, float]
    """Where many trees vote, each class's share of their vote."""
    mattered: dict[str, float]
    """Where many trees vote, each column's signed share of the confidence, the greatest first."""
    baseline: float | None
    """The label's probability for a typical row. With the shares, it adds up to the confidence."""
    change: Change | None
    """Where many trees vote, the smallest change found that gets another label."""
    outside: tuple[Departure, ...]
    strategy: str | None
    """What the rejection strategy did, if the row was uncovered or it overruled the vote."""
    evidence: dict[str, dict[Any, float]]
    """The strategy's class shares from each column, if it weighs columns."""
    filled: tuple[str, ...]
    """The columns whose missing cell was filled in."""
    later: dict[str, str]
    """For each date that is later than training, the one that it counts as."""
    _covered: bool
    _credited: Any
    """The label whose probability is shared out: the vote's, for a rejected row."""
    _cells: dict[str, str]
    """Words for the cells of the columns that are shown."""

    @property
    def heading(self) -> str:
        answer = "No label" if self.status == "rejected" else f"{self.prediction}"
        sure = "" if self.status == "rejected" else f", confidence {self.confidence:.2f}"
        return f"{answer} ({self.status}{sure}, novelty {rounded(self.novelty)})"

    def sections(self) -> list[tuple[str, list[str]]]:
        """What follows the heading: sentences, each with the lines that stand under it."""
        found: list[tuple[str, list[str]]] = []
        if self.filled:
            found.append((f"Missing, and filled in: {', '.join(self.filled)}", []))
        for name, date in self.later.items():
            found.append((f"{name} is later than training, and counts as {date}", []))
        if self.vote:
            votes = [f"{label} {share:.0%}" for label, share in self.vote.items() if share >= 0.005]
            found.append((f"Vote: {', '.join(votes[:_FEW])}", []))
        if self.outside:
            found.append(("Outside because:", [each.note for each in self.outside[:_FEW]]))
        if self.baseline is not None:
            found.append(self._shares_section(self.baseline))
        if self.change:
            found.append((str(self.change), []))
        if self.region:
            title = "Region" if self._covered else "Nearest region"
            if self.region.sql:
                differs = self.region.label != self._credited
                title = "Summary rule" + ", which the model departs from here" * differs
            most = _FEW + 1 if self.vote or self.outside else None
            found.append((f"{title}: {self.region.heading}", self.region.lines(most)))
        if self.strategy:
            found.append((self.strategy, [_evidence_line(*each) for each in self.evidence.items()]))
        return found

    def _shares_section(self, baseline: float) -> tuple[str, list[str]]:
        total = baseline + sum(self.mattered.values())
        lines = [f"{self.mattered[name]:+.2f}  {words}" for name, words in self._cells.items()]
        if others := [share for name, share in self.mattered.items() if name not in self._cells]:
            lines.append(f"{sum(others):+.2f}  the other columns")
        return (
            f"{self._credited} has {baseline:.2f} for a typical row, and {total:.2f} here:",
            lines,
        )

    def __str__(self) -> str:
        blocks = ("\n  ".join([sentence, *lines]) for sentence, lines in self.sections())
        return "\n".join([self.heading, *blocks])

    def _repr_html_(self) -> str:
        return render("explanation.html", explanation=self)

    def to_json(self) -> dict[str, Any]:
        rejected = self.status == "rejected"
        return {
            "prediction": None if rejected else self.prediction,
            "status": self.status,
            "confidence": None if rejected else self.confidence,
            "novelty": self.novelty,
            "region": self.region and self.region.to_json(),
            "vote": self.vote,
            "mattered": self.mattered,
            "baseline": self.baseline,
            "change": self.change and attrs.asdict(self.change),
            "outside": [attrs.asdict(each) for each in self.outside],
            "strategy": self.strategy,
            "evidence": self.evidence,
            "filled": list(self.filled),
            "later": self.later,
        }


def explain_rows(model: Model, table: Table, reject_label: Any = None) -> list[Explanation]:
    """An explanation for each row."""
    verdicts, labels = model.decide(table), [*model.classes.tolist(), reject_label]
    X, votes, names = model.encoder.encode_all(table).X, model.votes(table), model.encoder.names
    outside = iter(departures(model, table.take(np.flatnonzero(~verdicts.covered))))
    credited = Credits(verdicts.codes, np.full((len(table), len(names) + 1), np.nan))
    if model.is_ensemble and len(table):
        credited = credits(model, table, verdicts, all_walks(model))
    explanations = []
    for at, code in enumerate(verdicts.codes.tolist()):
        row, x, covered = table.take(slice(at, at + 1)), X[at : at + 1], bool(verdicts.covered[at])
        shares, baseline = credited.shares[at, :-1], float(credited.shares[at, -1])
        ranked = [] if np.isnan(baseline) else np.argsort(-np.abs(shares), kind="stable").tolist()
        shown = [each for each in ranked[:_FEW] if abs(shares[each]) >= 0.005]
        vote = {labels[each]: float(votes[at, each]) for each in _largest(votes[at])}
        explanations.append(
            Explanation(
                prediction=labels[code],
                status=STATUSES[verdicts.status[at]],
                confidence=float(verdicts.confidence[at]),
                novelty=float(verdicts.novelty[at]),
                region=rule_for(model, model.digest, row)
                if model.digest
                else _best_region(model, x, code, covered),
                vote=vote if model.is_ensemble else {},
                mattered={names[each]: float(shares[each]) for each in ranked},
                baseline=baseline if ranked else None,
                change=smallest_change(model, row, code, shares) if model.is_ensemble else None,
                outside=() if covered else next(outside),
                strategy=_overruling(model, votes[at], code, covered),
                evidence={} if covered else _evidence(model, x),
                filled=tuple(names[each] for each in np.flatnonzero(np.isnan(row.values[0]))),
                later=_later_dates(model, row.values[0], x[0]),
                covered=covered,
                credited=labels[credited.labels[at]],
                cells={names[each]: cell_phrase(row, 0, each) for each in shown},
            )
        )
    return explanations


def _overruling(model: Model, vote: Floats, code: int, covered: bool) -> str | None:
    if covered and code == vote.argmax():
        return None
    who = f"The strategy {model.recipe.rejection.name}"
    if covered and code == choose(vote[None], model.class_weights)[0]:
        who = "The class weights"
    return f"{who} abstained." if code < 0 else f"{who} chose {model.classes.tolist()[code]}."


def _evidence_line(column: str, shares: dict[Any, float]) -> str:
    best = sorted(shares.items(), key=lambda pair: -pair[1])[:3]
    return f"{column}: " + ", ".join(f"{label} {share:.0%}" for label, share in best)


def _later_dates(model: Model, values: Array, x: Floats) -> dict[str, str]:
    encoder, wording = model.encoder, ViewWording.of(model, np.arange(len(x)))
    times = (
        (at, encoder.sources[at]) for at in np.flatnonzero(encoder.roles == Role.TIME).tolist()
    )
    return {
        encoder.names[feature]: wording.position_text(at, x[at])
        for at, feature in times
        if values[feature] > encoder.high[feature]
    }


def _largest(values: Array) -> list[int]:
    return [at for at in np.argsort(-values, kind="stable").tolist() if values[at] > 0]


def _best_region(model: Model, x: Floats, code: int, covered: bool) -> Rule | None:
    """Of the views' holding or nearest regions, the best supported that agrees."""
    candidates = []
    for view, member in enumerate(model.committee.members):
        voter, row = member.tree, member.view(x)
        holds = bool(model.committee.vote_of(member, row).covered[0])
        region = region_for(voter, row[0]) if holds or not covered else None
        if region is not None and isinstance(voter, HasRegions):
            rank = (voter.labels()[region] == code, holds == covered, voter.counts.support[region])
            candidates.append((rank, view, region))
    if not candidates:
        return None
    _, view, region = max(candidates, key=lambda candidate: candidate[0])
    return describe_regions(model, view, np.array([region]))[0]


def _evidence(model: Model, x: Floats) -> dict[str, dict[Any, float]]:
    strategy, names, labels = model.recipe.rejection, model.encoder.names, model.classes.tolist()
    evidence = call(strategy, strategy.evidence, x[0], model.rejection_state)
    if evidence is None:
        return {}
    table = checked(strategy, "evidence", evidence, "f", (len(names), len(labels)), (0, np.inf))
    return {
        name: dict(zip(labels, (weights / weights.sum()).tolist(), strict=True))
        for name, weights in zip(names, table, strict=True)
        if weights.any()
    }
