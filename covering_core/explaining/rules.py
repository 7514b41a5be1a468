"""Rules, in the user's names and units."""

from collections.abc import Iterator
from typing import Any, ClassVar

import attrs

from covering_core.explaining.clauses import literal
from covering_core.support.errors import OptionError
from covering_core.support.messages import listing
from covering_core.support.pages import render


def counted(count: int, noun: str = "training row") -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@attrs.frozen(eq=False, kw_only=True)
class Rule:
    """Some conditions, and the label of the rows that meet them."""

    label: Any
    conditions: tuple[str, ...]
    counts: dict[Any, int]
    """The rows that it decides or matches, by class."""
    counted: str = "training row"
    region: int
    """Its number among the model's rules."""
    sql: str | None = None
    """The rule as a WHERE condition, if it is on the table's own columns."""
    precision: float | None = None
    """The share with its label among the matching rows that did not shape it, if there are any."""

    @property
    def support(self) -> int:
        return sum(self.counts.values())

    @property
    def heading(self) -> str:
        counts = listing((f"{label} {rows:,}" for label, rows in self.counts.items()), 6)
        heading = f"{self.label}, {counted(self.support, self.counted)}"
        tested = "" if self.precision is None else f", precision {self.precision:.0%}"
        return heading + (f" ({counts})" if counts else "") + tested

    def lines(self, most: int | None = None) -> list[str]:
        """The conditions, a line each; at most ``most`` of them."""
        shown = self.conditions[:most]
        lines = [f"{'and' if at else ' if'} {text}" for at, text in enumerate(shown)]
        if len(shown) < len(self.conditions):
            lines.append(f"and {len(self.conditions) - len(shown)} more conditions")
        return lines

    def __str__(self) -> str:
        return "\n  ".join([self.heading, *self.lines()])

    def to_json(self) -> dict[str, Any]:
        return {
            "class": self.label,
            "support": self.support,
            "counts": {str(label): rows for label, rows in self.counts.items()},
            "conditions": list(self.conditions),
            "region": self.region,
            "sql": self.sql,
            "precision": self.precision,
        } | {"view": 0, "surface": None, "shape": None, "within": []}


@attrs.frozen(eq=False, kw_only=True)
class RuleSet:
    """Rules, best supported first. Print it, index it, or call ``to_json``."""

    rules: tuple[Rule, ...]
    total: int
    """How many the model has."""
    title: str
    """What these rules are, and how far they go."""
    classes: list[Any]
    counted_rows: int | None = None
    """The rows among which a summary's rules were counted: all, or a sample."""
    reach: float | None = None
    """The share of those that these rules match. No row matches two."""
    agreement: float | None = None
    """How often the model gives these rules' labels to the rows that they reach."""
    agreement_by_class: dict[Any, float] = attrs.Factory(dict)
    """Of the rows to which the model gives each label, the share that these rules give it too."""
    is_summary: ClassVar[bool] = True
    """True where many trees vote, so that no one rule decides a row."""

    def to_sql(self) -> str:
        """A CASE expression that gives each row the label of its rule, under what it is worth."""
        if not all(rule.sql for rule in self):
            raise OptionError(
                "SQL cannot hold a tree's regions, nor a rule on what an encoder makes of a text; "
                "these rules are in JSON"
            )
        cases = (f"  WHEN {rule.sql} THEN {literal(rule.label)}" for rule in self)
        remarks = (f"  -- {line}" for line in self.title.splitlines())  # a label may have breaks
        return "\n".join(["CASE", *remarks, *cases, "END"])

    def _repr_html_(self) -> str:
        return render("rules.html", rules=self)

    def __len__(self) -> int:
        return len(self.rules)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    def __getitem__(self, at: int) -> Rule:
        return self.rules[at]

    def __str__(self) -> str:
        return "\n\n".join([self.title, *map(str, self)])

    def to_json(self) -> dict[str, Any]:
        return {
            "summary": self.is_summary,
            "regions": self.total,
            "classes": self.classes,
            **{name: getattr(self, name) for name in ("counted_rows", "reach", "agreement")},
            "agreement_by_class": {str(k): share for k, share in self.agreement_by_class.items()},
            "rules": [rule.to_json() for rule in self],
        }
