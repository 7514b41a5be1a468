"""Why a row got its answer. The answer itself comes from ``decide``, so the two cannot differ."""

from typing import Any

import attrs
import numpy as np

from covering_core.data.table import Table
from covering_core.explaining.departures import Departure, departures
from covering_core.explaining.regions import region_for
from covering_core.explaining.rules import Rule, describe_regions
from covering_core.explaining.wording import ViewWording
from covering_core.interfaces.capabilities import HasRegions
from covering_core.interfaces.training import Role
from covering_core.model.class_weights import choose
from covering_core.model.fitted import STATUSES, Model
from covering_core.parts.contracts import call, checked
from covering_core.support.arrays import Array, Floats
from covering_core.support.messages import rounded

_FEW = 5


@attrs.frozen(eq=False)
class Explanation:
    """One row's decision and the reasons for it. Print it, or call ``to_json``."""

    prediction: Any
    status: str
    confidence: float
    novelty: float
    region: Rule | None
    """The region that decided the row; of many, the best supported that agrees; or the nearest.

    None for a cover that only votes.
    """
    vote: dict[Any, float]
    """Where many trees vote, each class's share of their vote."""
    mattered: dict[str, float]
    """Where many trees vote, the probability lost when a column is made typical instead."""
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

    @property
    def _region_agrees(self) -> bool:
        return self.region is not None and self.region.label == self.prediction

    def __str__(self) -> str:
        answer = "No label" if self.status == "rejected" else f"{self.prediction}"
        sure = "" if self.status == "rejected" else f", confidence {self.confidence:.2f}"
        lines = [f"{answer} ({self.status}{sure}, novelty {rounded(self.novelty)})"]
        if self.filled:
            lines.append(f"Missing, and filled in: {', '.join(self.filled)}")
        lines += [
            f"{name} is later than training, and counts as {date}"
            for name, date in self.later.items()
        ]
        if self.vote:
            votes = [f"{label} {share:.0%}" for label, share in self.vote.items() if share >= 0.005]
            lines.append(f"Vote: {', '.join(votes[:_FEW])}")
        if self.outside:
            lines += ["Outside because:", *(f"  {each.note}" for each in self.outside[:_FEW])]
        if self.region:
            title = "Best agreeing region" if self.vote and self._region_agrees else "Region"
            lines.append(f"{title if self._covered else 'Nearest region'}: {self.region.heading}")
            most = _FEW + 1 if self.vote or self.outside else None
            lines += [f"  {line}" for line in self.region.lines(most)]
        if self.mattered:
            lines.append(
                "Columns that mattered: "
                + ", ".join(f"{k} ({n:+.2f})" for k, n in self.mattered.items())
            )
        if self.strategy:
            lines.append(self.strategy)
        for column, shares in self.evidence.items():
            best = sorted(shares.items(), key=lambda pair: -pair[1])[:3]
            lines.append(
                f"  {column}: " + ", ".join(f"{label} {share:.0%}" for label, share in best)
            )
        return "\n".join(lines)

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
            "outside": [attrs.asdict(each) for each in self.outside],
            "strategy": self.strategy,
            "evidence": self.evidence,
            "filled": list(self.filled),
            "later": self.later,
        }


def explain_rows(model: Model, table: Table, reject_label: Any = None) -> list[Explanation]:
    """An explanation for each row."""
    verdicts, labels = (
        model.decide(table, probabilities=True),
        [*model.classes.tolist(), reject_label],
    )
    X, anomalies = model.encoder.encode_all(table)
    votes = model.committee.vote(X, anomalies).weights
    explanations = []
    for row, code in enumerate(verdicts.codes.tolist()):
        x, cells = X[row : row + 1], [table.cell(row, at) for at in range(table.values.shape[1])]
        covered, vote = bool(verdicts.covered[row]), votes[row]
        overruled = not covered or code != vote.argmax()
        strategy = f"The strategy {model.recipe.rejection.name} " + (
            "abstained." if code < 0 else f"chose {labels[code]}."
        )
        if covered and overruled and code == choose(vote[None], model.class_weights)[0]:
            strategy = f"The class weights chose {labels[code]}."
        explanations.append(
            Explanation(
                labels[code],
                STATUSES[verdicts.status[row]],
                float(verdicts.confidence[row]),
                float(verdicts.novelty[row]),
                _best_region(model, x, code, covered),
                {labels[at]: float(vote[at]) for at in _largest(vote)} if model.is_ensemble else {},
                _mattered(model, table, row, code) if model.is_ensemble and code >= 0 else {},
                () if covered else departures(model, table.take(slice(row, row + 1))),
                strategy if overruled else None,
                {} if covered else _evidence(model, x),
                tuple(
                    name
                    for name, cell in zip(model.encoder.names, cells, strict=True)
                    if cell is None
                ),
                _later_dates(model, table.values[row], x[0]),
                covered,
            )
        )
    return explanations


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


def _mattered(model: Model, table: Table, row: int, code: int) -> dict[str, float]:
    width = table.values.shape[1]
    columns = np.arange(width)
    losses = []
    for part in np.array_split(columns, -(-width // 256)):
        variants = np.tile(table.values[row].astype(np.float64), (len(part) + 1, 1))
        variants[np.arange(len(part)), part] = model.encoder.fill[part]
        shares = model.probabilities(attrs.evolve(table, values=variants))[:, code]
        losses.append(shares[-1] - shares[:-1])
    lost = np.concatenate(losses)
    return {model.encoder.names[at]: float(lost[at]) for at in _largest(lost - 0.005)[:_FEW]}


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
