"""Why a row got its answer."""

from typing import Any

import attrs

from covering_core.explaining.counterfactuals import Counterfactual
from covering_core.explaining.departures import Departure
from covering_core.explaining.rules import Rule
from covering_core.support.messages import rounded
from covering_core.support.pages import render

FEW = 5


@attrs.frozen(eq=False, kw_only=True)
class Grounds:
    """The part of an explanation that depends on how the model decides."""

    region: Rule
    """The region that decided the row, or the nearest; where many trees vote, its summary rule."""
    region_title: str
    vote: dict[Any, float] = attrs.Factory(dict)
    """Each class's share of the vote of many trees."""
    mattered: dict[str, float] = attrs.Factory(dict)
    """Each column's signed share of the confidence, the greatest first."""
    baseline: float | None = None
    """The label's probability for a typical row. With the shares, it adds up to the confidence."""
    change: Counterfactual | None = None
    credited: Any = None
    """The label whose probability is shared out: the vote's, for a rejected row."""
    reasons: tuple[str, ...] = ()
    """The greatest shares toward that label, in words."""
    cells: dict[str, str] = attrs.Factory(dict)
    """Words for the cells of the columns that are shown."""


@attrs.frozen(eq=False, kw_only=True)
class Explanation(Grounds):
    """One row's decision and the reasons for it. Print it, or call ``to_json``."""

    prediction: Any
    status: str
    confidence: float
    novelty: float
    outside: tuple[Departure, ...]
    strategy: str | None
    """What the rejection strategy did, if the row was uncovered or it overruled the vote."""
    evidence: dict[str, dict[Any, float]]
    """The strategy's class shares from each column, if it weighs columns."""
    filled: tuple[str, ...]
    """The columns whose missing cell was filled in."""
    later: dict[str, str]
    """For each date that is later than training, the one that it counts as."""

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
            found.append((f"Vote: {', '.join(votes[:FEW])}", []))
        if self.outside:
            found.append(("Outside because:", [each.note for each in self.outside[:FEW]]))
        if self.baseline is not None:
            found.append(self._shares_section(self.baseline))
        if self.change:
            found.append((str(self.change), []))
        most = FEW + 1 if self.vote or self.outside else None
        found.append((f"{self.region_title}: {self.region.heading}", self.region.lines(most)))
        if self.strategy:
            found.append((self.strategy, [_evidence_line(*each) for each in self.evidence.items()]))
        return found

    def _shares_section(self, baseline: float) -> tuple[str, list[str]]:
        total = baseline + sum(self.mattered.values())
        lines = [f"{self.mattered[name]:+.2f}  {words}" for name, words in self.cells.items()]
        if others := [share for name, share in self.mattered.items() if name not in self.cells]:
            lines.append(f"{sum(others):+.2f}  the other columns")
        return (
            f"{self.credited} has {baseline:.2f} for a typical row, and {total:.2f} here:",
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
            "region": self.region.to_json(),
            "vote": self.vote,
            "mattered": self.mattered,
            "credited": self.credited,
            "reasons": list(self.reasons),
            "cells": self.cells,
            "baseline": self.baseline,
            "change": self.change and attrs.asdict(self.change),
            "outside": [attrs.asdict(each) for each in self.outside],
            "strategy": self.strategy,
            "evidence": self.evidence,
            "filled": list(self.filled),
            "later": self.later,
        }


def _evidence_line(column: str, shares: dict[Any, float]) -> str:
    best = sorted(shares.items(), key=lambda pair: -pair[1])[:3]
    return f"{column}: " + ", ".join(f"{label} {share:.0%}" for label, share in best)
