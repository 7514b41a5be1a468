"""The one interface that explains a model. An answer itself always comes from ``decide``."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from typing import Any, ClassVar

import attrs
import numpy as np

from covering_core.data.frames import chosen_columns
from covering_core.data.schema import DATE
from covering_core.data.table import Table
from covering_core.explaining.departures import departures
from covering_core.explaining.explanation import Explanation, Grounds
from covering_core.explaining.rules import RuleSet
from covering_core.explaining.wording import ViewWording
from covering_core.interfaces.shapes import Shape
from covering_core.model.fitted import STATUSES, Model, Verdicts
from covering_core.parts.contracts import call, checked
from covering_core.support.arrays import Array, Floats
from covering_core.support.errors import OptionError

REASONS = 3
Texts = list[str | None]


@attrs.frozen(eq=False)
class Explainer(ABC):
    """What can be said of a model."""

    model: Model
    is_sliced: ClassVar[bool]
    """Whether a map shows a slice through its regions, and not its answers for real rows."""

    @abstractmethod
    def _rules(self, top: int | None) -> RuleSet: ...

    @abstractmethod
    def _importances(self) -> Floats: ...

    @abstractmethod
    def _grounds(
        self, table: Table, verdicts: Verdicts, votes: Floats, fixed: Collection[int]
    ) -> Iterable[Grounds]: ...

    @abstractmethod
    def _reasons(self, table: Table, verdicts: Verdicts, threads: int) -> list[Texts]: ...

    def shares(self, table: Table, code: int, features: Array, threads: int) -> Floats | None:
        """Rows by these features: their shares of a class's probability, if it has such."""
        return None

    def drawing(self, most: int) -> list[tuple[Shape, int]]:
        """Regions with their classes, and then borders with -1, for a slice through the model."""
        return []

    def rules(self, top: int | None = None) -> RuleSet:
        """The best-supported rules."""
        if top is not None and top < 1:
            raise OptionError(f"top must be at least 1, got {top}")
        return self._rules(top)

    def importances(self) -> Floats:
        """One share a feature, summing to 1."""
        totals = self._importances()
        return totals / totals.sum() if totals.any() else np.full(len(totals), 1 / len(totals))

    def explain(
        self, table: Table, reject_label: Any = None, fixed: Any = None
    ) -> list[Explanation]:
        """An explanation for each row. No counterfactual changes a ``fixed`` column."""
        model, names = self.model, self.model.encoder.names
        chosen = chosen_columns(model.encoder.schema.inputs, fixed, "fixed")
        kept = {at for at, name in enumerate(names) if name in chosen}
        verdicts, labels = model.decide(table), [*model.classes.tolist(), reject_label]
        X, votes = model.encoder.encode_all(table).X, model.votes(table)
        outside = iter(departures(model, table.take(np.flatnonzero(~verdicts.covered))))
        grounds = self._grounds(table, verdicts, votes, kept) if len(table) else ()
        rows = zip(verdicts.codes.tolist(), verdicts.covered.tolist(), grounds, strict=True)
        return [
            Explanation(
                **attrs.asdict(own, recurse=False),
                prediction=labels[code],
                status=STATUSES[verdicts.status[at]],
                confidence=float(verdicts.confidence[at]),
                novelty=float(verdicts.novelty[at]),
                outside=() if covered else next(outside),
                strategy=_overruling(model, votes[at], code, covered),
                evidence={} if covered else _evidence(model, X[at]),
                filled=tuple(names[each] for each in np.flatnonzero(np.isnan(table.values[at]))),
                later=_later_dates(model, table.values[at], X[at]),
            )
            for at, (code, covered, own) in enumerate(rows)
        ]

    def reasons(self, table: Table, verdicts: Verdicts, threads: int) -> dict[str, Texts]:
        """Columns of text: each row's main reasons, and what is strange about an uncovered one."""
        found = self._reasons(table, verdicts, threads) if len(table) else []
        found += [[None] * len(table) for _ in range(REASONS + 1 - len(found))]
        uncovered = np.flatnonzero(~verdicts.covered)
        strange = departures(self.model, table.take(uncovered), REASONS)
        for row, notes in zip(uncovered.tolist(), strange, strict=True):
            found[-1][row] = "; ".join(each.note for each in notes) or None
        names = [*(f"why_{at + 1}" for at in range(REASONS)), "strange"]
        return dict(zip(names, found, strict=True))


def _later_dates(model: Model, values: Floats, x: Floats) -> dict[str, str]:
    encoder, wording = model.encoder, ViewWording(model.encoder, np.arange(len(x)))
    return {
        column.name: wording.position_text(start, x[start])
        for column, start, is_later in zip(
            encoder.schema.features, encoder.starts, values > encoder.high, strict=False
        )
        if is_later and column.kind == DATE and wording.is_time(start)
    }


def _overruling(model: Model, vote: Floats, code: int, covered: bool) -> str | None:
    if covered and code == vote.argmax():
        return None
    who = f"The strategy {model.recipe.rejection.name}"
    if covered and model.class_weights and code == model.labels_of(vote[None])[0]:
        who = "The class weights"
    return f"{who} abstained." if code < 0 else f"{who} chose {model.classes.tolist()[code]}."


def _evidence(model: Model, x: Floats) -> dict[str, dict[Any, float]]:
    strategy, names, labels = model.recipe.rejection, model.encoder.names, model.classes.tolist()
    evidence = call(strategy, strategy.evidence, x, model.rejection_state)
    if evidence is None:
        return {}
    table = checked(strategy, "evidence", evidence, "f", (len(names), len(labels)), (0, np.inf))
    return {
        name: dict(zip(labels, (weights / weights.sum()).tolist(), strict=True))
        for name, weights in zip(names, table, strict=True)
        if weights.any()
    }
